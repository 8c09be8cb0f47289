"""The messages of one supervisor, and the request that they make."""

from collections.abc import Sequence
from typing import Any

from rlm_frames.base.formatting import clipped
from rlm_frames.claude.calls import Call
from rlm_frames.claude.models import CACHE_MARK, effort
from rlm_frames.supervisor.tools import definition

# The API takes four marks, and the system prompt has one. The clouds take none at the top of a request.
_MARKED_TURNS = 3


class Conversation:
    """History is only ever added to, since the API ties each thinking block to all that came before it."""

    def __init__(self, model: str, system: str, tools: Sequence[str], opening: str) -> None:
        self.model, self._system, self._tools = model, system, tools
        self.last: Call | None = None
        """The last call whose reply is in the history."""
        self._history: list[dict[str, Any]] = []
        self._unsent = [_text(opening)]

    def request(self, room: int, level: str) -> dict[str, Any]:
        messages = [*self._history, {"role": "user", "content": list(self._unsent)}]
        for position in [i for i, message in enumerate(messages) if message["role"] == "user"][
            -_MARKED_TURNS:
        ]:
            *earlier, last = messages[position]["content"]
            messages[position] = {"role": "user", "content": [*earlier, last | CACHE_MARK]}
        config = effort(self.model, level)
        return {
            "model": self.model,
            "max_tokens": room,
            # Marked apart, so that other questions and slices read the tools and this from the prompt cache.
            "system": [_text(self._system) | CACHE_MARK],
            "tools": list(map(definition, self._tools)),
            "messages": messages,
            **({"output_config": config} if config else {}),
        }

    def add_reply(self, call: Call) -> None:
        """Take in a reply that can be sent back, with any turns that the server paused before it."""
        assert call.turn
        paused = call.request["messages"][len(self._history) + 1 :]
        self._history += [{"role": "user", "content": self._unsent}, *paused, call.turn]
        self._unsent, self.last = [], call

    def add_result(self, use: dict[str, Any], content: str, is_error: bool) -> None:
        self._unsent.append(
            {"type": "tool_result", "tool_use_id": use["id"], "content": content, "is_error": is_error}
        )

    def say(self, text: str) -> None:
        self._unsent.append(_text(text))

    def cut_results(self, most_chars: int) -> None:
        """Keep only the start of the results that have not been sent yet."""
        room = most_chars // len(self._unsent)
        self._unsent = [
            block | {"content": clipped(block["content"], room)} if "content" in block else block
            for block in self._unsent
        ]


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
