"""The one place where a request leaves the process: masked, under the budget, retried and recorded."""

from __future__ import annotations

import hashlib
import itertools
import json
import random
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime
from typing import Any, TypeVar

import anthropic

from rlm_frames.claude import failures
from rlm_frames.claude.budget import Budget
from rlm_frames.claude.calls import Call
from rlm_frames.claude.prices import Tokens, price
from rlm_frames.claude.secrets import masked_messages
from rlm_frames.core.errors import AccessError, ModelError
from rlm_frames.core.settings import Settings

Request = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")
# The API adds instructions of its own for tools and schemas.
_HIDDEN_TOKENS = 1_000


class Gateway:
    """The requests of one run."""

    def __init__(self, client: Any, settings: Settings) -> None:
        self.settings, self.budget = settings, Budget(settings.budget, settings.max_calls)
        self.calls: list[Call] = []
        self._client = client.with_options(max_retries=0, timeout=settings.request_timeout)
        self._stopped = threading.Event()

    def worst_case(self, request: Request, after: Call | None = None, extra_tokens: int = 0) -> float:
        """Price a token for each byte, and a full reply. `after` is a call whose request this one extends."""
        tokens = _size(request) + _HIDDEN_TOKENS
        if after and after.tokens.prompt:
            # Thinking comes back in few bytes but is billed in full when it is replayed.
            tokens = after.tokens.prompt + after.tokens.output + max(_size(request) - _size(after.request), 0)
        worst = Tokens(cache_write=tokens + extra_tokens, output=request["max_tokens"])
        return price(request["model"], worst, self._client) or 0.0

    def send(
        self, purpose: str, request: Request, *, after: Call | None = None, is_answer: bool = False
    ) -> Call:
        request = request | {"messages": masked_messages(request["messages"])}
        worst = self.worst_case(request, after)
        for attempt in itertools.count():
            call, error = self._attempt(purpose, request, worst, is_answer)
            if error is None:
                return call
            if final := failures.final_error(error, request["model"]):
                if isinstance(final, AccessError):
                    self._stopped.set()
                raise final from None
            if attempt == self.settings.retries:
                break
            self._stopped.wait(failures.seconds_to_wait(error, attempt) * random.uniform(1, 1.25))
        raise ModelError(call.error)

    def in_parallel(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return the results in order. After an interrupt or an error, no further request is sent."""
        pool = ThreadPoolExecutor(self.settings.concurrency, thread_name_prefix="rlm-frames")
        try:
            futures = [pool.submit(work, item) for item in items]
            for future in as_completed(futures):
                future.result()
            return [future.result() for future in futures]
        except BaseException:
            self._stopped.set()
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _attempt(
        self, purpose: str, request: Request, worst: float, is_answer: bool
    ) -> tuple[Call, anthropic.AnthropicError | None]:
        self.budget.reserve(worst, is_answer=is_answer)
        model, started, clock = request["model"], datetime.now(UTC), time.perf_counter()
        reply, error, tokens, cost, was_served = None, None, Tokens(), 0.0, False
        try:
            if self._stopped.is_set():
                raise ModelError("the run was stopped")
            message = self._client.messages.create(**request)
            if not isinstance(message, anthropic.types.Message) or message.usage is None:
                raise ModelError("the server's reply is not a message of the Claude API")
            reply, usage, was_served = message.to_dict(mode="json", warnings=False), message.usage, True
            counts = (
                usage.input_tokens,
                usage.output_tokens,
                usage.cache_creation_input_tokens,
                usage.cache_read_input_tokens,
            )
            tokens = Tokens(*(count or 0 for count in counts))
            cost = (dollars := price(model, tokens, self._client)) or 0.0
        except anthropic.AnthropicError as caught:
            error, dollars, was_served = caught, 0.0, failures.may_be_billed(caught)
            cost = worst if was_served else 0.0
        finally:
            self.budget.settle(worst, cost, was_served=was_served)
        digest = hashlib.sha256(_encoded(request)).hexdigest()[:16]
        said = failures.describe(error) if error else None
        call = Call(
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
        self.calls.append(call)
        return call, error


def _encoded(request: Request) -> bytes:
    return json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode()


def _size(request: Request) -> int:
    return len(_encoded(request))
