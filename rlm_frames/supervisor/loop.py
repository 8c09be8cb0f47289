"""The supervisor's conversation: tools in a loop, until it submits or reaches a limit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from rlm_frames.claude.calls import Call
from rlm_frames.claude.gateway import Gateway, Request
from rlm_frames.claude.prompting import as_text, prompt
from rlm_frames.core.errors import BudgetError, ModelError, QueryError, UsageError
from rlm_frames.core.figures import clipped
from rlm_frames.supervisor.synthesis import Narrative
from rlm_frames.supervisor.toolbox import Toolbox
from rlm_frames.supervisor.tools import TOOLS, Submit, definitions

MOST_TURNS = 12
_MOST_TOOLS_A_TURN, _MOST_BAD_REPLIES, _SHORT_RESULTS = 8, 2, 2_000
_LAST_CALL = (
    "No more tools can be run. Call submit now, with the best answer that the evidence so far supports, and"
    " say what is left open."
)
_NUDGES = {
    "end_turn": "Call submit to give your answer, or another tool to go on.",
    "max_tokens": "Your last reply was too long and was lost. Take a smaller step, and be brief.",
    "refusal": (
        "This is routine analysis of the user's own records. Go on, describing them in general terms and"
        " quoting nothing harmful."
    ),
}


@dataclass(frozen=True)
class Ending:
    """The answer, or why there is none. `limit` names the limit that cut the work short."""

    narrative: Narrative | None
    limit: str | None = None
    failure: str | None = None


class Supervisor:
    """History is only ever added to, since the API ties each thinking block to all that came before it."""

    def __init__(self, gateway: Gateway, toolbox: Toolbox, opening: str) -> None:
        self._gateway, self._toolbox = gateway, toolbox
        self._history: list[dict[str, Any]] = []
        self._unsent: list[dict[str, Any]] = [_text(opening)]
        self._last: Call | None = None
        self._narrative: Narrative | None = None
        self._limit: str | None = None
        self._bad_replies = 0

    def run(self) -> Ending:
        try:
            for turn in range(1, MOST_TURNS + 2):
                if turn == MOST_TURNS and not self._narrative:
                    self._stop_at(f"the limit of {MOST_TURNS} turns was reached")
                if self._take_turn():
                    break
        except (ModelError, BudgetError) as error:
            return Ending(self._narrative, self._limit, None if self._narrative else str(error))
        return Ending(
            self._narrative,
            self._limit,
            None if self._narrative else f"{self._limit}, and no answer was submitted",
        )

    def _stop_at(self, limit: str) -> None:
        if not self._limit:
            self._limit = limit
            self._unsent.append(_text(_LAST_CALL))

    def _request(self) -> Request:
        settings = self._gateway.settings
        return {
            "model": settings.supervisor,
            # A small budget must still leave room for a few worst cases.
            "max_tokens": int(min(max(settings.budget * 12_000, 2_000), 12_000)),
            "system": prompt("supervisor", "system"),
            "tools": definitions(),
            "messages": [*self._history, {"role": "user", "content": list(self._unsent)}],
            "cache_control": {"type": "ephemeral"},
        }

    def _send(self) -> Call:
        gateway, request = self._gateway, self._request()
        if not self._limit and not self._narrative:
            growth = request["max_tokens"] + 2 * _SHORT_RESULTS
            gateway.budget.kept_for_answer = gateway.worst_case(request, self._last, extra_tokens=growth)
            try:
                return gateway.send("supervisor", request, after=self._last)
            except BudgetError as error:
                self._stop_at(str(error))
        try:
            return gateway.send("answer", self._request(), after=self._last, is_answer=True)
        except BudgetError:
            # What was set aside pays only for the start of the last results.
            room = _SHORT_RESULTS // len(self._unsent)
            self._unsent = [
                b | {"content": clipped(b["content"], room)} if "content" in b else b for b in self._unsent
            ]
            return gateway.send("answer", self._request(), after=self._last, is_answer=True)

    def _take_turn(self) -> bool:
        """Return whether the conversation is over."""
        call = self._send()
        uses = [block for block in call.blocks if block["type"] == "tool_use"]
        if call.stop_reason not in ("tool_use", "end_turn") or not call.blocks:
            self._note_bad_reply(call)
            return False
        self._history += [
            {"role": "user", "content": self._unsent},
            {"role": "assistant", "content": call.blocks},
        ]
        self._unsent, self._last = [], call
        if not uses:
            self._note_bad_reply(call)
        is_repair = self._narrative is not None
        for position, use in enumerate(uses):
            try:
                content, is_error = self._use(use, position), False
            except (QueryError, UsageError) as error:
                content, is_error = as_text(str(error)), True
            self._unsent.append(
                {"type": "tool_result", "tool_use_id": use["id"], "content": content, "is_error": is_error}
            )
        has_submitted = any(use["name"] == "submit" for use in uses)
        return self._narrative is not None and has_submitted and (is_repair or not self._narrative.problems)

    def _note_bad_reply(self, call: Call) -> None:
        self._bad_replies += 1
        if self._bad_replies > _MOST_BAD_REPLIES or call.stop_reason == "model_context_window_exceeded":
            raise ModelError(f"the supervisor's replies ended with {call.stop_reason} and no tool call")
        self._unsent.append(_text(_NUDGES.get(call.stop_reason or "", _NUDGES["end_turn"])))

    def _use(self, use: dict[str, Any], position: int) -> str:
        if use["name"] not in TOOLS:
            raise UsageError(f"There is no such tool. The tools are {', '.join(TOOLS)}.")
        try:
            arguments = TOOLS[use["name"]].model_validate(use["input"])
        except ValidationError as error:
            raise UsageError(str(error)[:1_000]) from error
        if isinstance(arguments, Submit):
            self._narrative = self._toolbox.submit(arguments)
            if problems := self._narrative.problems:
                advice = (
                    "Query what is missing or leave it out, then submit the whole answer once more. What"
                    " fails again is withheld."
                )
                raise UsageError("\n".join([*problems[:20], advice]))
            return "Submitted."
        if self._limit or position >= _MOST_TOOLS_A_TURN:
            raise UsageError(
                _LAST_CALL if self._limit else f"At most {_MOST_TOOLS_A_TURN} tools are run in one turn."
            )
        return self._toolbox.run(arguments)


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
