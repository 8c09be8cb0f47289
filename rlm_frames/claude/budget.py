"""The cap on dollars and calls, shared by all threads of a run."""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rlm_frames.base.errors import BudgetError
from rlm_frames.base.formatting import counted, dollars
from rlm_frames.base.settings import Settings
from rlm_frames.claude.prices import Tokens, price
from rlm_frames.claude.steps import CHECK_SECONDS, raise_if_stopped

_CALLS_AT_AN_UNKNOWN_PRICE = 200


@dataclass
class Hold:
    """What a request turned out to cost. It is nothing until the request is sent."""

    dollars: float = 0.0
    calls: int = 0
    failure: str | None = None
    """Why no reply came, where the request may have been billed all the same."""


class Budget:
    """The dollars and calls that one job may use.

    Each request holds its worst-case cost while it is in flight, so the cap is never passed.
    """

    def __init__(self, dollars: float, calls: float) -> None:
        self.dollars, self.calls = dollars, calls
        self._spent, self._calls_made = 0.0, 0
        self._lost, self._last_failure = 0, ""
        self._in_flight: list[tuple[float, int]] = []
        self._kept: list[tuple[float, int]] = []
        self._changed = threading.Condition()

    @contextmanager
    def held(self, worst: float, calls: int = 1, spare: float = 0.0) -> Iterator[Hold]:
        """Wait for room that requests in flight may leave, and raise where there is none."""
        with self._changed:
            while True:
                raise_if_stopped()
                if shortage := self.shortage(worst + spare, calls + bool(spare)):
                    raise BudgetError(shortage)
                if not self.shortage(*_total([(worst, calls), *self._in_flight])):
                    break
                self._changed.wait(CHECK_SECONDS)
            self._in_flight.append((worst, calls))
        hold = Hold()
        try:
            yield hold
        finally:
            with self._changed:
                self._in_flight.remove((worst, calls))
                self._spent += hold.dollars
                self._calls_made += hold.calls
                if hold.failure and hold.calls:
                    self._lost, self._last_failure = self._lost + 1, hold.failure
                self._changed.notify_all()

    @contextmanager
    def keeping(self, dollars: float) -> Iterator[None]:
        """Keep money and one call from all other work, for a final answer."""
        with self._changed:
            self._kept.append((dollars, 1))
        try:
            yield
        finally:
            with self._changed:
                self._kept.remove((dollars, 1))

    def spending(self) -> str:
        return f"{dollars(self._spent)} of {dollars(self.dollars)}"

    def shortage(self, cost: float, calls: int) -> str | None:
        """Name the cap that this much more would pass, beside what is spent or kept."""
        with self._changed:
            cost, calls = _total([(cost, calls), (self._spent, self._calls_made), *self._kept])
        if calls > self.calls:
            said, way_out = (
                f"the cap of {counted(int(self.calls), 'call')} was reached",
                "max_calls= raises it",
            )
        elif cost > self.dollars:
            said = f"another request could have passed the budget of {dollars(self.dollars)}"
            way_out = f"budget= raises it, and that request needs {dollars(math.ceil(cost * 100) / 100)}"
        else:
            return None
        if self._lost:
            lost = counted(self._lost, "failed request was", "failed requests were")
            said += f", after {lost} counted as billed in full (the last: {self._last_failure})"
        return f"{said}; {way_out}"

    def has_room(self, cost: float, calls: int) -> bool:
        return not self.shortage(cost, calls)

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
        taken = [f"{dollars(self._spent)} is spent"] * bool(self._calls_made)
        taken += [f"{dollars(_total(self._kept)[0])} is kept for the answer"] * bool(self._kept)
        return room + (f", of which {' and '.join(taken)}" if taken else "")


def _total(amounts: list[tuple[float, int]]) -> tuple[float, int]:
    return sum(cost for cost, _ in amounts), sum(calls for _, calls in amounts)


def budget_for(settings: Settings, *models: str) -> Budget:
    """Make a job's budget. Calls are capped by default only where a price is not known."""
    is_priced = all(price(model, Tokens(), settings.client) is not None for model in models)
    if not is_priced and settings.budget != Settings.budget and not settings.max_calls:
        names = " or ".join(dict.fromkeys(models))
        said = f"The price of {names} is not known, so budget= cannot hold."
        warnings.warn(f"{said} Only max_calls= does, which is {_CALLS_AT_AN_UNKNOWN_PRICE}.", stacklevel=2)
    return Budget(
        settings.budget, settings.max_calls or (math.inf if is_priced else _CALLS_AT_AN_UNKNOWN_PRICE)
    )
