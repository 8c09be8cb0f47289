"""The record of requests and replies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from rlm_frames.claude.prices import Tokens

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

    @property
    def blocks(self) -> list[dict[str, Any]]:
        return list((self.reply or {}).get("content") or [])

    @property
    def stop_reason(self) -> str | None:
        return (self.reply or {}).get("stop_reason")

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")


def usage_frame(calls: Sequence[Call]) -> pl.DataFrame:
    """Sum by model. `calls` counts replies, and `dollars` is null where the price is not known."""
    schema = {
        "model": pl.String,
        "calls": pl.Int64,
        "failed": pl.Int64,
        **dict.fromkeys(_TOKENS.values(), pl.Int64),
    }
    rows = [
        (
            c.model,
            int(c.reply is not None),
            int(c.reply is None),
            *(getattr(c.tokens, n) for n in _TOKENS),
            c.dollars,
            c.seconds,
        )
        for c in calls
    ]
    frame = pl.DataFrame(rows, schema={**schema, "dollars": pl.Float64, "seconds": pl.Float64}, orient="row")
    dollars = pl.when(pl.col("dollars").is_not_null().all()).then(pl.col("dollars").sum())
    return frame.group_by("model", maintain_order=True).agg(
        pl.col(list(schema)[1:]).sum(), dollars, pl.col("seconds").sum()
    )
