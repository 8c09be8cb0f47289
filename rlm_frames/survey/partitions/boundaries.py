"""The rows at which partitions start, where that takes a look at the rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rlm_frames.base.errors import QueryError, UsageError, first_line
from rlm_frames.engine.sql import NUMBERED, ROW, literal, quote
from rlm_frames.reading.dataset import Dataset
from rlm_frames.survey.sql import lines

MOST_CUTS, USUAL_PARTITIONS, SHORTEST_RUN = 5_000, 8, 100
# What an analyst can read whole, and what each line takes beside its text.
_READABLE_CHARS, _AROUND_A_LINE = 22_000, 40


def text_of(dataset: Dataset) -> str:
    own = {"log": "message", "text": "text"}.get(dataset.kind)
    return f"coalesce({own}, '')" if own else f"concat_ws(' ', {', '.join(map(quote, dataset.schema))})"


def _starts_file(dataset: Dataset) -> str:
    in_files = dataset.kind in ("log", "text")
    return "source IS DISTINCT FROM lag(source) OVER ()" if in_files else f"lag({ROW}) OVER () IS NULL"


def at_pattern(dataset: Dataset, pattern: str) -> list[int]:
    starts = f"regexp_matches({text_of(dataset)}, {literal(pattern)}) OR {_starts_file(dataset)}"
    try:
        rows = dataset.database.query(
            f"SELECT {ROW} FROM {NUMBERED} QUALIFY {starts} ORDER BY 1 LIMIT {MOST_CUTS + 1}"
        )
    except QueryError as error:
        raise UsageError(f"{pattern!r} is not a pattern that DuckDB accepts: {first_line(error)}") from error
    return _within_limit(rows[ROW].to_list())


def at_size(dataset: Dataset, chars: int) -> list[int]:
    rows = dataset.database.query(
        f"SELECT {ROW}, length({text_of(dataset)}) + 1 AS size FROM {NUMBERED} ORDER BY 1"
    )
    return _within_limit(_packed(rows, chars, []))


def at_headings(dataset: Dataset) -> list[int]:
    """Fill what an analyst can read with whole files, else whole sections, else whole paragraphs."""
    query = lines(
        f"SELECT {ROW}, length(text) + {_AROUND_A_LINE} AS size, {_starts_file(dataset)} AS file,",
        "  section IS DISTINCT FROM lag(section) OVER () AS heading, trim(text) = '' AS gap",
        f"FROM {NUMBERED} ORDER BY 1",
    )
    rows = dataset.database.query(query)
    breaks = [rows[name].arg_true().to_numpy() for name in ("file", "heading", "gap")]
    return _packed(rows, max(_READABLE_CHARS, 3 * int(rows["size"].sum()) // MOST_CUTS), breaks)


def at_even_counts(dataset: Dataset, where: str) -> list[int]:
    """Cut the rows that meet a condition into runs of one length."""
    query = lines(
        f"SELECT {ROW} FROM (",
        f"  SELECT {ROW}, row_number() OVER (ORDER BY {ROW}) - 1 AS i, count(*) OVER () AS n",
        f"  FROM {NUMBERED} WHERE {where}",
        f") WHERE i % greatest(ceil(n / {USUAL_PARTITIONS}), {SHORTEST_RUN}) = 0 ORDER BY 1",
    )
    return dataset.database.query(query)[ROW].to_list()


def _packed(rows: pl.DataFrame, most: int, breaks: Sequence[np.ndarray]) -> list[int]:
    """End each run at the best kind of break in its second half."""
    before = np.concatenate([[0], rows["size"].cum_sum().to_numpy()])
    starts = [0]
    while len(starts) <= MOST_CUTS:
        start = starts[-1]
        end = max(int(np.searchsorted(before, before[start] + most, "right")) - 1, start + 1)
        if end >= rows.height:
            break
        last = (int(kind[i - 1]) for kind in breaks if (i := np.searchsorted(kind, end, "right")))
        starts.append(next((at for at in last if before[at] - before[start] >= most / 2), end))
    return rows[ROW].gather(starts).to_list()


def _within_limit(starts: list[int]) -> list[int]:
    if len(starts) > MOST_CUTS:
        raise UsageError(f"That makes more than {MOST_CUTS:,} partitions. Choose larger ones.")
    return starts


def key_of_cuts(starts: Sequence[int]) -> str:
    """Write a binary search for the last start at or before a row."""
    if len(starts) == 1:
        return f"{starts[0]}::BIGINT"
    middle = len(starts) // 2
    low, high = key_of_cuts(starts[:middle]), key_of_cuts(starts[middle:])
    return f"CASE WHEN {ROW} < {starts[middle]} THEN {low} ELSE {high} END"
