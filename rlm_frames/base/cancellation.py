"""Cancel a call from another thread. Code that waits or loops checks here whether to go on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Cancelled(BaseException):
    """The work is no longer wanted. Like KeyboardInterrupt, it passes every handler of ordinary errors."""


_signal: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


@contextmanager
def cancelled_by(signal: threading.Event) -> Iterator[None]:
    """Once `signal` is set, the work inside raises `Cancelled`, also on threads that copy this context."""
    token = _signal.set(signal)
    try:
        yield
    finally:
        _signal.reset(token)


def raise_if_cancelled() -> None:
    if (signal := _signal.get()) and signal.is_set():
        raise Cancelled
