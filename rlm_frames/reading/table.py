"""One table of a Dataset: what it is, how it was read, and which of its rows are kept."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from rlm_frames.base.formatting import counted
from rlm_frames.engine.sql import TABLE
from rlm_frames.reading.doubts import Doubt
from rlm_frames.reading.snapshots import Snapshot

Kind = Literal["table", "timeseries", "log", "text"]
REJECTS = pl.Schema({"source": pl.String, "line": pl.Int64, "text": pl.String, "reason": pl.String})


@dataclass(frozen=True, eq=False)
class Table:
    """The description of one table. Its rows are in the Dataset's database, under `name`."""

    name: str
    """Its name in SQL: the key in the user's dict, or `data`."""
    source: str
    """What a reader calls it, such as the name of its file."""
    kind: Kind
    schema: pl.Schema
    height: int
    """The number of rows that its filters keep."""
    source_column: str | None = None
    """The column that was added to tell several files apart."""
    notes: tuple[str, ...] = ()
    rejects: pl.DataFrame = field(default_factory=REJECTS.to_frame)
    filters: tuple[Mapping[str, Any], ...] = ()
    passed: tuple[str, ...] = ()
    """For each filter, the packed numbers of the rows that it left."""
    condition: str | None = None
    """All its filters as one SQL condition on the unfiltered table."""
    criteria: tuple[str, ...] = ()
    """Each filter in words."""
    filtered_out: int = 0
    """The number of rows that its filters leave out."""
    snapshots: tuple[Snapshot, ...] = ()
    """Its files as they were when read. Empty for a frame, and where a file changed during the reading."""
    doubts: tuple[Doubt, ...] = ()
    """The losses and guesses among its notes that could change an answer."""

    @property
    def row_noun(self) -> str:
        return {"log": "record", "text": "line"}.get(self.kind, "row")

    @property
    def filter_note(self) -> str | None:
        """The sentence that says how many rows the filters keep, if there are filters."""
        if not self.criteria:
            return None
        subject = "Rows" if self.name == TABLE else f"Rows of {self.name}"
        whole = counted(self.height + self.filtered_out, self.row_noun)
        verb = "remains" if self.height == 1 else "remain"
        return f"{subject} were filtered, and {self.height:,} of {whole} {verb}: {'; '.join(self.criteria)}."
