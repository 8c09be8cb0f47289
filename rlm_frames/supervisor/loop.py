"""The supervisor's conversation: tools in a loop, until it submits or reaches a limit."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from rlm_frames.base.errors import BudgetError, ModelError, QueryError, TooLongError, UsageError
from rlm_frames.base.formatting import listed
from rlm_frames.base.progress import progress
from rlm_frames.claude.calls import Call
from rlm_frames.claude.prompting import as_text
from rlm_frames.supervisor.briefing import gathered, system_prompt
from rlm_frames.supervisor.conversation import Conversation
from rlm_frames.supervisor.pacing import Pace
from rlm_frames.supervisor.synthesis import Narrative
from rlm_frames.supervisor.toolbox import Toolbox
from rlm_frames.supervisor.tools import Submit, all_tools

MOST_TURNS, MOST_ROUNDS = 12, 3
_ENOUGH_COMPLETENESS = 0.9
_MOST_TOOLS_A_TURN, _MOST_BAD_REPLIES = 8, 2
_LAST_CALL = (
    "No more tools can be run. Call submit now, with the best answer that the evidence so far supports, and"
    " say what is left open."
)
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
    """One supervisor's loop. It takes turns until it has submitted an answer that stands."""

    def __init__(self, toolbox: Toolbox, opening: str) -> None:
        self._gateway, self._toolbox, self._opening = toolbox.gateway, toolbox, opening
        self._is_delegated = toolbox.assignment.depth > 0
        self._conversation = self._new_conversation()
        self._pace = Pace(self._gateway, self._is_delegated)
        self._known_before = set(toolbox.context.ledger)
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
                try:
                    self._take_turn()
                except TooLongError:
                    if not self._conversation.last:
                        raise
                    self._start_again()
                if self._is_over:
                    break
        except (ModelError, BudgetError) as error:
            return Ending(self._narrative, self._limit, None if self._narrative else str(error))
        return Ending(
            self._narrative,
            self._limit,
            None if self._narrative else f"{self._limit}, and no answer was submitted",
        )

    def _new_conversation(self) -> Conversation:
        model, assignment = self._gateway.settings.supervisor, self._toolbox.assignment
        return Conversation(model, system_prompt(assignment.repl), self._toolbox.names, self._opening)

    def _start_again(self) -> None:
        """Start a new conversation with a short form of the evidence, since history cannot be edited."""
        ledger = self._toolbox.context.ledger
        self._conversation = self._new_conversation()
        self._conversation.say(gathered([ledger[name] for name in ledger if name not in self._known_before]))
        if self._limit:
            self._conversation.say(_LAST_CALL)

    def _stop_at(self, limit: str) -> None:
        if not self._limit:
            self._limit = limit
            self._conversation.say(_LAST_CALL)

    def _send(self) -> Call:
        conversation, send = self._conversation, self._gateway.send
        # No money is kept for a slice's answer, since its evidence serves without one.
        if not self._limit and not self._is_delegated:
            try:
                turn = self._pace.turn(conversation)
                return send(
                    "supervisor", turn.request, after=conversation.last, spare=turn.spare, keep=_uses_tools
                )
            except BudgetError as error:
                self._stop_at(str(error))
        purpose, turn = "slice" if self._is_delegated else "answer", self._pace.last_turn(conversation)
        return send(purpose, turn.request, after=conversation.last, keep=_uses_tools)

    def _take_turn(self) -> None:
        call = self._send()
        if call.stop_reason == "model_context_window_exceeded":
            raise TooLongError(call.ending)
        is_whole = call.stop_reason in ("tool_use", "end_turn") and call.turn
        if is_whole:
            self._conversation.add_reply(call)
        if not is_whole or not call.tool_uses:
            self._note_bad_reply(call)
            return
        kept = self._gateway.budget.keeping(self._pace.kept_for_answer(call))
        with nullcontext() if self._is_delegated else kept:
            for position, use in enumerate(call.tool_uses):
                self._conversation.add_result(use, *self._result(use, position))

    def _result(self, use: dict[str, Any], position: int) -> tuple[str, bool]:
        """Return what to tell the model, and whether it is an error. A cap or a fault ends this step only."""
        try:
            return self._use(use, position), False
        except (BudgetError, ModelError) as error:
            self._toolbox.remarks.append(f"The step {use['name']} was cut short: {str(error).rstrip('.')}.")
            return as_text(str(error)), True
        except (QueryError, UsageError) as error:
            return as_text(str(error)), True

    def _note_bad_reply(self, call: Call) -> None:
        self._bad_replies += 1
        if self._bad_replies > _MOST_BAD_REPLIES:
            raise ModelError(f"the supervisor called no tool, as {call.ending}")
        if call.stop_reason == "max_tokens":
            self._pace.ran_out_of_room()
        self._conversation.say(_NUDGES.get(call.stop_reason or "", _NUDGES["end_turn"]))

    def _use(self, use: dict[str, Any], position: int) -> str:
        names = self._toolbox.names
        if use["name"] not in names:
            raise UsageError(f"There is no such tool. The tools are {', '.join(names)}.")
        try:
            arguments = all_tools()[use["name"]].model_validate(use["input"])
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
        """Accept an answer, or raise the faults and gaps for which the model is sent back."""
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
        return gaps


def _uses_tools(call: Call) -> bool:
    return call.stop_reason == "tool_use" and bool(call.tool_uses)
