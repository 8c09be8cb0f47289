"""Run a query in another process, since only killing a process bounds the time and memory of a huge value."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import psutil

from rlm_frames.base.errors import QueryError
from rlm_frames.base.formatting import size
from rlm_frames.base.waiting import acquired, awaited
from rlm_frames.engine.scope import Scope

_MOST_START_SECONDS, _MOST_END_SECONDS = 120, 5
# Python, its libraries and the result come on top of what DuckDB counts.
_OWN_BYTES, _HEADROOM = 400e6, 1.25
_AT_ONCE = threading.Semaphore(2)
_idle: list[_Worker] = []


@dataclass(frozen=True)
class Order:
    """One query, and all that a worker needs to run it."""

    file: Path
    shared: Path | None
    spill_folder: Path
    zone: str
    scope: Scope
    sql: str
    limit: int | None
    memory_bytes: float
    spill_bytes: float


class _Worker:
    """A worker process.

    `_process` may be only a launcher, as in a venv on Windows. `_interpreter` is what runs the queries.
    """

    def __init__(self) -> None:
        self._owner = os.getpid()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rlm_frames.engine.worker", str(self._owner)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            # Both keep the terminal's Ctrl-C from it, the first on POSIX and the second on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._interpreter: psutil.Process | None = None

    @property
    def is_usable(self) -> bool:
        return self._owner == os.getpid() and self._process.poll() is None

    @property
    def bytes(self) -> int:
        with suppress(psutil.Error):
            return int(self._interpreter.memory_info().rss) if self._interpreter else 0
        return 0

    def run(self, order: Order, timeout: float) -> Any:
        most_bytes = _OWN_BYTES + _HEADROOM * order.memory_bytes
        if not self._interpreter:
            # Its first reply is its process id. If it has died since, the exchange below says so.
            with suppress(psutil.NoSuchProcess):
                self._interpreter = psutil.Process(self._awaited(None, _MOST_START_SECONDS, most_bytes))
        return self._awaited(order, timeout, most_bytes)

    def _awaited(self, order: Order | None, timeout: float, most_bytes: float) -> Any:
        def require_room() -> None:
            if self.bytes > most_bytes:
                raise QueryError(
                    f"The query was stopped as it took over {size(most_bytes)} of memory. Make it smaller, or"
                    " raise memory_limit."
                )

        try:
            return awaited(lambda: self._exchange(order), timeout, look=require_room, stop=self.end)
        except BaseException:
            self.end()
            raise

    def _exchange(self, order: Order | None) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            if order:
                pickle.dump(order, self._process.stdin)
                self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise QueryError("The process that ran the query died. Make the query smaller.") from error

    def end(self) -> None:
        if self._interpreter and self._owner == os.getpid():
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                self._interpreter.kill()
                # A launcher ends after its child, so by then the files of the query are closed.
                self._process.wait(_MOST_END_SECONDS)
        if self.is_usable:
            self._process.kill()
            self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()


def run_apart(order: Order, timeout: float) -> pl.DataFrame:
    with acquired(_AT_ONCE):
        worker = None
        with suppress(IndexError):
            while not (worker := _idle.pop()).is_usable:
                worker = None
        worker = worker or _Worker()
        reply: pl.DataFrame | QueryError = worker.run(order, timeout)
        # Memory that it has not given back would count against the next query.
        if worker.bytes > _OWN_BYTES:
            worker.end()
        else:
            _idle.append(worker)
    if isinstance(reply, QueryError):
        raise reply
    return reply


@atexit.register
def _end_idle() -> None:
    while _idle:
        _idle.pop().end()
