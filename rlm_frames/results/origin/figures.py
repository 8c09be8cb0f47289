"""Compare the counts and summaries that a result holds with those of the data that was given again."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

import polars as pl

from rlm_frames.engine.sql import NUMBERED, ROW, TABLE, quote
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.logs.log_table import EVENT_ID
from rlm_frames.results.origin.comparing import canonical, is_close

Verdict = Literal["same", "reread", "edited"]
"""`reread` is a difference that another reader would explain: a type, or which cells count as missing."""
_TYPED_TEXT = re.compile(r"true|false|[-+\d:. ]+")
_Counts = Counter[str | None]


def value_counts(dataset: Dataset, column: str, by_event: bool = False) -> _Counts:
    starts = f"QUALIFY {EVENT_ID} IS DISTINCT FROM lag({EVENT_ID}) OVER (ORDER BY {ROW})" * by_event
    query = f"SELECT {quote(column)}::VARCHAR, count(*) FROM (FROM {NUMBERED} {starts}) GROUP BY 1"
    return Counter(dict(dataset.database.query(query).iter_rows()))


def compare_counts(saved: pl.DataFrame, dataset: Dataset, rows: int) -> Verdict:
    """`saved` has one column's frequencies, from a table that had this many `rows`."""
    column, total = saved["column"][0], round(saved["count"][0] / saved["share"][0])
    old = Counter[str | None](dict(saved.select("value", "count").iter_rows()))
    new = value_counts(dataset, column, total != rows and EVENT_ID in dataset.schema)
    slack = abs(new.total() - total)
    if _moved(old, new, total) <= slack:
        return "same" if slack or all(new[value] == count for value, count in old.items()) else "reread"
    if _moved(_canonical(old), _canonical(new), total) <= slack:
        return "reread"
    # Another type may write every value otherwise, as when 01/02/24 becomes a date.
    was_text = not all(_TYPED_TEXT.fullmatch(value) for value in filter(None, old))
    has_other_type = was_text != (dataset.schema[column] == pl.String)
    return "reread" if has_other_type and not any(new[value] for value in filter(None, old)) else "edited"


def _canonical(counts: _Counts) -> _Counts:
    merged = Counter[str | None]()
    for value, count in counts.items():
        merged[canonical(value)] += count
    return merged


def _moved(old: _Counts, new: _Counts, total: int) -> int:
    """Count the rows that went from one value to another. A reader only adds values, or only drops them."""
    changes = [new[value] - count for value, count in old.items() if value is not None]
    # Where only the commonest values were saved, the rest may include the missing ones.
    rest = total - old.total()
    unlisted = (value for value in new if value not in old and (rest or value is not None))
    changes.append(sum(new[value] for value in unlisted) - rest)
    return min(sum(change for change in changes if change > 0), -sum(c for c in changes if c < 0))


def compare_summary(saved: Mapping[str, Any], dataset: Dataset, is_noted_otherwise: bool) -> Verdict:
    """`saved` is a row of the distributions. `is_noted_otherwise` says that the notes on it have changed."""
    column = saved["column"]
    if not (dataset.schema[column].is_numeric() or dataset.schema[column] == pl.String):
        return "reread"
    found = dataset.database.query(f"""
        SELECT count(v) AS count, min(v) AS min, max(v) AS max, favg(v) AS mean,
            stddev_samp(if(abs(v) < 1e150, v, NULL)) AS std, quantile_cont(v, 0.5) AS median,
            quantile_cont(v, 0.1) AS low, quantile_cont(v, 0.9) AS high
        FROM (SELECT TRY_CAST({quote(column)} AS DOUBLE) AS v FROM {TABLE}) WHERE isfinite(v)
    """).row(0, named=True)
    is_whole_column = not any(saved[n] and is_close(saved[n], found[n]) for n in ("min", "median", "max"))
    if is_whole_column and (is_noted_otherwise or dataset.schema[column] == pl.String):
        return "reread"
    if found["count"] == saved["count"]:
        is_same = all(is_close(saved[name], found[name]) for name in ("min", "max", "mean", "std", "median"))
        return "same" if is_same else "edited"
    # With other values in or out, only a shift of the whole column can be told.
    is_comparable = min(found["count"], saved["count"]) > 0.8 * max(found["count"], saved["count"], 12)
    return "edited" if is_comparable and not found["low"] <= saved["median"] <= found["high"] else "reread"
