"""Run a tool on a thread, passing the client's cancellation in and the tool's progress out."""

import asyncio
import itertools
import threading
import time
from collections.abc import Awaitable, Callable

from rlm_frames.base.cancellation import cancelled_by
from rlm_frames.base.progress import Progress, progress, watched
from rlm_frames.display.text import one_line

Report = Callable[[float, float | None, str], Awaitable[None]]
_LOOK_EVERY = 0.4
# A client may give up on a call that stays silent, so a status that has not changed is sent again.
_REPEAT_AFTER = 5.0


async def run_call(tool: str, work: Callable[[], str], report: Report) -> str:
    """`report` takes a value, a total and a message. The SDK cancels this task if the client cancels."""
    cancellation, current = threading.Event(), Progress()

    def watched_work() -> str:
        nonlocal current
        # Only this thread could refresh a view, and it may be blocked, so the event loop looks instead.
        with cancelled_by(cancellation), watched(None):
            current = progress()
            return work()

    result = asyncio.ensure_future(asyncio.to_thread(watched_work))
    # Each step counts in its own unit from zero, so only the number of reports always increases.
    values, last_status, due = itertools.count(1), "", 0.0
    try:
        while not (await asyncio.wait([result], timeout=_LOOK_EVERY))[0]:
            status = one_line(current.status()) or f"Running {tool}"
            if status != last_status or time.monotonic() > due:
                await report(next(values), None, status.encode(errors="replace").decode())
                last_status, due = status, time.monotonic() + _REPEAT_AFTER
        return result.result()
    finally:
        cancellation.set()
        result.cancel()
