"""Files on disk, as bytes and as text."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import chardet

from rlm_frames.core.errors import ReadError

BLOCK_CHARS = 4 << 20
MAX_LINE_CHARS = 64 << 20
_DETECTION_BYTES = 16 << 20


@dataclass(frozen=True)
class File:
    """A file, and the name that it has in notes and rejects."""

    path: Path
    name: str

    def open(self) -> io.BufferedReader:
        return self.path.open("rb")


@dataclass(frozen=True)
class TextFile:
    """A file whose encoding is settled."""

    file: File
    encoding: str

    @property
    def name(self) -> str:
        return self.file.name

    def blocks(self, *, newline: str | None = None, errors: str = "strict") -> Iterator[str]:
        """Yield the text in blocks of whole lines."""
        with io.TextIOWrapper(self.file.open(), self.encoding, errors, newline) as stream:
            try:
                while block := stream.read(BLOCK_CHARS):
                    rest = stream.readline(MAX_LINE_CHARS)
                    if len(rest) == MAX_LINE_CHARS:
                        raise ReadError(f"{self.name} has a line of over {MAX_LINE_CHARS:,} characters.")
                    yield block + rest
            except UnicodeError as error:
                raise ReadError(f"{self.name} is not {self.encoding} throughout. Pass encoding=.") from error


def find_file(path: Path) -> File:
    path = path.expanduser()
    if not path.is_file():
        raise ReadError(f"There is no file {path}. Check the path.")
    return File(path, path.name)


def as_text(file: File, encoding: str | None) -> TextFile:
    """Settle the encoding of `file`: the one given, or else chardet's."""
    if encoding is None:
        telling = _telling_bytes(file)
        found = chardet.detect(telling, max_bytes=_DETECTION_BYTES, prefer_superset=True, compat_names=False)
        encoding = found["encoding"]
    if encoding is None:
        raise ReadError(f"{file.name} is a binary file, not a table or a log. If it is text, pass encoding=.")
    return TextFile(file, encoding)


def _telling_bytes(file: File) -> bytes:
    """Read the whole file for chardet, in bounded memory: blocks of pure ASCII tell it nothing."""
    kept = bytearray()
    with file.open() as stream:
        while len(kept) <= _DETECTION_BYTES and (block := stream.read(1 << 20) + stream.readline(1 << 20)):
            if not kept or not block.isascii():
                # A crash leaves runs of NULs, which belong to no encoding.
                kept += block.replace(b"\0" * 4, b"")
    return bytes(kept)
