"""Silences that are far longer than any others."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.series import Gap
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import all_of, lines

_MOST_GAPS = 3


def gaps(series: Series) -> Iterator[Candidate]:
    frame = series.frame if series.measure else series.frame.filter(pl.col("value") > 0)
    at = pl.col("at")
    silences = frame.select(start=at.shift(1), end=at, seconds=at.diff().dt.total_seconds()).drop_nulls()
    if silences.height <= _MOST_GAPS:
        return
    longest = silences.sort("seconds", "end", descending=True)
    usual = max(longest["seconds"][max(_MOST_GAPS, silences.height // 50)], 1)
    least = max(6 * usual, int(silences["seconds"].sum()) / (300 if silences.height >= 20 else 3))
    for start, end, seconds in longest.head(_MOST_GAPS).filter(pl.col("seconds") >= least).iter_rows():
        score, where = round(seconds / usual, 2), series.between(start, end)
        anomaly = Anomaly("gap", series.name, series.group, start, start, end, score=score, where=where)
        # Where rows are readings, a gap is a matter of coverage. Where they are events, none happened.
        record = None if series.measure else anomaly
        yield Candidate(
            0.5, ("gap",), partial(_gap, series, start, end), record=record, effect=("gap", start)
        )


def _gap(series: Series, start: datetime, end: datetime, runner: QueryRunner) -> Gap:
    time, has_value = series.axis.sql, f"{series.measure.sql} IS NOT NULL" if series.measure else "true"
    query = lines(
        f"SELECT max({time}) FILTER ({time} < {literal(end)}) AS last_before,",
        f"  min({time}) FILTER ({time} >= {literal(end)}) AS first_after,",
        "  first_after - last_before AS length",
        f"FROM {runner.relation} WHERE {all_of(series.where, has_value)}",
    )
    evidence = runner.cite("The times on each side of a gap", query, series.between(start, end))
    return Gap(evidence, series.label, series.points, start=start, end=end, **first_row(evidence))
