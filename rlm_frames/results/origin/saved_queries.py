"""Run a result's saved queries on the data that was given again, to see which still hold."""

import re
import time
from collections.abc import Collection, Iterable

import polars as pl

from rlm_frames.base.errors import QueryError
from rlm_frames.base.settings import current_settings
from rlm_frames.engine import sql
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import ROW
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.results.origin.comparing import holds_rows
from rlm_frames.results.run import Run

_MOST_ROWS = 10_000
_VARIES = re.compile(
    rf"(?i)(?<!ORDER BY {ROW} )\b(?:limit|sample|tablesample|distinct on|current_\w+)\b"
    r"|\b(?:random|\w*uuid\w*|now|today|age|hash|any_value|arbitrary|first|last|mode|arg_?m\w+|m\w+_by|approx\w*"
    r"|reservoir\w*|list|array_agg|string_agg|group_concat|row_number|lag|lead|ntile)\s*\("
)


def mentions(query: str, names: Iterable[str]) -> bool:
    return any(sql.mentions(query, name) for name in names)


def is_repeatable(evidence: Evidence) -> bool:
    """Say whether the query's result depends only on the values, and not on chance, ties or types."""
    return not _VARIES.search(evidence.query)


def check_queries(run: Run, database: Database, ignored: Collection[str] = ()) -> dict[str, bool]:
    """Say for each piece of evidence that can be compared whether its query still gives its rows.

    The `ignored` columns of a result are not compared. All queries share the time limit of one.
    """
    for labels in run.labels:
        database = labels.added_to(database) if labels.source in database.tables else database
    deadline, holds = time.monotonic() + current_settings().query_timeout, {}
    for name, evidence in run.evidence.items():
        if evidence.method or evidence.is_cut or (left := deadline - time.monotonic()) <= 0:
            continue
        try:
            found = database.select(evidence.query, timeout=left, limit=_MOST_ROWS)
            verdict = holds_rows(found.frame, evidence.frame.drop(ignored, strict=False))
        except QueryError, pl.exceptions.PolarsError, OverflowError, ValueError:
            continue
        if verdict is not None and not found.is_cut:
            holds[name] = verdict
    return holds
