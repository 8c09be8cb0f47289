"""A reply put together from the events of its stream."""

import json
from typing import Any

Message = dict[str, Any]
_APPENDED = ("text", "thinking", "signature", "partial_json")


class Transcript:
    """It keeps plain dicts, which are several times cheaper to build than the SDK's classes."""

    def __init__(self) -> None:
        self.message: Message = {}
        self.is_whole = False
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}

    @property
    def has_content(self) -> bool:
        return bool(self._blocks)

    def add(self, event: dict[str, Any]) -> None:
        """Events of a type that is not known are passed over, as the API asks."""
        match event.get("type"):
            case "message_start":
                # The count of output here is only a start, and must not pass for the whole.
                usage = (event["message"].get("usage") or {}) | {"output_tokens": None}
                self.message = event["message"] | {"usage": usage}
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta":
                for field in event["delta"].keys() & _APPENDED:
                    self._pieces.setdefault((event["index"], field), []).append(event["delta"][field])
            case "message_delta":
                counts = {name: n for name, n in (event.get("usage") or {}).items() if n is not None}
                self.message |= event["delta"] | {"usage": (self.message.get("usage") or {}) | counts}
            case "message_stop":
                self._finish()

    def _finish(self) -> None:
        for (index, field), pieces in self._pieces.items():
            block, whole = self._blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = (block.get(field) or "") + whole
            elif whole.strip():
                block["input"] = _arguments(whole)
        for block in self._blocks.values():
            if block["type"] == "tool_use":
                block.setdefault("input", {})
        self.message["content"] = [self._blocks[index] for index in sorted(self._blocks)]
        self.is_whole = True


def _arguments(written: str) -> dict[str, Any]:
    """Keep arguments that are not a JSON object in a form that fails validation and can be sent back."""
    try:
        arguments = json.loads(written)
    except ValueError, RecursionError:
        arguments = None
    return arguments if isinstance(arguments, dict) else {"not_a_json_object": written[:200]}


def as_reply(message: Any) -> Message:
    """Check what the product relies on, and raise ValueError for anything else."""
    needs = {"text": ("text",), "tool_use": ("id", "name")}
    if not isinstance(message, dict) or "stop_reason" not in message:
        raise ValueError
    content, usage = message.get("content") or [], message.get("usage") or {}
    if not isinstance(content, list) or not isinstance(usage, dict):
        raise ValueError
    for block in content:
        fields = ("type", *needs.get(str(block.get("type")), ())) if isinstance(block, dict) else ()
        if not fields or not all(isinstance(block.get(field), str) for field in fields):
            raise ValueError
    return message | {"content": content, "usage": usage}
