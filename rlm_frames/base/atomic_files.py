"""Write a file atomically, so that a failure leaves the old one in place."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rlm_frames.base.errors import UsageError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream to a temporary file, which replaces `path` once it is fully written."""
    try:
        given = Path(path).expanduser()
        if given.is_char_device() or given.is_fifo():
            with given.open("wb") as device:
                yield device
            return
        target = given.resolve()
        draft = target.parent / f".{uuid.uuid4().hex}.part"
        try:
            with draft.open("xb") as stream:
                if target.is_file():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error
