"""What a reader hands on: its rows, each decision that it took and each line that it left out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

REJECTS = pl.Schema({"source": pl.String, "line": pl.Int64, "text": pl.String, "reason": pl.String})


@dataclass(frozen=True)
class Rows:
    """Typed rows in file order. The batches can be read once."""

    schema: pl.Schema
    batches: Iterable[pl.DataFrame]
    is_log: bool = False


@dataclass
class Account:
    """Collects the notes and rejects of one read."""

    notes: list[str] = field(default_factory=list)
    _rejects: list[pl.DataFrame] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def reject(self, lines: pl.DataFrame, reason: str) -> None:
        """List `lines`, a frame of source, line and text, as left out."""
        if lines.height:
            self._rejects.append(lines.select("source", "line", "text", reason=pl.lit(reason)).cast(REJECTS))

    @property
    def rejects(self) -> pl.DataFrame:
        listed = pl.concat([pl.DataFrame(schema=REJECTS), *self._rejects])
        return listed.sort("source", "line", maintain_order=True)
