"""The supervisor's conversation: tools in a loop, until it submits or reaches a limit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from rlm_frames.claude.calls import Call
from rlm_frames.claude.prompting import as_text
from rlm_frames.core.errors import BudgetError, ModelError, QueryError, UsageError
from rlm_frames.core.figures import clipped, listed
from rlm_frames.core.progress import progress
from rlm_frames.core.secrets import masked
from rlm_frames.supervisor.briefing import system_prompt
from rlm_frames.supervisor.synthesis import Narrative
from rlm_frames.supervisor.toolbox import Toolbox
from rlm_frames.supervisor.tools import TOOLS, Submit, definition

MOST_TURNS, MOST_ROUNDS = 12, 3
_ENOUGH_COMPLETENESS, _ENOUGH_CONFIDENCE = 0.9, 0.8
_MOST_TOOLS_A_TURN, _MOST_BAD_REPLIES, _SHORT_RESULTS = 8, 2, 2_000
_LAST_CALL = (
    "No more tools can be run. Call submit now, with the best answer that the evidence so far supports, and"
    " say what is left open."
)
_CACHED = {"cache_control": {"type": "ephemeral"}}
_STEPS = {"delegate": "Analysing slices", "submit": "Checking the answer", "python": "Running Python"}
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

    def __init__(self, toolbox: Toolbox, opening: str) -> None:
        self._gateway, self._toolbox = toolbox.gateway, toolbox
        self._is_delegated = toolbox.assignment.depth > 0
        self._history: list[dict[str, Any]] = []
        self._unsent: list[dict[str, Any]] = [_text(opening)]
        self._last: Call | None = None
        self._narrative: Narrative | None = None
        self._limit: str | None = None
        self._bad_replies, self._rounds = 0, 1
        self._has_repaired = self._is_over = False
        self._has_worked = True
        """Whether a tool has been run since it was last sent back."""

    def run(self) -> Ending:
        try:
            for turn in range(1, MOST_TURNS + 2):
                if turn == MOST_TURNS:
                    self._stop_at(f"the limit of {MOST_TURNS} turns was reached")
                progress().begin(f"The supervisor is thinking (turn {turn})", is_slow=True)
                self._take_turn()
                if self._is_over:
                    break
        except (ModelError, BudgetError) as error:
            return Ending(self._narrative, self._limit, None if self._narrative else str(error))
        finally:
            if not self._is_delegated:
                self._gateway.budget.kept_for_answer = None
        return Ending(
            self._narrative,
            self._limit,
            None if self._narrative else f"{self._limit}, and no answer was submitted",
        )

    def _stop_at(self, limit: str) -> None:
        if not self._limit:
            self._limit = limit
            self._unsent.append(_text(_LAST_CALL))

    def _request(self) -> dict[str, Any]:
        settings, assignment = self._gateway.settings, self._toolbox.assignment
        # A small budget must still leave room for a few worst cases, and slices run side by side.
        most_tokens = 6_000 if self._is_delegated else 12_000
        return {
            "model": settings.supervisor,
            "max_tokens": int(min(max(settings.budget * most_tokens, 2_000), 12_000)),
            # Marked apart, so that other questions and slices read the tools and this from the prompt cache.
            "system": [_text(system_prompt(assignment.repl)) | _CACHED],
            "tools": list(map(definition, assignment.tools)),
            "messages": [*self._history, {"role": "user", "content": list(self._unsent)}],
            **_CACHED,
        }

    def _ask(self, purpose: str, *, is_answer: bool = False) -> Call:
        return self._gateway.send(
            purpose, self._request(), after=self._last, is_answer=is_answer, keep=_uses_tools
        )

    def _send(self) -> Call:
        # No money is kept for a slice's answer, since its evidence serves without one.
        if self._is_delegated:
            return self._ask("slice")
        if not self._limit:
            gateway, request = self._gateway, self._request()
            growth = request["max_tokens"] + 2 * _SHORT_RESULTS
            gateway.budget.kept_for_answer = gateway.worst_case(request, self._last, extra_tokens=growth)
            try:
                return self._ask("supervisor")
            except BudgetError as error:
                self._stop_at(str(error))
        try:
            return self._ask("answer", is_answer=True)
        except BudgetError:
            # What was set aside pays only for the start of the last results.
            room = _SHORT_RESULTS // len(self._unsent)
            self._unsent = [
                b | {"content": clipped(masked(b["content"]), room)} if "content" in b else b
                for b in self._unsent
            ]
            return self._ask("answer", is_answer=True)

    def _take_turn(self) -> None:
        call = self._send()
        uses = [block for block in call.blocks if block["type"] == "tool_use"]
        if call.stop_reason not in ("tool_use", "end_turn") or not call.blocks:
            self._note_bad_reply(call)
            return
        self._history += [
            {"role": "user", "content": self._unsent},
            {"role": "assistant", "content": call.blocks},
        ]
        self._unsent, self._last = [], call
        if not uses:
            self._note_bad_reply(call)
        for position, use in enumerate(uses):
            try:
                content, is_error = self._use(use, position), False
            except (QueryError, UsageError, BudgetError, ModelError) as error:
                content, is_error = as_text(str(error)), True
            self._unsent.append(
                {"type": "tool_result", "tool_use_id": use["id"], "content": content, "is_error": is_error}
            )

    def _note_bad_reply(self, call: Call) -> None:
        self._bad_replies += 1
        if self._bad_replies > _MOST_BAD_REPLIES or call.stop_reason == "model_context_window_exceeded":
            raise ModelError(f"the supervisor's replies ended with {call.stop_reason} and no tool call")
        self._unsent.append(_text(_NUDGES.get(call.stop_reason or "", _NUDGES["end_turn"])))

    def _use(self, use: dict[str, Any], position: int) -> str:
        names = self._toolbox.assignment.tools
        if use["name"] not in names:
            raise UsageError(f"There is no such tool. The tools are {', '.join(names)}.")
        try:
            arguments = TOOLS[use["name"]].model_validate(use["input"])
        except ValidationError as error:
            raise UsageError(str(error)[:1_000]) from error
        if use["name"] not in ("submit", "chart"):
            if self._limit or self._is_over or position >= _MOST_TOOLS_A_TURN:
                raise UsageError(
                    _LAST_CALL if self._limit else f"At most {_MOST_TOOLS_A_TURN} tools are run in one turn."
                )
            self._has_worked = True
        progress().begin(_STEPS.get(use["name"], "Running the supervisor's queries"))
        result = self._toolbox.run(arguments)
        return self._judge(self._toolbox.narrative(result)) if isinstance(result, Submit) else result

    def _judge(self, narrative: Narrative) -> str:
        """Take the answer, and raise what sends the model back for a repair or for another round."""
        self._narrative = narrative if narrative.summary or not self._narrative else self._narrative
        gaps = (
            self._gaps(narrative)
            if self._has_worked and self._rounds < MOST_ROUNDS and not self._limit
            else []
        )
        faults = list(narrative.problems[:20]) if gaps or not self._has_repaired else []
        if not gaps and not faults:
            self._is_over = True
            return "Submitted."
        if gaps:
            self._rounds, self._has_worked = self._rounds + 1, False
        self._has_repaired = not gaps
        advice = [
            "Query what is missing or leave it out. A sentence that fails again is withheld."
            if faults
            else "",
            "Work on these gaps if a tool can close them." if gaps else "",
            "Then submit the whole answer once more.",
        ]
        raise UsageError("\n".join([*faults, *gaps, " ".join(filter(None, advice))]))

    def _gaps(self, narrative: Narrative) -> list[str]:
        team, gaps = self._toolbox.team, []
        if len(narrative.open_parts) > (1 - _ENOUGH_COMPLETENESS) * narrative.parts:
            gaps.append(f"These parts have no evidence: {'; '.join(narrative.open_parts)}.")
        if len(team.lost) > (1 - _ENOUGH_COMPLETENESS) * len(team.asked) + 1e-9 and self._toolbox.can_fan_out:
            gaps.append(f"No analyst's report came for: {listed(list(team.lost), 20)}.")
        if narrative.confidence < _ENOUGH_CONFIDENCE and not narrative.unanswerable:
            gaps.append("Your confidence is low. Test what you doubt.")
        return gaps


def _uses_tools(call: Call) -> bool:
    return call.stop_reason == "tool_use"


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
