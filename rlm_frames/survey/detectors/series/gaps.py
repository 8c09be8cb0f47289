"""Silences that are far longer than any others."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import polars as pl

from rlm_frames.base.formatting import duration, span
from rlm_frames.engine.sql import literal
from rlm_frames.evidence.ledger import Finding
from rlm_frames.survey.candidates import Anomaly, Candidate
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.study import Study, told

_MOST_GAPS = 3


def gaps(study: Study, series: Series) -> Iterator[Candidate]:
    assert study.roles.time
    frame = series.frame if series.measure else series.frame.filter(pl.col("value") > 0)
    at = pl.col("at")
    silences = frame.select(start=at.shift(1), end=at, seconds=at.diff().dt.total_seconds()).drop_nulls()
    if silences.height <= _MOST_GAPS:
        return
    longest = silences.sort("seconds", "end", descending=True)
    usual = max(longest["seconds"][max(_MOST_GAPS, silences.height // 50)], 1)
    least = max(6 * usual, int(silences["seconds"].sum()) / (300 if silences.height >= 20 else 3))
    subject = f"no {study.noun}s" + (f" for {series.group}" if series.group else "")
    for start, end, seconds in longest.head(_MOST_GAPS).filter(pl.col("seconds") >= least).iter_rows():
        gap = Anomaly(
            *("gap", series.name, series.group, start, start, end),
            score=round(seconds / usual, 2),
            explanation=f"There are {subject} for about {duration(seconds)}, {span(start, end)}.",
            where=series.between(study.roles.time, start, end),
        )
        # Where rows are readings, a gap is a matter of coverage. Where they are events, none happened.
        record = None if series.measure else gap
        yield Candidate(
            0.5, ("gap",), partial(_gap_finding, study, series, gap, subject), None, record, ("gap", start)
        )


def _gap_finding(study: Study, series: Series, gap: Anomaly, subject: str) -> Finding:
    assert study.roles.time and gap.start and gap.end
    time = study.roles.time.sql
    query = (
        f"SELECT max({time}) FILTER ({time} < {literal(gap.end)}) AS last_before,\n  min({time}) FILTER"
        f" ({time} >= {literal(gap.end)}) AS first_after, first_after - last_before AS length\nFROM"
        f" {study.source} WHERE {series.where}"
        + (f" AND {series.measure.sql} IS NOT NULL" if series.measure else "")
    )
    evidence = study.cite("The times on each side of a gap", query, gap.where)
    subject = f"no values of {series.title}" if series.measure else subject
    statement = told(
        evidence,
        "There are {subject} for {length}, between {last_before} and {first_after}.",
        subject=subject,
    )
    return Finding(
        "coverage", statement, series.chart(f"A gap, {span(gap.start, gap.end)}", ((gap.start, gap.end),))
    )
