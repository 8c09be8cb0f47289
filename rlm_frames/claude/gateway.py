"""The one place where a request leaves the process: masked, within limits and budget, and recorded."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from rlm_frames.base.progress import progress
from rlm_frames.base.settings import Settings
from rlm_frames.claude import density, steps
from rlm_frames.claude.budget import Budget
from rlm_frames.claude.cache import Cache, key_of
from rlm_frames.claude.calls import PROCESS_METER, Call, Meter
from rlm_frames.claude.endpoints import Endpoint, endpoint_for
from rlm_frames.claude.exchange import Exchange, with_limits
from rlm_frames.claude.failures import Failure
from rlm_frames.claude.patience import Outage, Patience
from rlm_frames.claude.prices import US_ONLY, Tokens, price, surcharge
from rlm_frames.claude.prompting import masked_request

Request = dict[str, Any]
# The API adds instructions of its own for tools and schemas.
_HIDDEN_TOKENS = 1_000
_MOST_RESENDS = 2


class Gateway:
    """The requests of one job. `calls` keeps them whole, unless the job has a meter of its own."""

    def __init__(self, client: Any, settings: Settings, budget: Budget, meter: Meter | None = None) -> None:
        self.settings, self.budget, self.cache = settings, budget, Cache(settings)
        self.client = with_limits(client, settings)
        self.calls: list[Call] = []
        self._meter, self._outages = meter, defaultdict[str, Outage](Outage)
        self.least_bytes_per_token = 1.0
        """What caps assume. No tokeniser makes more than a token of a byte."""
        progress().spending = budget.spending

    def endpoint(self, model: str) -> Endpoint:
        return endpoint_for(self.client, model)

    def patience(self, model: str) -> Patience:
        return Patience(self.settings.retries, self._outages[model])

    def dollars(self, model: str, tokens: Tokens) -> float:
        """Price tokens.

        A model whose price is not known counts as free, and is bounded by the cap on calls.
        """
        return (price(model, tokens, self.client) or 0.0) * (self.endpoint(model).surcharge or 1.0)

    def most_dollars(self, model: str, tokens: Tokens) -> float:
        """Price tokens at the most that they may cost.

        Until a reply says otherwise, the account may be one that pays a surcharge.
        """
        return self.dollars(model, tokens) * (1.0 if self.endpoint(model).surcharge else US_ONLY)

    def prompt_tokens(self, request: Request, after: Call | None, bytes_per_token: float = 1.0) -> int:
        """Return the most that a prompt can take, or an estimate. `after` is a call that it extends."""
        if after and after.reply and (before := Tokens.of(after.reply["usage"])).prompt:
            # Thinking comes back in few bytes but is billed in full when it is replayed.
            added = max(size_of(request) - size_of(after.request), 0)
            return before.prompt + before.output + int(added / bytes_per_token)
        return int(size_of(request) / bytes_per_token) + _HIDDEN_TOKENS

    def worst_case(self, request: Request, after: Call | None = None) -> float:
        """Price a token for each byte, and a full reply."""
        worst = Tokens(
            cache_write=self.prompt_tokens(request, after, self.least_bytes_per_token),
            output=request["max_tokens"],
        )
        return self.most_dollars(request["model"], worst)

    def in_parallel[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        return steps.in_parallel(work, items, self.settings.concurrency)

    def send(
        self,
        purpose: str,
        request: Request,
        *,
        after: Call | None = None,
        spare: float = 0.0,
        keep: Callable[[Call], bool] | None = None,
    ) -> Call:
        """Send a request, with retries.

        With `keep`, the reply comes from the cache where it can, and goes into it if it passes. Once an
        attempt has cost money for nothing, another is made only if it leaves `spare` dollars.
        """
        request = masked_request(request)
        key = self._cache_key(request) if keep else b""
        if keep and (reply := self.cache.get([key]).get(key)):
            call = _call(purpose, request, datetime.now(UTC), reply)
            self.record(call := replace(call, is_cached=True))
            return call
        call = self._finished(purpose, request, after, spare)
        # A reply that follows a paused turn cannot be replayed without that turn.
        if keep and len(call.request["messages"]) == len(request["messages"]) and keep(call):
            self.cache.put({key: call.reply})
        return call

    def _cache_key(self, request: Request) -> bytes:
        # Thinking is tied to the account.
        account = str(getattr(self.client, "api_key", None))
        return key_of(str(self.client.base_url), account, _prompt_hash(request))

    def _finished(self, purpose: str, request: Request, after: Call | None, spare: float) -> Call:
        """Deal with the stop reasons that ask only for another request."""
        call = self._replied(purpose, request, after, spare, 0.0)
        for _ in range(_MOST_RESENDS):
            if call.stop_reason not in ("pause_turn", "schema_enforcement_failed"):
                break
            if call.stop_reason == "pause_turn" and call.turn and not call.tool_uses:
                request, after = request | {"messages": [*request["messages"], call.turn]}, call
            call = self._replied(purpose, request, after, spare, spare)
        return call

    def _replied(self, purpose: str, request: Request, after: Call | None, spare: float, left: float) -> Call:
        model = request["model"]
        endpoint, patience = self.endpoint(model), self.patience(model)
        while True:
            call, failure = self._attempt(purpose, endpoint.fitted(request) | {"stream": True}, after, left)
            if failure is None:
                self._outages[model].end()
                return call
            if endpoint.learns_from(failure, call.request):
                continue
            if final := failure.final_error(model):
                raise final
            left = spare if call.dollars else left
            patience.wait_after(failure)

    def _attempt(
        self, purpose: str, request: Request, after: Call | None, spare: float
    ) -> tuple[Call, Failure | None]:
        limiter, worst = self.endpoint(request["model"]).limiter, self.worst_case(request, after)
        needs = {
            "requests": 1,
            "input-tokens": size_of(request) / density.bytes_per_token(self.client, request["model"]),
            "output-tokens": request["max_tokens"] / 3,
        }
        with self.budget.held(worst, spare=spare) as hold:
            limiter.enter(needs, self.settings.concurrency)
            exchange, started, clock = Exchange(self.client, request), datetime.now(UTC), time.perf_counter()
            hold.dollars, hold.calls = worst, 1
            try:
                exchange.run(self.settings.request_timeout)
            finally:
                failure = exchange.failure
                limiter.leave(needs, exchange.headers, _pushback(failure))
                call = _call(purpose, request, started, exchange.reply, time.perf_counter() - clock)
                usage = (exchange.reply or exchange.transcript.message).get("usage")
                self.record(call := self.billed(call, failure, usage, worst))
                hold.dollars, hold.calls = call.dollars or 0.0, int(not failure or failure.may_be_billed)
                hold.failure = call.error
        return call, failure

    def billed(self, call: Call, failure: Failure | None, usage: Any, worst: float) -> Call:
        """Give a call its tokens and dollars. What the server did not state is taken at its worst."""
        model, tokens = call.model, Tokens.of(usage)
        if tokens.prompt:
            self.endpoint(model).surcharge = surcharge(usage)
            if len(call.request.get("messages", ())) == 1:
                density.learn(self.client, model, size_of(call.request), tokens.prompt)
        if failure and not failure.may_be_billed:
            dollars = self.dollars(model, tokens)
        elif not tokens.prompt:
            dollars = worst
        else:
            is_counted = call.stop_reason and tokens.output
            output = tokens.output if is_counted else call.request.get("max_tokens", 0)
            dollars = self.dollars(model, replace(tokens, output=output))
        is_priced = price(model, Tokens(), self.client) is not None
        return replace(
            call,
            error=failure.message if failure else None,
            tokens=tokens,
            dollars=dollars if is_priced else None,
        )

    def record(self, call: Call) -> None:
        PROCESS_METER.add(call)
        if self._meter is None:
            self.calls.append(call)
        elif self._meter is not PROCESS_METER:
            self._meter.add(call)


def size_of(request: Request) -> int:
    return len(_encoded(request))


def _encoded(request: Request) -> bytes:
    return json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode()


def _prompt_hash(request: Request) -> str:
    """Hash what a request asks, leaving out the room and the options that it was sent with."""
    prompt = {name: request.get(name) for name in ("model", "system", "tools", "messages")}
    return hashlib.sha256(_encoded(prompt)).hexdigest()


def _call(
    purpose: str, request: Request, started: datetime, reply: dict[str, Any] | None, seconds: float = 0.0
) -> Call:
    digest = _prompt_hash(request)[:16]
    return Call(purpose, request["model"], started, seconds, digest, request, reply, None, Tokens(), 0.0)


def _pushback(failure: Failure | None) -> float | None:
    """Return how long all requests should wait, where the API has asked for fewer."""
    if failure and failure.kind == "rate limit":
        return failure.retry_after or 0.5
    return 0.0 if failure and failure.kind == "overload" else None
