"""What a request may ask of each model."""

from __future__ import annotations

import re
from typing import Any


def thinks(model: str) -> bool:
    return bool(re.search(r"claude-[a-z]+-[5-9]", model))


def can_skip_thinking(model: str) -> bool:
    return "haiku-5" in model


def json_output(model: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Return the `output_config` for a quick reply in this schema."""
    # Earlier models refuse `effort`.
    effort = {"effort": "low"} if thinks(model) else {}
    return {"format": {"type": "json_schema", "schema": schema}, **effort}


def quick_text(model: str) -> dict[str, Any]:
    """Return the part of a request that asks for a short reply in words."""
    if can_skip_thinking(model):
        return {"model": model, "max_tokens": 2_000, "thinking": {"type": "disabled"}}
    return {"model": model, "max_tokens": 6_000 if thinks(model) else 2_000}
