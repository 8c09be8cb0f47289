"""Wait for a query or a lock in such a way that a limit, Ctrl-C or a cancellation can end the wait."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

from rlm_frames.base.cancellation import raise_if_cancelled
from rlm_frames.base.errors import QueryError

_LOOK_EVERY = 0.01


def awaited[Result](
    work: Callable[[], Result], timeout: float, *, look: Callable[[], None], stop: Callable[[], None]
) -> Result:
    """Run `work` on another thread. `look` is called meanwhile and may raise, and `stop` ends the work."""
    raise_if_cancelled()
    deadline = time.monotonic() + timeout
    with ThreadPoolExecutor(1, "rlm-frames") as pool:
        result = pool.submit(work)
        try:
            look()
            while not wait([result], _LOOK_EVERY).done:
                raise_if_cancelled()
                if time.monotonic() > deadline:
                    raise QueryError(f"The query was stopped after {timeout:g} s. Make it cheaper.")
                look()
        finally:
            # An interrupt that comes before the query has begun is lost.
            while not result.done():
                stop()
                wait([result], _LOOK_EVERY)
        return result.result()


@contextmanager
def acquired(lock: threading.Lock | threading.Semaphore) -> Iterator[None]:
    """Hold a lock that another call may keep for a long time."""
    while not lock.acquire(timeout=_LOOK_EVERY):
        raise_if_cancelled()
    try:
        yield
    finally:
        lock.release()
