"""How long to wait after a failure, and when to give up."""

import random
import time

from rlm_frames.base.errors import ModelError
from rlm_frames.base.progress import progress
from rlm_frames.claude.failures import Failure
from rlm_frames.claude.steps import pause

_RETRIES, _FIRST_WAIT, _LONGEST_BACKOFF = 3, 0.5, 8.0
# A minute, and time for a last attempt after it.
_SECONDS_OF_PUSHBACK = 70.0
# A rate limit is no fault, so it is waited out more often than other errors are retried.
_TRIES_PER_RETRY_AT_A_LIMIT = 4
_REASONS = {"overload": "the API is overloaded", "rate limit": "the rate limit was reached"}


class Outage:
    """How long a model has served none of a job's requests. They share it, so they wait only once."""

    def __init__(self) -> None:
        self._since: float | None = None

    def seconds(self) -> float:
        """Start the clock if it is not running, and read it."""
        since = self._since = self._since or time.monotonic()
        return time.monotonic() - since

    def end(self) -> None:
        self._since = None


class Patience:
    """The attempts of one request. Where `retries` is None, pushback is ridden out by the clock."""

    def __init__(self, retries: int | None, outage: Outage) -> None:
        self._retries, self._outage, self._own = retries, outage, Outage()
        self._failures, self._faults, self._pushbacks = 0, 0, 0.0

    def wait_after(self, failure: Failure) -> None:
        """Wait until the next attempt is due, or raise ModelError where there is to be none."""
        self._failures += 1
        if self._is_spent_by(failure):
            raise ModelError(failure.message)
        backoff = min(_FIRST_WAIT * 2 ** min(self._failures - 1, 10), _LONGEST_BACKOFF)
        seconds = max(failure.retry_after, backoff) * random.uniform(1, 1.25)
        progress().waiting(_REASONS.get(failure.kind, "a request failed"), seconds)
        pause(seconds)

    def _is_spent_by(self, failure: Failure) -> bool:
        if failure.kind == "fault":
            self._faults += 1
        else:
            self._pushbacks += 1 / _TRIES_PER_RETRY_AT_A_LIMIT if failure.kind == "rate limit" else 1
        if self._retries is not None:
            return self._faults + self._pushbacks > self._retries
        if failure.kind == "fault":
            return self._faults > _RETRIES
        seconds = max(self._own.seconds(), self._outage.seconds())
        return seconds > _SECONDS_OF_PUSHBACK and self._failures > _RETRIES
