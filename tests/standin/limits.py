"""Rate limits as the API keeps them: buckets that refill steadily."""

import math
import threading
import time

from tests.standin.replies import Fault


class RateLimits:
    """`per_minute` is by `requests` or `input-tokens`. A bucket holds `burst_seconds` of its rate."""

    def __init__(self, per_minute, burst_seconds=1.0):
        self._rates = {name: limit / 60 for name, limit in per_minute.items()}
        self._sizes = {name: rate * burst_seconds for name, rate in self._rates.items()}
        self._levels, self._refilled, self._lock = dict(self._sizes), time.monotonic(), threading.Lock()
        self.refusals = 0

    def admit(self, tokens):
        """Return the headers for a request of that size, or raise."""
        needs = {"requests": 1, "input-tokens": tokens}
        with self._lock:
            passed, self._refilled = time.monotonic() - self._refilled, time.monotonic()
            for name, rate in self._rates.items():
                self._levels[name] = min(self._levels[name] + passed * rate, self._sizes[name])
            wait = max((needs[name] - self._levels[name]) / rate for name, rate in self._rates.items())
            headers = {}
            for name, rate in self._rates.items():
                self._levels[name] -= needs[name] * (wait <= 0)
                headers[f"anthropic-ratelimit-{name}-limit"] = round(rate * 60)
                headers[f"anthropic-ratelimit-{name}-remaining"] = int(self._levels[name])
            if wait > 0:
                self.refusals += 1
                raise Fault(429, "rate limit exceeded", headers=headers | {"retry-after": math.ceil(wait)})
        return headers
