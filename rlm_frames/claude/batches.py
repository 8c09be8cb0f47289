"""The Message Batches API: half the price, within a day, and picked up again after a restart."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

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
_MAY_EXIST = (
    " It may exist all the same, and be billed. Look in the provider's console before you run this again."
)
_FAILURES = (anthropic.AnthropicError, httpx2.HTTPError, ValueError, AttributeError)


class _NotTheApi(ValueError):
    """A page came where the API's JSON was due."""


class _Forgotten(Exception):
    """The API no longer knows a batch. It keeps results for 29 days."""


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
            _recorded(gateway, "", model, batch, sum(worst))
            if endpoint.learns_from(batch, requests[0]):
                return [None] * count
            said = f"The batch could not be submitted: {batch.message}."
            raise batch.final_error(model) or ModelError(said + _MAY_EXIST * batch.may_be_billed)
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

    return list(map(judged, requests, outcomes, calls, strict=False))


def submit(gateway: Gateway, requests: Sequence[Request]) -> str | Failure:
    """Return the id of the new batch. Each request is known by its position."""
    entries = [{"custom_id": str(i), "params": request} for i, request in enumerate(requests)]
    patience = gateway.patience(requests[0]["model"])
    while True:
        try:
            return _field(gateway.client.messages.batches.create(requests=entries), "id")
        except _FAILURES as error:
            failure = _failure(error)
        if failure.status in (404, 405, 501):
            raise UsageError(
                f"This server has no Message Batches API ({failure.message}). Leave out batch=True."
            )
        if failure.kind not in ("overload", "rate limit"):
            # After a server's error the batch may exist, and a second would be paid for too.
            return replace(failure, may_be_billed=True) if (failure.status or 0) >= 500 else failure
        patience.wait_after(failure)


def is_ready(gateway: Gateway, batch: str, model: str) -> bool:
    """Tell whether a batch of an earlier job has ended, or has been forgotten."""
    try:
        return _has_ended(gateway, batch, model, may_be_gone=True)
    except _Forgotten:
        return True


def collected(gateway: Gateway, batch: str, model: str) -> dict[int, Call]:
    """Wait for a batch that an earlier job paid for, and return its calls by position."""
    try:
        found = _results(gateway, batch, model, may_be_gone=True)
    except _Forgotten:
        return {}
    return {position: _recorded(gateway, batch, model, outcome, 0.0) for position, outcome in found.items()}


def _has_ended(gateway: Gateway, batch: str, model: str, may_be_gone: bool) -> bool:
    def status() -> str:
        return _field(gateway.client.messages.batches.retrieve(batch), "processing_status")

    return _patiently(gateway, model, status, may_be_gone) == "ended"


def _results(
    gateway: Gateway, batch: str, model: str, may_be_gone: bool = False
) -> dict[int, dict[str, Any] | Failure]:
    wait = 0.25
    while not _has_ended(gateway, batch, model, may_be_gone):
        pause(wait := min(wait * 1.5, _LONGEST_POLL))

    def read() -> dict[int, dict[str, Any] | Failure]:
        entries = gateway.client.messages.batches.results(batch)
        return {int(e.custom_id): _outcome(e.result.to_dict(mode="json", warnings=False)) for e in entries}

    return _patiently(gateway, model, read, may_be_gone)


def _field(reply: Any, name: str) -> str:
    """The SDK hands back a page that is not JSON as text."""
    if isinstance(reply, str):
        raise _NotTheApi(reply)
    return str(getattr(reply, name))


def _failure(error: Exception) -> Failure:
    return (
        failures.from_body(str(error), 200)
        if isinstance(error, _NotTheApi)
        else failures.from_exception(error)
    )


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


def _patiently[Result](gateway: Gateway, model: str, ask: Callable[[], Result], may_be_gone: bool) -> Result:
    """The batch is paid for and asking costs nothing, so every failure is waited out like an overload."""
    patience = gateway.patience(model)
    while True:
        try:
            return ask()
        except _FAILURES as error:
            if may_be_gone and getattr(error, "type", None) == "not_found_error":
                raise _Forgotten from None
            failure = _failure(error)
        if failure.status in (401, 402) and (final := failure.final_error(model)):
            raise final
        try:
            patience.wait_after(replace(failure, kind="overload"))
        except ModelError as error:
            raise ModelError(f"The batch cannot be reached: {error}. Run this again to pick it up.") from None
