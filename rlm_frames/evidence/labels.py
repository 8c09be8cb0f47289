"""What a model said of rows, as a table of the run's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import ROW, distinct_names, quote
from rlm_frames.evidence.ledger import Basis, Provenance


@dataclass(frozen=True)
class Labels:
    """The result of labelling or extraction.

    `rows` has the number of each row that was chosen from `source`, and its label or fields.
    """

    table: str
    source: str
    chosen: str
    """The conditions that chose the rows. Empty where they are all that have text."""
    rows: pl.DataFrame
    read: pl.Series
    """The numbers of the rows whose text a model answered for."""
    provenance: Provenance
    counts: pl.DataFrame | None = None
    """`value, count, share, basis, low, high` over all chosen rows."""
    estimates: pl.DataFrame | None = None
    """The counts by group, where `rows` is only a sample. They are then the table."""
    failed: int = 0
    remark: str = ""
    """What a reader must know about them before the answer."""
    answers: pl.DataFrame | None = None
    """For each text that was read, its hash as `key` and its `answer` as JSON. A rerun reuses them."""

    @property
    def basis(self) -> Basis:
        return "labelled" if self.estimates is None else "estimated"

    @property
    def has_several(self) -> bool:
        """Whether each row has a list of labels."""
        return self.rows.dtypes[1] == pl.List

    def counts_query(self, groups: Sequence[str], names: Sequence[str]) -> str:
        """Write the query for each label's `count` and `share` within `groups`, which SQL calls `names`.

        A row counts once under each of its labels, and under null if it has no answer. A share is of rows.
        """
        label, keys = quote(self.rows.columns[1]), ", ".join(map(quote, names))
        # Each on a line of its own, in case it ends in a comment.
        cells, window = "".join(f"{group}\n, " for group in groups), f"PARTITION BY {keys}"
        counted = (
            f"SELECT *, count / sum(count) OVER ({window}) AS share\n"
            f"FROM (SELECT {cells}{label}, count(*) AS count FROM {quote(self.table)} GROUP BY ALL)"
        )
        if self.has_several:
            counted = (
                "SELECT * EXCLUDE (_rows), count(*) AS count, count(*) / any_value(_rows) AS share\n"
                f"FROM (SELECT * REPLACE (unnest(coalesce({label}, [NULL])) AS {label}),"
                f" count(*) OVER ({window}) AS _rows\n"
                f"FROM (SELECT {cells}{label} FROM {quote(self.table)}))\nGROUP BY ALL"
            )
        return f"{counted}\nORDER BY {keys}, count DESC, {label}"

    def added_to(self, database: Database) -> Database:
        if self.estimates is None:
            return database.with_table(self.table, self.rows, beside=self.source)
        return database.with_table(self.table, self.estimates)


def with_labels(rows: pl.DataFrame, numbers: pl.DataFrame, labels: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Add each column of labels to `rows`, whose row numbers are `numbers`.

    Slices that used the same name for different rows share a column.
    """
    added = list[pl.Series]()
    for frame in labels:
        for column in numbers.join(frame, on=ROW, how="left", maintain_order="left").drop(ROW):
            for position, other in enumerate(added):
                if (other.name, other.dtype) == (column.name, column.dtype) and (
                    other.is_null() | column.is_null()
                ).all():
                    added[position] = other.fill_null(column)
                    break
            else:
                added.append(column)
    names = distinct_names((column.name for column in added), rows.columns)
    return rows.with_columns(column.alias(name) for column, name in zip(added, names, strict=True))
