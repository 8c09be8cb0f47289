"""Note the state of files as they are read, so that their bytes can be hashed later, if ever."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

from rlm_frames.reading.files import File

_TAIL_BYTES, _BLOCK_BYTES = 4_096, 1 << 20


@dataclass(frozen=True)
class Snapshot:
    """A file's size, times and last bytes at one moment."""

    file: File
    size: int
    inode: int
    times: tuple[int, int]
    tail: bytes
    """A hash of the last bytes, which tells a log that grew from one that was emptied and filled again."""

    @classmethod
    def of(cls, file: File) -> Snapshot | None:
        """Return None for a file that cannot be opened, which its reader will report."""
        with suppress(OSError), file.path.open("rb") as stream:
            stat = os.fstat(stream.fileno())
            times = (stat.st_mtime_ns, stat.st_ctime_ns)
            return cls(file, stat.st_size, stat.st_ino, times, _tail(stream, stat.st_size))
        return None

    @cached_property
    def sha256(self) -> str | None:
        """The hash of the bytes that the file had then. None if it has done anything since but grow."""
        with suppress(OSError), self.file.path.open("rb") as stream:
            digest, left = hashlib.sha256(), self.size
            while left and (block := stream.read(min(left, _BLOCK_BYTES))):
                digest.update(block)
                left -= len(block)
            now = os.fstat(stream.fileno())
            is_untouched = now.st_size == self.size and (now.st_mtime_ns, now.st_ctime_ns) == self.times
            has_grown = now.st_size > self.size and _tail(stream, self.size) == self.tail
            if now.st_ino == self.inode and (is_untouched or has_grown):
                return digest.hexdigest()
        return None


def _tail(stream: BinaryIO, size: int) -> bytes:
    stream.seek(start := max(size - _TAIL_BYTES, 0))
    return hashlib.sha256(stream.read(size - start)).digest()


def if_unchanged(before: list[Snapshot | None]) -> tuple[Snapshot, ...]:
    """Call this after reading. Where a file changed meanwhile, nobody knows which bytes were read."""
    unchanged = tuple(one for one in before if one and one == Snapshot.of(one.file))
    return unchanged if len(unchanged) == len(before) else ()
