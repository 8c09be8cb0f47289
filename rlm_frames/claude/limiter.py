"""Keep under the API's rate limits, which are learnt from the headers of its replies."""

import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass

from rlm_frames.claude.steps import CHECK_SECONDS, raise_if_stopped

Needs = Mapping[str, float]
"""How much a request takes of `requests`, `input-tokens` and `output-tokens`."""


@dataclass
class _Bucket:
    """One rate limit, as a token bucket that refills steadily through the minute."""

    per_minute: float
    level: float
    size: float

    def seconds_until(self, amount: float) -> float:
        return (min(amount, self.size) - self.level) * 60 / self.per_minute


class Limiter:
    """The rate limits of one model of an account, shared by all work in the process."""

    def __init__(self) -> None:
        self._buckets: dict[str, _Bucket] = {}
        self._in_flight, self._window = 0, float("inf")
        self._refilled, self._paused_until, self._last_halved = time.monotonic(), 0.0, 0.0
        self._changed = threading.Condition()

    def enter(self, needs: Needs, concurrency: int) -> None:
        with self._changed:
            while True:
                raise_if_stopped()
                self._refill()
                waits = [bucket.seconds_until(needs[name]) for name, bucket in self._buckets.items()]
                wait = max(self._paused_until - time.monotonic(), 0, *waits)
                if not wait and self._in_flight + 1 <= min(concurrency, self._window):
                    self._in_flight += 1
                    for name, bucket in self._buckets.items():
                        bucket.level -= needs[name]
                    return
                self._changed.wait(min(wait or CHECK_SECONDS, CHECK_SECONDS))

    def leave(self, needs: Needs, headers: Mapping[str, str], pause: float | None) -> None:
        """End a request, and learn from its headers. `pause` is given where the API has pushed back."""
        with self._changed:
            self._refill()
            for name in needs:
                self._learn(name, headers)
            now = time.monotonic()
            if pause is None:
                self._window += 0.5
            else:
                self._paused_until = max(self._paused_until, now + pause)
                # Requests that were in flight together are refused together, which is one sign.
                if now - self._last_halved > 1:
                    self._window, self._last_halved = max(min(self._window, self._in_flight) / 2, 2), now
            self._in_flight -= 1
            self._changed.notify_all()

    def _learn(self, name: str, headers: Mapping[str, str]) -> None:
        stated = [headers.get(f"anthropic-ratelimit-{name}-{part}", "") for part in ("limit", "remaining")]
        if not all(re.fullmatch(r"[0-9]{1,15}", text) for text in stated) or not int(stated[0]):
            return
        limit, remaining = map(float, stated)
        bucket = self._buckets.setdefault(name, _Bucket(limit, remaining, 1))
        bucket.per_minute, bucket.size = limit, max(bucket.size, remaining + limit / 600, 1)
        # The header is as old as the reply took, so it only corrects a level that is far off.
        if not remaining - limit / 20 <= bucket.level <= remaining + limit / 20:
            bucket.level = remaining

    def _refill(self) -> None:
        now = time.monotonic()
        for bucket in self._buckets.values():
            bucket.level = min(bucket.level + (now - self._refilled) * bucket.per_minute / 60, bucket.size)
        self._refilled = now
