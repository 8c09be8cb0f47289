"""The checks that need the API: both models, and one small request of each shape that the product sends."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import anthropic

from rlm_frames.analysts import analyst
from rlm_frames.base.errors import AccessError, BudgetError, ModelError, RejectedError, UsageError
from rlm_frames.base.formatting import dollars
from rlm_frames.base.settings import Settings
from rlm_frames.claude import batches
from rlm_frames.claude.budget import Budget
from rlm_frames.claude.calls import Call, Meter
from rlm_frames.claude.failures import Failure
from rlm_frames.claude.gateway import Gateway, Request
from rlm_frames.claude.models import quick_request
from rlm_frames.claude.providers import require_batches
from rlm_frames.interfaces.checkup.verdict import Verdict
from rlm_frames.operations.rows import packing
from rlm_frames.operations.rows.control import HARMLESS_ROW
from rlm_frames.operations.rows.tasks import classifying
from rlm_frames.supervisor.conversation import Conversation
from rlm_frames.supervisor.toolbox import Assignment

MOST_DOLLARS, _MOST_CALLS, _MOST_SECONDS = 0.03, 20, 120.0
_SHORT_ROOM, _TOKEN_ROOM, _ANALYST_ROOM = 300, 16, 2_000
_TASK = classifying(["thanks", "complaint"])
_OTHER_MODEL = "Choose another model with supervisor= or analyst=."


class Trials:
    """Nothing here comes from the cache, and no data of the user's is sent."""

    def __init__(self, client: Any, settings: Settings) -> None:
        seconds = min(settings.request_timeout, _MOST_SECONDS)
        settings = replace(settings, retries=1, request_timeout=seconds)
        self._gateway = Gateway(client, settings, Budget(MOST_DOLLARS, _MOST_CALLS))
        # The prompts are our own English, which is known to take fewer tokens than data can.
        self._gateway.least_bytes_per_token = 2.0
        self._supervisor, self._analyst = settings.supervisor, settings.analyst
        self._refusal = ""

    def run(self) -> Iterator[Verdict]:
        rows = self._tried("rows request", self._rows)
        yield (credentials := self._credentials(rows))
        if credentials.status == "failed":
            yield Verdict("models and requests", "skipped", "Mend the line above, and run this again.")
            return
        yield from (_retirement(m, self._about(m)) for m in dict.fromkeys([self._supervisor, self._analyst]))
        yield rows
        yield self._tried("analyst request", self._report)
        yield self._tried("text request", self._text)
        yield self._tried("batch request", self._batch)
        yield self._tried("supervisor request", self._turns)
        cost = Meter(self._gateway.calls).frame["dollars"]
        spent = "is not known" if cost.has_nulls() else f"was {self._gateway.budget.spending()}"
        yield Verdict("cost", "ok", f"The cost of these requests {spent}.")

    def _credentials(self, first: Verdict) -> Verdict:
        """Any reply but a refusal of the key or of the account shows that they work."""
        host = urlsplit(str(self._gateway.client.base_url)).netloc.rpartition("@")[2]
        if "cannot be reached" in first.message:
            way_out = "Check the network, any proxy and ANTHROPIC_BASE_URL."
            return Verdict("credentials", "failed", f"{host} cannot be reached. {way_out}")
        if self._refusal and self._analyst not in self._refusal.partition(":")[0]:
            return Verdict("credentials", "failed", self._refusal)
        return Verdict("credentials", "ok", f"{host} did not refuse them.")

    def _about(self, model: str) -> Any:
        """Return None where the server does not describe the model, as the clouds and gateways do not."""
        try:
            return self._gateway.client.models.retrieve(model)
        except anthropic.AnthropicError, AttributeError, ValueError:
            return None

    def _tried(self, check: str, trial: Callable[[], str]) -> Verdict:
        """A trial says what went well, or raises."""
        sent = len(self._gateway.calls)
        try:
            said = trial()
        except _StoppedShort as stop:
            said = str(stop)
        except _Doubt as doubt:
            return Verdict(check, "warning", str(doubt))
        except BudgetError:
            return Verdict(check, "skipped", f"It could have taken the cost over {dollars(MOST_DOLLARS)}.")
        except AccessError as error:
            self._refusal = str(error)
            return Verdict(check, "failed", str(error))
        except RejectedError as error:
            return Verdict(
                check,
                "failed",
                f"The server refused it: {error}. Check client=, any gateway, and the model.",
            )
        except ModelError as error:
            return Verdict(check, "failed", f"No reply came: {error}. Check the server, and try again.")
        refusals = [
            call.error for call in self._gateway.calls[sent:] if str(call.error).startswith("HTTP 400")
        ]
        if refusals:
            return Verdict(check, "warning", f"{said} It had to do without an option: {refusals[0]}.")
        return Verdict(check, "ok", said)

    def _ask(self, request: Request, room: int) -> Call:
        call = self._gateway.send("doctor", request | {"max_tokens": room})
        if call.stop_reason == "max_tokens" and call.has_thinking:
            raise _StoppedShort(
                f"{call.model} took the request. It was stopped while it thought, to save money."
            )
        return call

    def _follow_up(self, request: Request, after: Call) -> Call:
        """Only whether the request is accepted matters, so its reply gets next to no room."""
        return self._gateway.send("doctor", request | {"max_tokens": _TOKEN_ROOM}, after=after)

    def _rows(self) -> str:
        call = self._ask(packing.pack_request(self._analyst, _TASK, [HARMLESS_ROW]), _SHORT_ROOM)
        try:
            reasons = list(packing.unpacked(_TASK, call, 1)[1].values())
        except ValueError as error:
            reasons = [str(error)]
        if reasons:
            raise _Doubt(f"{self._analyst} replied, but {reasons[0]}. Rows may stay null. {_OTHER_MODEL}")
        return f"{self._analyst} labelled a row in {call.seconds:.1f} s."

    def _report(self) -> str:
        brief = "This is a test of the connection, with no rows. Give a report with empty lists."
        call = self._ask(request := analyst.report_request(self._analyst, brief), _ANALYST_ROOM)
        if not analyst.is_report(call):
            why = "its reply was not a report" if call.stop_reason == "end_turn" else call.ending
            raise _Doubt(f"{self._analyst} took the request, but {why}. Analysts may be lost. {_OTHER_MODEL}")
        again = [*request["messages"], call.turn, {"role": "user", "content": "Send it again."}]
        self._follow_up(request | {"messages": again}, call)
        return f"{self._analyst} wrote a report, and took its own turn back."

    def _text(self) -> str:
        call = self._ask(quick_request(self._analyst, "Be brief.", "Say hello.", 0), _SHORT_ROOM)
        if not call.text.strip():
            raise _Doubt(f"{self._analyst} wrote nothing, so repl=True will be of less use. {_OTHER_MODEL}")
        return f"{self._analyst} replied in words."

    def _batch(self) -> str:
        gateway = self._gateway
        request = packing.pack_request(self._analyst, _TASK, [HARMLESS_ROW]) | {"max_tokens": _TOKEN_ROOM}
        request = gateway.endpoint(self._analyst).fitted(request)
        try:
            require_batches(gateway.client)
            with gateway.budget.held(worst := gateway.worst_case(request) * batches.DISCOUNT) as hold:
                batch = batches.submit(gateway, [request])
                hold.dollars = worst
        except UsageError as error:
            raise _Doubt(str(error)) from None
        if isinstance(batch, Failure):
            raise _Doubt(f"The server took no batch: {batch.message}. Leave out batch=True.")
        with suppress(anthropic.AnthropicError):
            gateway.client.messages.batches.cancel(batch)
        return "A batch of one request was accepted. Its result was not waited for."

    def _turns(self) -> str:
        """Send the real tools with a short prompt, and then the turn that follows."""
        asked = "Use the sql tool to run SELECT 1."
        conversation = Conversation(self._supervisor, "This is a test.", Assignment(asked).tools(), asked)
        call = self._ask(conversation.request(0, "low"), _SHORT_ROOM)
        if call.stop_reason not in ("tool_use", "end_turn") or not call.tool_uses:
            said = f"{self._supervisor} took the request, but called no tool ({call.ending})."
            raise _Doubt(f"{said} An analysis may end with only the survey. {_OTHER_MODEL}")
        conversation.add_reply(call)
        for use in call.tool_uses:
            conversation.add_result(use, "1", False)
        said = f"{self._supervisor} called a tool"
        try:
            second = self._follow_up(conversation.request(0, "low"), call)
        except BudgetError:
            return f"{said}."
        if not second.tokens.cache_read:
            raise _Doubt(f"{said}, but nothing was read from the prompt cache. Allow more in budget=.")
        return f"{said}, took its result, and read from the prompt cache."


class _StoppedShort(Exception):
    """The request was taken, and the small room of a trial ended it."""


class _Doubt(Exception):
    """The request was taken, but something about it will hinder the product."""


def _retirement(model: str, info: Any) -> Verdict:
    if not (lifecycle := getattr(info, "lifecycle", None)):
        return Verdict("model", "warning", f"The server does not say when {model} retires. Ask its provider.")
    day = info.retires_at if isinstance(info.retires_at, datetime) else None
    when = f"retires on {day:%Y-%m-%d}" if day else "has no date to retire"
    if lifecycle == "retired":
        return Verdict("model", "failed", f"{model} is retired. {_OTHER_MODEL}")
    if lifecycle != "active" or day:
        return Verdict("model", "warning", f"{model} is {lifecycle}, and {when}. {_OTHER_MODEL}")
    return Verdict("model", "ok", f"{model} is active, and {when}.")
