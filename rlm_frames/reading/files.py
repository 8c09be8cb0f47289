"""Files on disk, as bytes and as text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import chardet
import pyarrow as pa

from rlm_frames.base.cancellation import raise_if_cancelled
from rlm_frames.base.errors import ReadError, first_line
from rlm_frames.base.progress import progress

BLOCK_CHARS = 8 << 20
MAX_LINE_CHARS = 64 << 20
_DETECTION_BYTES = 16 << 20
# Colour codes, and the runs of NULs that a crash leaves, belong to no encoding.
_NOT_TEXT = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]|(?:\0{4})+")
# Given all that it knows, chardet often takes a few accents in a table for an old DOS or Mac code page.
_IN_USE = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "iso8859-1", "mac-roman", "koi8-r"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))),
    *("gb18030", "big5", "euc-jp"),
]
_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh[1-9]1AY&SY", "zstd": rb"\x28\xb5\x2f\xfd"}


@dataclass(frozen=True)
class File:
    """A file, and the name that it has in notes and rejects."""

    path: Path
    name: str

    @property
    def modified(self) -> float:
        return self.path.stat().st_mtime

    @property
    def is_compressed(self) -> bool:
        with self.path.open("rb") as raw:
            return bool(_codec(raw))

    def starts_with(self, *signatures: bytes) -> bool:
        with self.open() as stream:
            return stream.read(8).startswith(signatures)

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """Open the file's content, unpacked if it is compressed."""
        raise_if_cancelled()
        try:
            with self.path.open("rb") as raw:
                codec = _codec(raw)
                yield io.BufferedReader(pa.CompressedInputStream(raw, codec)) if codec else raw
        except OSError as error:
            raise ReadError(f"Cannot read {self.name}: {error.strerror or first_line(error)}.") from error


def _codec(raw: io.BufferedReader) -> str | None:
    start = raw.peek(10)
    return next((name for name, magic in _COMPRESSIONS.items() if re.match(magic, start)), None)


@dataclass(frozen=True)
class TextFile:
    """A file and its text encoding."""

    file: File
    encoding: str
    span: tuple[int, int] | None = None
    """The bytes to read, where they are only a piece of the file."""
    first_line: int = 1

    @property
    def name(self) -> str:
        return self.file.name

    def blocks(
        self, chars: int = BLOCK_CHARS, *, newline: str | None = None, errors: str = "strict"
    ) -> Iterator[str]:
        """Yield the text in blocks of whole lines."""
        progress().begin(f"Reading {self.name}", self.file.path.stat().st_size, "bytes")
        with self.file.open() as raw:
            if self.span:
                raw.seek(self.span[0])
            content = io.BytesIO(raw.read(self.span[1] - self.span[0])) if self.span else raw
            stream = io.TextIOWrapper(content, self.encoding, errors, newline)
            try:
                while block := stream.read(chars):
                    raise_if_cancelled()
                    rest = stream.readline(MAX_LINE_CHARS)
                    if len(rest) == MAX_LINE_CHARS:
                        raise ReadError(f"{self.name} has a line of over {MAX_LINE_CHARS:,} characters.")
                    # Files joined end to end hold a byte-order mark where each begins.
                    yield (block + rest).replace("\ufeff", "")
                    progress().advance(len(block), "bytes")
            except UnicodeError as error:
                raise ReadError(f"{self.name} is not {self.encoding} throughout. Pass encoding=.") from error


def as_text(file: File, encoding: str | None) -> TextFile:
    """Pair `file` with the encoding given, or else with the one that chardet detects."""
    if encoding is None:
        telling = _non_ascii_lines(file)
        encoding = chardet.detect(
            telling,
            max_bytes=_DETECTION_BYTES,
            include_encodings=_IN_USE,
            prefer_superset=False,
            compat_names=False,
        )["encoding"]
    if encoding is None:
        raise ReadError(f"{file.name} is a binary file, not a table or a log. If it is text, pass encoding=.")
    return TextFile(file, encoding)


def _non_ascii_lines(file: File) -> bytes:
    """Collect a bounded sample of the lines that are not ASCII, since only those help chardet."""
    kept = bytearray()
    with file.open() as stream:
        while len(kept) <= _DETECTION_BYTES and (block := stream.read(1 << 20) + stream.readline(1 << 20)):
            raise_if_cancelled()
            block = _NOT_TEXT.sub(b"", block) if b"\0" in block or b"\x1b" in block else block
            if b"\0" in block or b"\x1b" in block:
                kept += block
            elif not block.isascii():
                kept += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return bytes(kept)
