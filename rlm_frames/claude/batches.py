"""The Message Batches API: half the price, within a day, and picked up again after a restart."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

import anthropic
import httpx2

from rlm_frames.base.errors import Error, ModelError, UsageError
from rlm_frames.claude import failures
from rlm_frames.claude.calls import Call
from rlm_frames.claude.failures import Failure
from rlm_frames.claude.gateway import Gateway, Request
from rlm_frames.claude.prices import Tokens
from rlm_frames.claude.prompting import masked_request
from rlm_frames.claude.steps import pause
from rlm_frames.claude.streams import as_reply

DISCOUNT = 0.5
# At the size of our requests, this keeps a batch under the API's 256 MB.
_MOST_REQUESTS = 2_000
_LONGEST_POLL = 60.0
_LOST = Failure("the batch lost it")
Result = TypeVar("Result")


def send(
    gateway: Gateway, requests: Sequence[Request], submitted: Callable[[str, int], None]
) -> list[Call | Error | None]:
    """Send as many of the requests as fit the budget at their worst, at least one, and wait for them.

    `submitted` is told the batch's id and that number. Each request gets its call, or the error that makes
    it final, or None where it is to be sent again without an option that was refused.
    """
    model, endpoint = requests[0]["model"], gateway.endpoint(requests[0]["model"])
    requests = [endpoint.fitted(masked_request(request)) for request in requests[:_MOST_REQUESTS]]
    worst = [gateway.worst_case(request) * DISCOUNT for request in requests]
    count = max(sum(gateway.budget.has_room(t, n) for n, t in enumerate(itertools.accumulate(worst), 1)), 1)
    requests, worst = requests[:count], worst[:count]
    with gateway.budget.held(sum(worst), calls=count) as hold:
        hold.dollars, hold.calls = sum(worst), count
        if isinstance(batch := submit(gateway, requests), Failure):
            hold.dollars, hold.calls = (hold.dollars, count) if batch.may_be_billed else (0.0, 0)
            if endpoint.learns_from(batch, requests[0]):
                return [None] * count
            raise batch.final_error(model) or ModelError(f"The batch could not be submitted: {batch.message}")
        submitted(batch, count)
        found = _results(gateway, batch, model)
        outcomes = [found.get(position, _LOST) for position in range(count)]
        calls = [_recorded(gateway, batch, model, *pair) for pair in zip(outcomes, worst, strict=True)]
        hold.dollars = sum(call.dollars or 0.0 for call in calls)
        hold.calls = sum(not isinstance(one, Failure) or one.may_be_billed for one in outcomes)

    def judged(request: Request, outcome: object, call: Call) -> Call | Error | None:
        if not isinstance(outcome, Failure):
            return call
        return None if endpoint.learns_from(outcome, request) else outcome.final_error(model) or call

    return list(map(judged, requests, outcomes, calls))


def submit(gateway: Gateway, requests: Sequence[Request]) -> str | Failure:
    """Return the id of the new batch. Each request is known by its position."""
    entries = [{"custom_id": str(i), "params": request} for i, request in enumerate(requests)]
    patience = gateway.patience(requests[0]["model"])
    while True:
        try:
            return str(gateway.client.messages.batches.create(requests=entries).id)
        except anthropic.AnthropicError as error:
            failure = failures.from_exception(error)
        if failure.status in (404, 405, 501):
            raise UsageError("This server has no Message Batches API. Leave out batch=True.")
        # After any other failure the batch may exist, and a second would be paid for too.
        if failure.kind not in ("overload", "rate limit"):
            return failure
        patience.wait_after(failure)


def has_ended(gateway: Gateway, batch: str, model: str) -> bool:
    found = _patiently(gateway, model, lambda: gateway.client.messages.batches.retrieve(batch))
    return found is None or found.processing_status == "ended"


def collected(gateway: Gateway, batch: str, model: str) -> dict[int, Call]:
    """Wait for a batch that an earlier job paid for, and return its calls by position."""
    found = _results(gateway, batch, model)
    return {position: _recorded(gateway, batch, model, outcome, 0.0) for position, outcome in found.items()}


def _results(gateway: Gateway, batch: str, model: str) -> dict[int, dict[str, Any] | Failure]:
    """A batch that the server has forgotten has none."""
    wait = 0.25
    while not has_ended(gateway, batch, model):
        pause(wait := min(wait * 1.5, _LONGEST_POLL))

    def read() -> dict[int, dict[str, Any] | Failure]:
        entries = gateway.client.messages.batches.results(batch)
        return {int(e.custom_id): _outcome(e.result.to_dict(mode="json", warnings=False)) for e in entries}

    return _patiently(gateway, model, read) or {}


def _outcome(result: dict[str, Any]) -> dict[str, Any] | Failure:
    if result["type"] == "succeeded":
        return as_reply(result["message"])
    if result["type"] == "errored":
        return replace(failures.from_body(result.get("error")), may_be_billed=False)
    return Failure(f"the batched request {result['type']}", may_be_billed=False)


def _recorded(
    gateway: Gateway, batch: str, model: str, outcome: dict[str, Any] | Failure, worst: float
) -> Call:
    reply, failure = (None, outcome) if isinstance(outcome, Failure) else (outcome, None)
    call = Call("batch", model, datetime.now(UTC), 0.0, batch, {}, reply, None, Tokens(), 0.0)
    call = gateway.billed(call, failure, reply and reply["usage"], worst / DISCOUNT)
    gateway.record(call := replace(call, dollars=call.dollars and call.dollars * DISCOUNT))
    return call


def _patiently(gateway: Gateway, model: str, ask: Callable[[], Result]) -> Result | None:
    """Return None for a batch that the server does not know."""
    patience = gateway.patience(model)
    while True:
        try:
            return ask()
        except anthropic.NotFoundError:
            return None
        except (anthropic.AnthropicError, httpx2.HTTPError, ValueError) as error:
            failure = failures.from_exception(error)
        if final := failure.final_error(model):
            raise final
        try:
            # Asking after a batch costs nothing, so any failure is waited out like an overload.
            patience.wait_after(replace(failure, kind="overload"))
        except ModelError as error:
            raise ModelError(f"The batch cannot be reached: {error}. Run this again to pick it up.") from None
