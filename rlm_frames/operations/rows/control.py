"""Tell a 400 about one row from a 400 about the request as a whole, by sending a harmless row alone."""

import threading
from collections.abc import Callable

from rlm_frames.base.errors import ModelError, RejectedError

HARMLESS_ROW = "Thank you."
_REJECTIONS_IN_A_ROW = 8


class Control:
    """The harmless row is sent at the first rejection, or after a run of them once a request has passed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unchecked = 0
        self._verdict: RejectedError | None = None

    def passed(self) -> None:
        self._unchecked = _REJECTIONS_IN_A_ROW

    def rejected(self, send_harmless_row: Callable[[], object]) -> None:
        """Raise where splitting the pack cannot help. Other threads wait here for the verdict."""
        with self._lock:
            self._unchecked -= 1
            if self._unchecked < 0 and not self._verdict:
                try:
                    send_harmless_row()
                except RejectedError as error:
                    self._verdict = RejectedError(f"The API refuses the request whatever its rows: {error}")
                except ModelError:
                    return
                self.passed()
            if self._verdict:
                raise self._verdict from None
