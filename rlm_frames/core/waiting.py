"""Wait for a query from outside it, so that a limit or Ctrl-C can always end it."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from rlm_frames.core.errors import QueryError

Result = TypeVar("Result")
_LOOK_EVERY = 0.01


def awaited(
    work: Callable[[], Result], timeout: float, *, look: Callable[[], None], stop: Callable[[], None]
) -> Result:
    """Run `work` on another thread. `look` is called meanwhile and may raise, and `stop` ends the work."""
    deadline = time.monotonic() + timeout
    with ThreadPoolExecutor(1, "rlm-frames") as pool:
        result = pool.submit(work)
        try:
            look()
            while not wait([result], _LOOK_EVERY).done:
                if time.monotonic() > deadline:
                    raise QueryError(f"The query was stopped after {timeout:g} s. Make it cheaper.")
                look()
        finally:
            # An interrupt that comes before the query has begun is lost.
            while not result.done():
                stop()
                wait([result], _LOOK_EVERY)
        return result.result()
