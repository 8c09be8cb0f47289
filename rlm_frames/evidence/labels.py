"""What a model said of rows, as a table of the run's own."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import ROW, distinct_names, quote
from rlm_frames.evidence.ledger import Basis, Evidence, Provenance

_UNEVEN = (
    "The labels in {} are samples that were drawn from each group at another rate, so a count or a share of"
    " these rows is wrong. Take those from .frequencies."
)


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
    weight: float | None = None
    """After an estimate, how many rows each of `rows` stands for. Every row had the same chance."""

    @property
    def basis(self) -> Basis:
        return "labelled" if self.estimates is None else "estimated"

    @property
    def has_several(self) -> bool:
        """Whether each row has a list of labels."""
        return self.rows.dtypes[1] == pl.List

    @property
    def is_estimated_by_group(self) -> bool:
        return self.estimates is not None and self.estimates.columns[0] != self.rows.columns[1]

    @property
    def is_uneven_sample(self) -> bool:
        """Whether `rows` pools samples of different rates, as results saved before format 3 do."""
        if self.counts is None or self.weight is not None or not self.is_estimated_by_group:
            return False
        return self.rows.height < int(self.counts.drop_nulls("value")["count"].sum())

    @property
    def description(self) -> dict[str, object]:
        """What a supervisor is told of a table that it did not make."""
        holds: dict[str, object] = {"adds": self.rows.columns[1:]}
        if self.estimates is not None:
            holds = {"has_only_estimated_counts": self.estimates.columns}
        elif self.has_several:
            holds = {"adds_a_list_of_labels": self.rows.columns[1]}
        return {"table": self.table, **holds, "where": self.chosen, "basis": self.basis}

    def total_in(self, ledger: Mapping[str, Evidence]) -> str | None:
        """Find the evidence with an estimate's totals, whose intervals no query on its table can give."""
        own = (one for one in ledger.values() if one.method and self.provenance in one.provenance)
        return next(
            (
                one.id
                for one in own
                if self.is_estimated_by_group and one.frame.columns[0] == self.rows.columns[1]
            ),
            None,
        )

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


def with_labels(rows: pl.DataFrame, numbers: pl.DataFrame, labels: Sequence[Labels]) -> pl.DataFrame:
    """Add each column of labels to `rows`, whose row numbers are `numbers`.

    Slices that used the same name for different rows share a column. A sample never does, since its rows
    stand for more than the others'. It has a column of weights instead.
    """
    added, weights = list[pl.Series](), dict[int, float]()
    for one in labels:
        if one.is_uneven_sample:
            warnings.warn(_UNEVEN.format(one.rows.columns[1]), stacklevel=3)
        weight = one.weight or 1
        for column in numbers.join(one.rows, on=ROW, how="left", maintain_order="left").drop(ROW):
            shared = (i for i, other in enumerate(added) if i not in weights and _can_share(other, column))
            if weight == 1 and (position := next(shared, None)) is not None:
                added[position] = added[position].fill_null(column)
                continue
            weights |= {len(added): weight} if weight > 1 else {}
            added.append(column)
    names = distinct_names((column.name for column in added), rows.columns)
    rows = rows.with_columns(column.alias(name) for column, name in zip(added, names, strict=True))
    weight_names = distinct_names((f"{names[i]}_weight" for i in weights), rows.columns)
    return rows.with_columns(
        pl.when(added[i].is_not_null()).then(weight).alias(name)
        for (i, weight), name in zip(weights.items(), weight_names, strict=True)
    )


def _can_share(one: pl.Series, other: pl.Series) -> bool:
    return (one.name, one.dtype) == (other.name, other.dtype) and (one.is_null() | other.is_null()).all()
