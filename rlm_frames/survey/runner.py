"""Run the survey's queries, and record those that a fact rests on."""

from typing import Any

import polars as pl

from rlm_frames.engine.sql import NUMBERED, TABLE
from rlm_frames.evidence.ledger import Evidence, Ledger
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.logs.log_table import EVENT_ID
from rlm_frames.survey.sample import sample_condition

_EVENTS = f"(FROM {NUMBERED} QUALIFY {EVENT_ID} IS DISTINCT FROM lag({EVENT_ID}) OVER ())"
_MOST_FOR_QUANTILES, _SAMPLE_FOR_QUANTILES = 1_000_000, 200_000


class QueryRunner:
    """Queries over all the rows of one table.

    `relation` is what they select from: the numbered rows, or the first row of each event in a log whose
    events span rows. `noun` is the word for one row of it. `quantile_rows` follows a WHERE clause to
    sample a large table, and `quantile_note` says so in a title.
    """

    def __init__(self, dataset: Dataset, ledger: Ledger) -> None:
        self.database, self.ledger = dataset.database, ledger
        self.has_events = dataset.kind == "log" and EVENT_ID in dataset.schema
        self.relation = _EVENTS if self.has_events else NUMBERED
        self.noun = "event" if dataset.kind == "log" else "row"
        self.quantile_rows = self.quantile_note = ""
        # Quantiles by group need all their values in memory.
        if dataset.height > _MOST_FOR_QUANTILES:
            self.quantile_rows = f" AND {sample_condition(dataset.height, _SAMPLE_FOR_QUANTILES)}"
            self.quantile_note = f", in a random {_SAMPLE_FOR_QUANTILES:,} rows or so"

    def query(self, sql: str) -> pl.DataFrame:
        # The last digits of a float sum depend on the number of threads.
        return self.database.query(sql).with_columns(pl.col(pl.Float64).round_sig_figs(12))

    def cite(self, title: str, sql: str, where: str | None = None) -> Evidence:
        """Run a query and record it as evidence. `where` selects the rows that it is about."""
        return self.record(title, sql, self.query(sql), where)

    def record(self, title: str, sql: str, frame: pl.DataFrame, where: str | None = None) -> Evidence:
        """Record a query whose result is at hand, to save running it. `sql` must return `frame`."""
        rows_query = where and f"FROM {TABLE} WHERE {where}"
        return self.ledger.add_once("s", title, sql, frame, rows_query=rows_query)


def first_row(evidence: Evidence, *columns: str, **renamed: str) -> dict[str, Any]:
    """Return the first row as the fields of a fact: every cell, or those that are named."""
    row = evidence.frame.row(0, named=True)
    wanted = {column: column for column in columns} | renamed
    return {field: row[column] for field, column in wanted.items()} if wanted else row
