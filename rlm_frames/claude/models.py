"""What a request may ask of each model."""

import re
from typing import Any

from rlm_frames.claude.prompting import as_json, tagged

# With less room than this, thinking at medium effort can leave none for the reply.
ROOM_FOR_MEDIUM_EFFORT = 12_000
_ROOM_FOR_LOW_EFFORT = 4_000
# The API caches no prefix under 512 tokens.
_CACHED_CHARS = 2_500
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


def thinks(model: str) -> bool:
    return bool(re.search(r"claude-[a-z]+-[5-9](?![0-9])", model))


def effort(model: str, level: str) -> dict[str, str]:
    """Return the part of `output_config` that sets the effort, which earlier models refuse."""
    return {"effort": level} if thinks(model) else {}


def quick_request(
    model: str,
    system: str,
    content: str,
    reply_tokens: int,
    schema: dict[str, Any] | None = None,
    *,
    may_think: bool = False,
) -> dict[str, Any]:
    """Ask for a reply with little thinking or none. Room for that thinking is added to `reply_tokens`."""
    skips_thinking = "haiku-5" in model and not may_think
    is_worth_caching = len(system) >= _CACHED_CHARS
    config: dict[str, Any] = effort(model, "low")
    if schema:
        # Some servers ignore the format and some refuse it, so the prompt states it too.
        stated = tagged("reply_schema", as_json(schema))
        system = f"Reply with JSON that fits this schema, and nothing else.\n{stated}\n{system}"
        config = config | {"format": {"type": "json_schema", "schema": schema}}
    return {
        "model": model,
        "max_tokens": reply_tokens + (_ROOM_FOR_LOW_EFFORT if thinks(model) and not skips_thinking else 0),
        "system": [{"type": "text", "text": system} | CACHE_MARK] if is_worth_caching else system,
        "messages": [{"role": "user", "content": content}],
        **({"output_config": config} if config else {}),
        **({"thinking": {"type": "disabled"}} if skips_thinking else {}),
    }
