"""The one place where a request leaves the process: masked, within limits and budget, and recorded."""

from __future__ import annotations

import hashlib
import json
import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from datetime import UTC, datetime
from typing import Any, TypeVar

import anthropic

from rlm_frames.claude import failures
from rlm_frames.claude.budget import Budget
from rlm_frames.claude.cache import Cache, key_of
from rlm_frames.claude.calls import PROCESS_METER, Call, Meter
from rlm_frames.claude.limiter import limiter_for
from rlm_frames.claude.prices import CHARS_PER_TOKEN, Tokens, price
from rlm_frames.claude.prompting import masked_request
from rlm_frames.core.errors import AccessError, ModelError
from rlm_frames.core.progress import progress
from rlm_frames.core.settings import Settings

Request = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")
# The API adds instructions of its own for tools and schemas.
_HIDDEN_TOKENS = 1_000
_REFRESH_SECONDS = 0.15
# A rate limit is no fault, so it is waited out more often than other errors are retried.
_TRIES_PER_RETRY_AT_A_LIMIT = 4


class Gateway:
    """The requests of one job. `calls` keeps them whole, unless the job has a meter of its own."""

    def __init__(self, client: Any, settings: Settings, budget: Budget, meter: Meter | None = None) -> None:
        self.settings, self.budget = settings, budget
        self.client = client.with_options(max_retries=0, timeout=settings.request_timeout)
        self.calls: list[Call] = []
        self.stopped, self.cache = threading.Event(), Cache(settings)
        self._meter = meter
        progress().spending = budget.spending

    def worst_case(self, request: Request, after: Call | None = None, extra_tokens: int = 0) -> float:
        """Price a token for each byte, and a full reply. `after` is a call whose request this one extends."""
        size = _size(request)
        tokens = size + _HIDDEN_TOKENS
        if after and after.reply and (before := Tokens.of(after.reply["usage"])).prompt:
            # Thinking comes back in few bytes but is billed in full when it is replayed.
            tokens = before.prompt + before.output + max(size - _size(after.request), 0)
        worst = Tokens(cache_write=tokens + extra_tokens, output=request["max_tokens"])
        return price(request["model"], worst, self.client) or 0.0

    def send(
        self,
        purpose: str,
        request: Request,
        *,
        after: Call | None = None,
        is_answer: bool = False,
        keep: Callable[[Call], bool] | None = None,
    ) -> Call:
        """With `keep`, the reply comes from the cache where it can, and goes into it if it passes."""
        request = masked_request(request)
        if keep is None:
            return self._sent(purpose, request, after, is_answer)
        # Thinking is tied to the account. A reply that was whole does not depend on the room that it had.
        account = str(getattr(self.client, "api_key", None))
        key = key_of(str(self.client.base_url), account, _encoded(request | {"max_tokens": 0}).decode())
        if reply := self.cache.get([key]).get(key):
            now, digest = datetime.now(UTC), _digest(_encoded(request))
            call = Call(
                purpose, request["model"], now, 0.0, digest, request, reply, None, Tokens(), 0.0, True
            )
            self.record(call)
        elif keep(call := self._sent(purpose, request, after, is_answer)):
            self.cache.put({key: call.reply})
        return call

    def _sent(self, purpose: str, request: Request, after: Call | None, is_answer: bool) -> Call:
        worst, attempts = self.worst_case(request, after), 0.0
        while True:
            call, error = self._attempt(purpose, request, worst, is_answer)
            if error is None:
                return call
            self.raise_if_final(error, request["model"])
            pause = failures.seconds_to_wait(error, attempts) * random.uniform(1, 1.25)
            attempts += 1 / _TRIES_PER_RETRY_AT_A_LIMIT if isinstance(error, anthropic.RateLimitError) else 1
            if attempts > self.settings.retries:
                raise ModelError(call.error)
            self.stopped.wait(pause)

    def raise_if_final(self, error: anthropic.AnthropicError, model: str) -> None:
        if final := failures.final_error(error, model):
            if isinstance(final, AccessError):
                self.stopped.set()
            raise final from None

    def in_parallel(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return the results in order. After an interrupt or an error, no further request is sent."""
        pool, is_interrupted = ThreadPoolExecutor(self.settings.concurrency, "rlm-frames"), False
        try:
            futures = [pool.submit(copy_context().run, work, item) for item in items]
            running = set(futures)
            while running:
                ended, running = wait(running, _REFRESH_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                progress().refresh()
            return [future.result() for future in futures]
        except BaseException as error:
            self.stopped.set()
            is_interrupted = not isinstance(error, Exception)
            raise
        finally:
            # Replies on their way have been paid for, so only an interrupt does not wait for them.
            pool.shutdown(wait=not is_interrupted, cancel_futures=True)

    def record(self, call: Call) -> None:
        PROCESS_METER.add(call)
        if self._meter is None:
            self.calls.append(call)
        elif self._meter is not PROCESS_METER:
            self._meter.add(call)

    def _attempt(
        self, purpose: str, request: Request, worst: float, is_answer: bool
    ) -> tuple[Call, anthropic.AnthropicError | None]:
        model, body = request["model"], _encoded(request)
        needs = {
            "requests": 1,
            "input-tokens": len(body) / CHARS_PER_TOKEN,
            "output-tokens": request["max_tokens"] / 3,
        }
        reply, error, tokens, dollars = None, None, Tokens(), 0.0
        cost, was_served = 0.0, False
        self.budget.reserve(worst, is_answer=is_answer)
        try:
            started, clock = datetime.now(UTC), time.perf_counter()
            reply = self._post(request, needs)
            tokens, was_served = Tokens.of(reply["usage"]), True
            dollars = price(model, tokens, self.client)  # type: ignore[assignment]
            cost = dollars or 0.0
        except anthropic.AnthropicError as caught:
            error, was_served = caught, failures.may_be_billed(caught)
            cost = worst if was_served else 0.0
        finally:
            self.budget.settle(worst, cost, was_served=was_served)
        digest, said = _digest(body), failures.describe(error) if error else None
        self.record(
            call := Call(
                purpose,
                model,
                started,
                time.perf_counter() - clock,
                digest,
                request,
                reply,
                said,
                tokens,
                dollars,
            )
        )
        return call, error

    def _post(self, request: Request, needs: Mapping[str, float]) -> dict[str, Any]:
        limiter = limiter_for(self.client, request["model"])
        headers: Mapping[str, str] = {}
        pause = None
        limiter.enter(needs, self.settings.concurrency, self.stopped)
        try:
            response = self.client.messages.with_raw_response.create(**request)
            headers, message = response.headers, response.parse()
        except anthropic.APIStatusError as error:
            headers = error.response.headers
            if error.status_code in (429, 529):
                pause = failures.seconds_to_wait(error, 0) if error.status_code == 429 else 0.0
            raise
        except ValueError:
            message = None
        finally:
            limiter.leave(needs, headers, pause)
        if not isinstance(message, anthropic.types.Message) or message.usage is None:
            raise ModelError("the server's reply is not a message of the Claude API")
        return message.to_dict(mode="json", warnings=False)


def _encoded(request: Request) -> bytes:
    return json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode()


def _size(request: Request) -> int:
    return len(_encoded(request))


def _digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:16]
