"""The cap on dollars and calls, shared by all threads of a run."""

from __future__ import annotations

import math
import threading

from rlm_frames.claude.prices import Tokens, price
from rlm_frames.core.errors import BudgetError
from rlm_frames.core.figures import counted, dollars
from rlm_frames.core.settings import Settings

_CALLS_AT_AN_UNKNOWN_PRICE = 200


class Budget:
    """Each request holds its worst-case cost while it is in flight, so the cap is never passed."""

    def __init__(self, dollars: float, calls: float) -> None:
        self.dollars, self.calls = dollars, calls
        self.kept_for_answer: float | None = None
        """Dollars that only the request for a final answer may use. One call is then kept for it too."""
        self._used_dollars, self._used_calls, self._in_flight = 0.0, 0, 0
        self._spent = 0.0
        self._changed = threading.Condition()

    def reserve(self, worst: float, *, is_answer: bool = False, calls: int = 1) -> None:
        """Wait for room that requests in flight may leave, and raise where there is none."""
        with self._changed:
            while shortage := self._shortage(worst, is_answer):
                if not self._in_flight:
                    raise BudgetError(shortage)
                self._changed.wait()
            self._used_dollars += worst
            self._used_calls += calls
            self._in_flight += 1

    def settle(self, worst: float, cost: float, *, was_served: bool) -> None:
        with self._changed:
            self._used_dollars += cost - worst
            self._spent += cost
            self._used_calls -= not was_served
            self._in_flight -= 1
            self._changed.notify_all()

    def spending(self) -> str:
        return f"{dollars(self._spent)} of {dollars(self.dollars)}"

    def has_room(self, cost: float, calls: int) -> bool:
        return self._used_dollars + cost <= self.dollars and self._used_calls + calls <= self.calls

    def require_room(self, job: str, cost: float, calls: int, ways_out: str) -> None:
        """Refuse a job whose estimate is over the cap, before it spends anything."""
        if not self.has_room(cost, calls):
            raise BudgetError(
                f"{job} would take {counted(calls, 'request')} and about {dollars(cost)}, which is over"
                f" {self._describe_room()}. {ways_out}"
            )

    def _describe_room(self) -> str:
        room = f"the budget of {dollars(self.dollars)}" + (
            f" or max_calls={self.calls}" if self.calls < math.inf else ""
        )
        return room + (f", of which {dollars(self._used_dollars)} is spent" if self._used_calls else "")

    def _shortage(self, worst: float, is_answer: bool) -> str | None:
        kept = None if is_answer else self.kept_for_answer
        if self._used_calls + 1 + (kept is not None) > self.calls:
            return f"the cap of {counted(int(self.calls), 'call')} was reached; max_calls= raises it"
        if self._used_dollars + worst + (kept or 0) > self.dollars:
            return (
                f"another request could have passed the budget of {dollars(self.dollars)}; budget= raises it"
            )
        return None


def budget_for(settings: Settings, *models: str) -> Budget:
    """Dollars alone bound a job whose models all have a known price."""
    is_priced = all(price(model, Tokens(), settings.client) is not None for model in models)
    return Budget(
        settings.budget, settings.max_calls or (math.inf if is_priced else _CALLS_AT_AN_UNKNOWN_PRICE)
    )
