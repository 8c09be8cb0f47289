"""Track the progress of a call. Any thread may report, but only the caller's thread updates the display."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from rlm_frames.base.formatting import size

_QUIET_SECONDS, _EVERY_SECONDS, _MOST_FINDINGS = 0.4, 0.1, 5


class View(Protocol):
    """A display of progress, such as a widget or a terminal's bar."""

    def show(self, progress: Progress) -> None: ...

    def close(self) -> None: ...


class Progress:
    """The current step of a call and its count. It is displayed only if `open_view` is given."""

    def __init__(self, open_view: Callable[[], View] | None = None) -> None:
        self.step, self.unit, self.done, self.total = "", "", 0, 0
        self.findings: list[str] = []
        self.spending: Callable[[], str] = str
        """Returns the dollars spent so far and the cap, as text."""
        self._open_view, self._view = open_view, list[View]()
        self._caller, self._lock = threading.get_ident(), threading.Lock()
        self._due = time.monotonic() + _QUIET_SECONDS
        self._wait: tuple[str, float] = ("", 0.0)

    def begin(self, step: str, total: int = 0, unit: str = "", *, is_slow: bool = False) -> None:
        """Start a step. On another thread, this only adds to the total of the caller's step."""
        with self._lock:
            if threading.get_ident() == self._caller:
                self.step, self.done, self.total, self.unit = step, 0, total, unit
            elif total and self.unit in ("", unit):
                self.total, self.unit = self.total + total, unit
        self.refresh(at_once=is_slow or bool(self._view))

    def advance(self, amount: int, unit: str) -> None:
        with self._lock:
            self.done += amount * (unit == self.unit)
        self.refresh()

    def found(self, finding: str) -> None:
        with self._lock:
            self.findings = [*(known for known in self.findings if known != finding), finding][
                -_MOST_FINDINGS:
            ]

    def waiting(self, reason: str, seconds: float) -> None:
        """Say why nothing will happen for the next `seconds`."""
        with self._lock:
            self._wait = reason, max(self._wait[1], time.monotonic() + seconds)

    def status(self) -> str:
        """Return the step, its count, any wait and the spending, in words."""
        done, total = (size(n) if self.unit == "bytes" else f"{n:,}" for n in (self.done, self.total))
        count = f"{done} of {total}" if 0 < self.total >= self.done else done if self.done else ""
        count += f" {self.unit}" if count and self.unit != "bytes" else ""
        reason, left = self._wait[0], self._wait[1] - time.monotonic()
        wait = f"{reason}, trying again in {math.ceil(left)} s" if left > 0 else ""
        return " · ".join(filter(None, [self.step, count, wait, self.spending()]))

    def refresh(self, *, at_once: bool = False) -> None:
        """Update the display if that is due. A quick call shows nothing, to avoid flicker."""
        if (
            self._open_view
            and threading.get_ident() == self._caller
            and (at_once or time.monotonic() > self._due)
        ):
            self._view = self._view or [self._open_view()]
            self._view[0].show(self)
            self._due = time.monotonic() + _EVERY_SECONDS

    def close(self) -> None:
        while self._view:
            self._view.pop().close()


_current: ContextVar[Progress | None] = ContextVar("progress", default=None)


def progress() -> Progress:
    return _current.get() or Progress()


@contextmanager
def watched(open_view: Callable[[], View] | None) -> Iterator[None]:
    """Track the progress of the code inside. A nested call reports to the outer call's tracker."""
    outer = _current.get()
    token = _current.set(own := outer or Progress(open_view))
    try:
        yield
    finally:
        _current.reset(token)
        if not outer:
            own.close()
