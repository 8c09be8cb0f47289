"""What can make an exact figure mislead: missing values, repeats and stand-in values."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from rlm_frames.base.formatting import figure, listed
from rlm_frames.engine.sql import TABLE, literal, quote
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Finding
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.study import MOST_COMPARED, Study, told

_SCREENED_FOR_REPEATS = 200_000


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


def _odd_values(study: Study, tests: dict[str, str], value: str, remark: str) -> Finding:
    """`tests` has, for each column, the condition that finds the value in it."""
    cells = ",\n  ".join(
        f"{{name: {literal(name)}, rows: count(*) FILTER ({test})}}" for name, test in tests.items()
    )
    query = (
        f"SELECT name, rows, rows / total AS share FROM (SELECT unnest([\n  {cells}\n], recursive := true),"
        f" count(*) AS total FROM {TABLE}) ORDER BY 2 DESC, 1"
    )
    evidence = study.cite(f"Rows that hold {value}", query, " OR ".join(tests.values()))
    others = [f"{{name[{i}]}} ({{share[{i}]:percent}})" for i in range(1, len(tests))]
    words = "{name} is {value} in {rows} rows ({share:percent})" + (
        f", as in {listed(others, 3)}" if others else ""
    )
    return Finding("coverage", told(evidence, f"{words}. {remark}", value=value))


def coverage(study: Study, distributions: pl.DataFrame) -> Iterator[Candidate]:
    summaries = {row["column"]: row for row in distributions.iter_rows(named=True)}
    for value in dict.fromkeys(m.sentinel for m in study.roles.measures if m.sentinel is not None):
        tests = {
            m.name: f"{quote(m.name)} = {value:.0f}" for m in study.roles.measures if m.sentinel == value
        }
        remark = (
            "That seems to stand for a missing value. The other findings leave it out; the distributions"
            " count it."
        )
        yield Candidate(0.7, tuple(tests), partial(_odd_values, study, tests, figure(value), remark))
    if tests := {
        name: f"NOT isfinite({quote(name)})" for name, found in summaries.items() if found["not_finite"]
    }:
        yield Candidate(
            0.4,
            tuple(tests),
            partial(_odd_values, study, tests, "NaN or infinite", "No mean or quantile includes those."),
        )
    for measure in study.roles.measures:
        summary = summaries[measure.name]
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
        where = f"{time.sql} NOT {extent.between_usual}"
        words = "{column} is far from all other times in {rows} rows, which the findings over time leave out."
        yield _fact(study, 0.5, time.columns, where, words, column=time.name)
    if study.dataset.kind != "log":
        yield from _missing(study)
        yield from _repeats(study)


def _missing(study: Study) -> Iterator[Candidate]:
    ends = study.roles.ends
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
            Chart(
                "bars",
                f"{frame['label'][0]} is missing most often",
                frame,
                "share of rows",
                "column",
                "percent",
            )
            if names[2:]
            else None
        )
        return Finding("coverage", told(evidence, f"Values are most often missing from {shares}."), chart)

    yield Candidate(0.35, (), tell)


def _repeats(study: Study) -> Iterator[Candidate]:
    """Rows may repeat by chance where every column has few values, so look only where one has many."""
    rows = study.rows.drop(study.rows.columns[0])
    plain = pl.DataFrame([column for column in rows if not column.dtype.is_nested()])
    telling = max(plain, key=lambda column: column.n_unique(), default=None)
    if telling is None or plain.width < 2 or telling.n_unique() < rows.height / 2:
        return
    query = f"SELECT count(*) - count(DISTINCT hash(*COLUMNS(*))) AS repeats, count(*) AS rows FROM {TABLE}"
    # A sample taken by value holds both rows of a pair, or neither.
    screening = (
        f"{query} WHERE hash({quote(telling.name)}) % {study.dataset.height // _SCREENED_FOR_REPEATS + 1} = 0"
    )
    if not study.query(screening)["repeats"][0]:
        return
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
