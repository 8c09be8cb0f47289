"""Private temporary folders. They hold users' rows, so they are deleted even after a process is killed."""

import shutil
import tempfile
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

from rlm_frames.base.errors import UsageError

_PREFIX, _LOCK, _MARK = "rlm-frames-", "lock", "locked"


class TempFolder:
    """A temporary folder, deleted with this object. If the process is killed, the next one deletes it."""

    def __init__(self) -> None:
        try:
            _sweep(tempfile.gettempdir())
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
            lock = FileLock(self.path / _LOCK, thread_local=False)
            self.remove = weakref.finalize(self, _remove, self.path, lock)
            lock.acquire()
            (self.path / _MARK).touch()
        except OSError as error:
            raise UsageError(
                f"Cannot write a temporary folder: {error.strerror}. Set TMPDIR to one with room."
            ) from error


def _remove(folder: Path, lock: FileLock) -> None:
    lock.release()
    shutil.rmtree(folder, ignore_errors=True)
    # Windows keeps a file that is still open. If the folder is left, the next sweep must find it marked.
    with suppress(OSError):
        (folder / _MARK).touch()


@cache
def _sweep(parent: str) -> None:
    for folder in Path(parent).glob(f"{_PREFIX}*"):
        # Other users' folders cannot be entered, and folders in use are locked.
        with suppress(OSError):
            if not folder.is_symlink() and (folder / _MARK).exists():
                (lock := FileLock(folder / _LOCK)).acquire(blocking=False)
                _remove(folder, lock)
