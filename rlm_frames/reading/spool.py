"""Batches kept between two passes, and work on batches spread over the cores."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rlm_frames.base.cancellation import raise_if_cancelled

_WORKERS = min(pl.thread_pool_size(), 8)


@dataclass
class Workspace:
    """A private folder, and the bytes that spools may still keep in memory."""

    folder: Path
    room: float
    is_shared: bool = False
    """Other processes read the spools, and may have to read one again."""


class Spool:
    """Holds batches in memory while the workspace has room, and in its folder after that."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._batches: deque[pl.DataFrame | Path] = deque()

    def append(self, batch: pl.DataFrame) -> None:
        # polars leaves the 16 bytes of each string's view out of its estimate.
        self._workspace.room -= batch.estimated_size() + 16 * batch.height * batch.width
        if self._workspace.room > 0:
            self._batches.append(batch)
            return
        handle, name = tempfile.mkstemp(".arrow", dir=self._workspace.folder)
        with os.fdopen(handle, "wb") as stream:
            batch.write_ipc(stream)
        self._batches.append(Path(name))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(_load, self._batches)

    def drain(self) -> Iterator[pl.DataFrame]:
        """Yield each batch for the last time, freeing its memory or its file."""
        if self._workspace.is_shared:
            yield from self
            return
        while self._batches:
            held = self._batches.popleft()
            yield _load(held)
            if isinstance(held, Path):
                held.unlink()


def _load(held: pl.DataFrame | Path) -> pl.DataFrame:
    raise_if_cancelled()
    return pl.read_ipc(held.read_bytes()) if isinstance(held, Path) else held


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int = _WORKERS
) -> Iterator[Result]:
    """Like `map`, on threads, reading only a few items ahead."""
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            raise_if_cancelled()
            running.append(pool.submit(work, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
