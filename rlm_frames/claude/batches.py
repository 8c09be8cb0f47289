"""The Message Batches API: half the price, within a day, and picked up again after a restart."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import anthropic

from rlm_frames.claude import failures
from rlm_frames.claude.calls import Call
from rlm_frames.claude.gateway import Gateway, Request
from rlm_frames.claude.prices import Tokens, price
from rlm_frames.claude.prompting import masked_request
from rlm_frames.core.errors import ModelError, UsageError

DISCOUNT = 0.5
# At the size of our requests, this keeps a batch under the API's 256 MB.
_MOST_REQUESTS = 2_000
_LONGEST_POLL = 60.0
Result = TypeVar("Result")


def affordable(gateway: Gateway, requests: Sequence[Request]) -> tuple[int, float]:
    """Return how many of the requests, at least one, fit the budget at their worst, and that worst cost."""
    totals = itertools.accumulate(
        gateway.worst_case(request) * DISCOUNT for request in requests[:_MOST_REQUESTS]
    )
    costs = [total for i, total in enumerate(totals) if not i or gateway.budget.has_room(total, i + 1)]
    return len(costs), costs[-1]


def submit(gateway: Gateway, requests: Sequence[Request]) -> str:
    """Return the id of the new batch. Each request is known by its position."""
    if not hasattr(gateway.client.messages, "batches"):
        raise UsageError("This client has no Message Batches API. Leave out batch=True.")
    entries = [{"custom_id": str(i), "params": masked_request(request)} for i, request in enumerate(requests)]
    try:
        # Never sent twice: a batch whose reply was lost may exist, and would be paid for again.
        return str(gateway.client.messages.batches.create(requests=entries).id)
    except anthropic.AnthropicError as error:
        gateway.raise_if_final(error, requests[0]["model"])
        raise ModelError(f"The batch could not be submitted: {failures.describe(error)}") from None


def has_ended(gateway: Gateway, batch: str, model: str) -> bool:
    try:
        found = _patiently(gateway, model, lambda: gateway.client.messages.batches.retrieve(batch))
    except anthropic.NotFoundError:
        return True
    return bool(found.processing_status == "ended")


def results(gateway: Gateway, batch: str, model: str) -> Iterator[tuple[int, Call]]:
    """Wait for the batch to end, and yield each request's position and call. A forgotten batch has none."""
    wait = 0.25
    while not has_ended(gateway, batch, model):
        gateway.stopped.wait(wait := min(wait * 1.5, _LONGEST_POLL))
    try:
        entries = _patiently(gateway, model, lambda: list(gateway.client.messages.batches.results(batch)))
    except anthropic.NotFoundError:
        return
    for entry in entries:
        result: Any = entry.result
        reply = result.message.to_dict(mode="json", warnings=False) if result.type == "succeeded" else None
        tokens = Tokens.of(reply["usage"]) if reply else Tokens()
        dollars = price(model, tokens, gateway.client)
        error = None if reply else f"the batched request {result.type}"
        gateway.record(
            call := Call(
                "batch",
                model,
                datetime.now(UTC),
                0.0,
                batch,
                {},
                reply,
                error,
                tokens,
                dollars and dollars * DISCOUNT,
            )
        )
        yield int(entry.custom_id), call


def _patiently(gateway: Gateway, model: str, ask: Callable[[], Result]) -> Result:
    for attempt in itertools.count():
        try:
            return ask()
        except anthropic.NotFoundError:
            raise
        except anthropic.AnthropicError as error:
            gateway.raise_if_final(error, model)
            if attempt >= 3 * gateway.settings.retries:
                raise ModelError(
                    f"The batch cannot be reached: {failures.describe(error)}. Run this again to pick it up."
                ) from None
            gateway.stopped.wait(failures.seconds_to_wait(error, attempt))
    raise AssertionError
