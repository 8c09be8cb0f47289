"""Work done side by side as one step. An error in a step stops that step's requests, and no others."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context

from rlm_frames.base.cancellation import raise_if_cancelled
from rlm_frames.base.progress import progress

CHECK_SECONDS = 0.1
"""How long any wait may last before it looks whether to go on."""
_halts: ContextVar[tuple[threading.Event, ...]] = ContextVar("halts", default=())


class Halted(BaseException):
    """Another part of this step has failed. The step raises that part's error, so users never see this."""


def raise_if_stopped() -> None:
    """Call this before a request and during a wait. It also keeps the shown progress moving."""
    raise_if_cancelled()
    if any(halt.is_set() for halt in _halts.get()):
        raise Halted
    progress().refresh()


def pause(seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        raise_if_stopped()
        time.sleep(min(left, CHECK_SECONDS))


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """Return the results in order. After an interrupt or an error, no further request is sent."""
    halt, errors = threading.Event(), list[BaseException]()

    def guarded(item: Item) -> Result:
        _halts.set((*_halts.get(), halt))
        try:
            raise_if_stopped()
            return work(item)
        except BaseException as error:
            errors.append(error)
            halt.set()
            raise

    pool = ThreadPoolExecutor(threads, "rlm-frames")
    try:
        futures = [pool.submit(copy_context().run, guarded, item) for item in items]
        # Replies on their way have been paid for, so only an interrupt does not wait for them.
        running = set(futures)
        while running := wait(running, CHECK_SECONDS).not_done:
            progress().refresh()
    finally:
        halt.set()
        pool.shutdown(wait=False, cancel_futures=True)
    if errors:
        raise errors[0]
    return [future.result() for future in futures]
