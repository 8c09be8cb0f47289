"""Choose each turn's effort and room together, so that thinking fits and an answer can still be paid for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rlm_frames.base.errors import BudgetError
from rlm_frames.claude.calls import Call
from rlm_frames.claude.density import bytes_per_token
from rlm_frames.claude.models import ROOM_FOR_MEDIUM_EFFORT
from rlm_frames.claude.prices import Tokens
from rlm_frames.supervisor.conversation import Conversation

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway

# Rooms, in tokens of thinking and reply.
_LEAST_FOR_AN_ANSWER, _LEAST_FOR_A_TURN, _KEPT_FOR_AN_ANSWER = 1_500, 4_000, 6_000
_MODEST, _AMPLE, _MOST, _STEP = 8_000, 16_000, 32_000, 500
# Medium effort is for a budget that would pay for this many replies of ample length.
_AMPLE_REPLIES = 5
# The last results are cut to this many characters where the answer cannot otherwise be paid for.
_SHORT_RESULTS = 2_000


@dataclass(frozen=True)
class Turn:
    """`spare` is the dollars that an answer after this turn would need."""

    request: dict[str, Any]
    spare: float = 0.0


class Pace:
    """Effort only ever goes down, since each change of it loses the prompt cache."""

    def __init__(self, gateway: Gateway, is_slice: bool) -> None:
        self._gateway, self._model = gateway, gateway.settings.supervisor
        # Slices run side by side, and each holds its worst case.
        is_ample = not is_slice and self._dollars(output=_AMPLE) * _AMPLE_REPLIES <= gateway.budget.dollars
        self._most, self._effort = (_AMPLE, "medium") if is_ample else (_MODEST, "low")

    def ran_out_of_room(self) -> None:
        self._most, self._effort = min(2 * self._most, _MOST), "low"

    def turn(self, conversation: Conversation) -> Turn:
        """Return the roomiest turn that leaves enough for an answer, even if its reply fills the room."""
        gateway, last = self._gateway, conversation.last
        request = conversation.request(self._most, self._effort)
        most = gateway.prompt_tokens(request, last)
        likely = gateway.prompt_tokens(request, last, bytes_per_token(gateway.client, self._model))
        known = Tokens.of(last.reply["usage"]) if last and last.reply else Tokens()
        for room in range(self._most, _LEAST_FOR_A_TURN - 1, -_STEP):
            keeps_cache = self._effort_for(room) == self._effort
            read = (known.cache_read + known.cache_write) * keeps_cache
            cost = self._dollars(cache_read=read, cache_write=likely - read, output=room)
            spare = self._answer_after(likely + room, _LEAST_FOR_AN_ANSWER)
            worst = self._dollars(cache_write=most, output=room)
            if not (shortage := gateway.budget.shortage(max(worst, cost + spare), 2)):
                return Turn(self._request(conversation, room), spare)
        raise BudgetError(shortage)

    def last_turn(self, conversation: Conversation) -> Turn:
        """Return the roomiest turn that what is left pays for."""
        if (room := self._affordable(conversation)) < _LEAST_FOR_A_TURN:
            conversation.cut_results(_SHORT_RESULTS)
            room = self._affordable(conversation)
        return Turn(self._request(conversation, room))

    def kept_for_answer(self, call: Call) -> float:
        """Return the dollars that the tools of this reply must leave."""
        return self._answer_after(self._gateway.prompt_tokens(call.request, call), _KEPT_FOR_AN_ANSWER)

    def _answer_after(self, tokens: int, room: int) -> float:
        return self._dollars(cache_write=tokens + 2 * _SHORT_RESULTS, output=room)

    def _affordable(self, conversation: Conversation) -> int:
        most = self._gateway.prompt_tokens(conversation.request(self._most, self._effort), conversation.last)
        rooms = range(self._most, _LEAST_FOR_AN_ANSWER, -_STEP)
        has_room = self._gateway.budget.has_room
        return next(
            (room for room in rooms if has_room(self._dollars(cache_write=most, output=room), 1)),
            _LEAST_FOR_AN_ANSWER,
        )

    def _effort_for(self, room: int) -> str:
        return self._effort if room >= ROOM_FOR_MEDIUM_EFFORT else "low"

    def _request(self, conversation: Conversation, room: int) -> dict[str, Any]:
        self._effort = self._effort_for(room)
        return conversation.request(room, self._effort)

    def _dollars(self, **tokens: int) -> float:
        return self._gateway.most_dollars(self._model, Tokens(**tokens))
