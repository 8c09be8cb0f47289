"""What can make an exact figure mislead: gaps, missing values, repeats and stand-in values."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from rlm_frames.core.charts import Chart
from rlm_frames.core.evidence import Finding
from rlm_frames.core.figures import duration, span
from rlm_frames.core.sql import TABLE, literal, quote
from rlm_frames.survey.candidates import Anomaly, Candidate
from rlm_frames.survey.series import Series
from rlm_frames.survey.study import MOST_COMPARED, Study, told

_MOST_GAPS = 3


def _fact(
    study: Study, weight: float, columns: tuple[str, ...], where: str, words: str, **names: Any
) -> Candidate:
    """Count the rows that meet a condition, once the finding is chosen."""

    def tell() -> Finding:
        query = (
            f"SELECT count(*) FILTER ({where}) AS rows, avg(coalesce({where}, false)::INT) AS share FROM"
            f" {TABLE}"
        )
        return Finding("coverage", told(study.cite(f"Rows where {where}", query, where), words, **names))

    return Candidate(weight, columns, tell)


def coverage(study: Study, distributions: pl.DataFrame) -> Iterator[Candidate]:
    summaries = {row["column"]: row for row in distributions.iter_rows(named=True)}
    for measure in study.roles.measures:
        column, summary = quote(measure.name), summaries[measure.name]
        if measure.sentinel is not None:
            words = (
                "{column} is {value} in {rows} rows ({share:percent}), which seems to stand for a missing"
                " value. The other findings leave it out; the distributions count it."
            )
            yield _fact(
                study,
                0.6,
                measure.columns,
                f"{column} = {measure.sentinel:.0f}",
                words,
                column=measure.name,
                value=measure.sentinel,
            )
        if summary["not_finite"]:
            words = (
                "{column} is NaN or infinite in {rows} rows ({share:percent}), which no mean or quantile"
                " includes."
            )
            yield _fact(study, 0.4, measure.columns, f"NOT isfinite({column})", words, column=measure.name)
        if measure.derived_from:
            start, end = measure.derived_from
            if summary["count"] and summary["min"] < 0:
                words = "{end} is before {start} in {rows} rows ({share:percent})."
                yield _fact(study, 0.5, measure.columns, f"{measure.sql} < 0", words, start=start, end=end)
            if summary["nulls"]:
                words = (
                    "{rows} rows ({share:percent}) have no {end} or no {start}, so the time between them"
                    " leaves out whatever is still open."
                )
                yield _fact(
                    study, 0.4, measure.columns, f"{measure.sql} IS NULL", words, start=start, end=end
                )
    time, extent = study.roles.time, study.extent
    if time and extent and (extent.first < extent.usual_first or extent.last > extent.usual_last):
        where = f"{time.sql} NOT BETWEEN {literal(extent.usual_first)} AND {literal(extent.usual_last)}"
        words = "{column} is far from all other times in {rows} rows, which the findings over time leave out."
        yield _fact(study, 0.5, time.columns, where, words, column=time.name)
    if study.dataset.kind != "log":
        yield from _missing(study)
        yield from _repeats(study)


def _missing(study: Study) -> Iterator[Candidate]:
    ends = {measure.derived_from[1] for measure in study.roles.measures if measure.derived_from}
    gappy = [c for c in study.rows if c.null_count() >= 0.05 * len(c) and c.name not in ends]
    names = [column.name for column in sorted(gappy, key=lambda c: -c.null_count())][:MOST_COMPARED]
    if not names:
        return

    def tell() -> Finding:
        cells = ", ".join(
            f"{{name: {literal(n)}, missing: count(*) - count({quote(n)}), rows: count(*)}}" for n in names
        )
        query = (
            f"SELECT name, missing / rows AS share, missing FROM (SELECT unnest([{cells}], recursive := true)"
            f" FROM {TABLE}) ORDER BY 2 DESC, 1"
        )
        evidence = study.cite("Missing values by column", query)
        shares = ", ".join(f"{{name[{i}]}} ({{share[{i}]:percent}})" for i in range(min(len(names), 4)))
        frame = evidence.frame.select(label="name", value="share")
        chart = (
            Chart("bars", "Missing values", frame, "share of rows", "column", "percent")
            if names[2:]
            else None
        )
        return Finding("coverage", told(evidence, f"Values are most often missing from {shares}."), chart)

    yield Candidate(0.35, (), tell)


def _repeats(study: Study) -> Iterator[Candidate]:
    """Rows may repeat by chance where every column has few values, so look only where one has many."""
    rows = study.rows.drop(study.rows.columns[0])
    plain = pl.DataFrame([column for column in rows if not column.dtype.is_nested()])
    if plain.width < 2 or max(column.n_unique() for column in plain) < rows.height / 2:
        return
    if plain.n_unique() == rows.height and rows.height == study.dataset.height:
        return
    query = f"SELECT count(*) - count(DISTINCT hash(*COLUMNS(*))) AS repeats, count(*) AS rows FROM {TABLE}"
    frame = study.query(query)
    if repeats := frame["repeats"][0]:

        def tell() -> Finding:
            evidence = study.keep("Repeated rows", query, frame)
            return Finding(
                "coverage",
                told(
                    evidence,
                    "{repeats} of {rows} rows repeat an earlier row in every column. All counts include"
                    " them.",
                ),
            )

        yield Candidate(0.35 + min(repeats / study.dataset.height, 0.3), (), tell)


def gaps(study: Study, series: Series) -> Iterator[Candidate]:
    """Find silences far longer than any others."""
    assert study.roles.time
    frame = series.frame if series.measure else series.frame.filter(pl.col("value") > 0)
    silences = frame.select(
        start=pl.col("at").shift(1), end="at", seconds=pl.col("at").diff().dt.total_seconds()
    ).drop_nulls()
    if silences.height < 20:
        return
    longest = silences.sort("seconds", "end", descending=True)
    usual = longest["seconds"][max(_MOST_GAPS, silences.height // 50)]
    for start, end, seconds in longest.head(_MOST_GAPS).iter_rows():
        if seconds >= max(6 * usual, silences["seconds"].sum() / 300, 1):
            where = series.between(study.roles.time, start, end)
            subject = f"no {study.noun}s{f' for {series.group}' if series.group else ''}"
            text = f"There are {subject} for about {duration(seconds)}, {span(start, end)}."
            anomaly = Anomaly(
                "gap",
                series.name,
                series.group,
                start,
                start,
                end,
                None,
                0.0,
                None,
                round(seconds / max(usual, 1), 2),
                text,
                where,
            )
            yield Candidate(
                0.45,
                (),
                partial(_gap_finding, study, series, anomaly, subject),
                record=anomaly if not series.measure else None,
                effect=("gap", start),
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
