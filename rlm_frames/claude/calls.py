"""The record of requests and replies."""

import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl
lazy from pydantic import BaseModel, ValidationError

from rlm_frames.claude.prices import Tokens

# The closing fence ends its line, which no fence inside a JSON string can do.
_FENCE = re.compile(r"```[A-Za-z]*+\s*+(.*?)```[ \t\r]*$", re.DOTALL | re.MULTILINE)
_THINKING = ("thinking", "redacted_thinking")
_TOKENS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_write": "cache_write_tokens",
    "cache_read": "cache_read_tokens",
}


@dataclass(frozen=True)
class Call:
    """One attempt. `request` and `reply` are as they went over the wire."""

    purpose: str
    model: str
    started: datetime
    seconds: float
    prompt_hash: str
    request: dict[str, Any]
    reply: dict[str, Any] | None
    error: str | None
    tokens: Tokens
    dollars: float | None
    is_cached: bool = False
    """The reply came from the cache, and nothing was sent."""

    @property
    def blocks(self) -> list[dict[str, Any]]:
        return list((self.reply or {}).get("content") or [])

    @property
    def stop_reason(self) -> str | None:
        return (self.reply or {}).get("stop_reason")

    @property
    def ending(self) -> str:
        """Why the reply is not a whole one."""
        said = self.error or f"the reply ended with {self.stop_reason}"
        if self.stop_reason != "refusal":
            return said
        details = (self.reply or {}).get("stop_details")
        category = details.get("category") if isinstance(details, dict) else None
        return f"{said}{f' ({category})' if category else ''}; a model other than {self.model} may accept it"

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")

    @property
    def json_text(self) -> str:
        """The text, or the inside of its one code fence."""
        fenced = [] if (text := self.text.strip()).startswith("{") else _FENCE.findall(text)
        return fenced[0] if len(fenced) == 1 else text

    def parsed[Shape: BaseModel](self, shape: type[Shape]) -> Shape | None:
        """Return the reply's JSON, or None if the reply is not whole or has another shape."""
        try:
            return shape.model_validate_json(self.json_text) if self.stop_reason == "end_turn" else None
        except ValidationError:
            return None

    @property
    def has_thinking(self) -> bool:
        return any(block["type"] in _THINKING for block in self.blocks)

    @property
    def tool_uses(self) -> list[dict[str, Any]]:
        return [block for block in self.blocks if block["type"] == "tool_use"]

    @property
    def turn(self) -> dict[str, Any] | None:
        """The reply as it can be sent back. The API refuses blank text, and a turn that ends in thinking."""
        blocks = [block for block in self.blocks if block["type"] != "text" or block["text"].strip()]
        while blocks and blocks[-1]["type"] in _THINKING:
            blocks.pop()
        return {"role": "assistant", "content": blocks} if blocks else None


class Meter:
    """Running totals by model. `calls` counts replies, and `dollars` is null where the price is not known."""

    def __init__(self, calls: Iterable[Call] = ()) -> None:
        self._totals: dict[str, list[Any]] = {}
        self._lock = threading.Lock()
        for call in calls:
            self.add(call)

    def add(self, call: Call) -> None:
        if call.is_cached:
            return
        tokens = (getattr(call.tokens, name) for name in _TOKENS)
        amounts = [call.reply is not None, call.reply is None, *tokens, call.dollars, call.seconds]
        with self._lock:
            totals = zip(self._totals.get(call.model, [0] * len(amounts)), amounts, strict=True)
            self._totals[call.model] = [None if None in pair else sum(pair) for pair in totals]

    @property
    def frame(self) -> pl.DataFrame:
        schema: dict[str, Any] = {"model": pl.String} | dict.fromkeys(
            ["calls", "failed", *_TOKENS.values()], pl.Int64
        )
        rows = [(model, *totals) for model, totals in self._totals.copy().items()]
        return pl.DataFrame(
            rows, schema=schema | {"dollars": pl.Float64, "seconds": pl.Float64}, orient="row"
        )


PROCESS_METER = Meter()


def usage() -> pl.DataFrame:
    """Return the calls, tokens, dollars and seconds of this process so far, by model.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> rlm.usage()["dollars"].sum() >= 0
    True
    """
    return PROCESS_METER.frame
