"""What can make an exact figure mislead: missing values, repeats and stand-in values."""

from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

from rlm_frames.engine.sql import TABLE, literal, quote
from rlm_frames.evidence.facts.quality import (
    AffectedRows,
    MissingValues,
    NegativeDurations,
    OpenRecords,
    RepeatedRows,
    StrayTimes,
    UnusableValues,
)
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.profile import MOST_COMPARED, Profile
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import aggregate_rows, lines
from rlm_frames.wording.captions import unusable_value

_SCREENED_FOR_REPEATS = 200_000


def faulty_values(profile: Profile, distributions: pl.DataFrame) -> Iterator[Candidate]:
    """Find stand-in values, NaN and infinity, durations that are negative or open, and stray times."""
    measures = profile.roles.measures
    summaries = {row["column"]: row for row in distributions.iter_rows(named=True)}
    for sentinel in dict.fromkeys(m.sentinel for m in measures if m.sentinel is not None):
        tests = {m.name: f"{quote(m.name)} = {sentinel:.0f}" for m in measures if m.sentinel == sentinel}
        yield Candidate(0.7, tuple(tests), partial(_unusable_values, tests, sentinel))
    if tests := {
        name: f"NOT isfinite({quote(name)})" for name, row in summaries.items() if row["not_finite"]
    }:
        yield Candidate(0.4, tuple(tests), partial(_unusable_values, tests, None))
    for duration in (measure for measure in measures if measure.derived_from):
        summary, (start, end) = summaries[duration.name], duration.derived_from
        if summary["count"] and summary["min"] < 0:
            negative = partial(NegativeDurations, column=end, start_column=start)
            yield _affected_rows(0.5, duration.columns, f"{duration.sql} < 0", negative)
        if summary["nulls"]:
            still_open = partial(OpenRecords, column=end, start_column=start)
            yield _affected_rows(0.4, duration.columns, f"{duration.sql} IS NULL", still_open)
    if (axis := profile.axis) and axis.extent.has_strays:
        where = f"{axis.sql} NOT {axis.extent.between_usual}"
        yield _affected_rows(0.5, axis.field.columns, where, partial(StrayTimes, column=axis.field.name))


def _affected_rows(
    weight: float, columns: tuple[str, ...], where: str, fact: Callable[..., AffectedRows]
) -> Candidate:
    """Make a candidate that counts the rows which meet a condition."""

    def confirm(runner: QueryRunner) -> AffectedRows:
        query = lines(
            f"SELECT count(*) FILTER ({where}) AS rows,",
            f"  avg(coalesce({where}, false)::INT) AS share",
            f"FROM {TABLE}",
        )
        evidence = runner.cite(f"Rows where {where}", query, where)
        return fact(evidence, **first_row(evidence))

    return Candidate(weight, columns, confirm)


def _unusable_values(tests: dict[str, str], sentinel: float | None, runner: QueryRunner) -> UnusableValues:
    """`tests` has, for each column, the condition that finds the value in it."""
    counts = (
        {"name": literal(name), "rows": f"count(*) FILTER ({test})", "total": "count(*)"}
        for name, test in tests.items()
    )
    query = lines(
        "SELECT name, rows, rows / total AS share FROM (",
        aggregate_rows(counts, TABLE),
        ") ORDER BY 2 DESC, 1",
    )
    evidence = runner.cite(f"Rows that hold {unusable_value(sentinel)}", query, " OR ".join(tests.values()))
    return UnusableValues(evidence, sentinel=sentinel, **first_row(evidence, "rows", "share", column="name"))


def missing_values(profile: Profile) -> Iterator[Candidate]:
    ends = profile.roles.ends
    columns = [c for c in profile.sample if c.null_count() >= 0.05 * len(c) and c.name not in ends]
    if names := [column.name for column in sorted(columns, key=lambda c: -c.null_count())][:MOST_COMPARED]:
        yield Candidate(0.35, (), partial(_missing_values, names))


def _missing_values(names: list[str], runner: QueryRunner) -> MissingValues:
    counts = (
        {"name": literal(name), "missing": f"count(*) - count({quote(name)})", "total": "count(*)"}
        for name in names
    )
    query = lines(
        "SELECT name, missing / total AS share, missing FROM (",
        aggregate_rows(counts, TABLE),
        ") ORDER BY 2 DESC, 1",
    )
    evidence = runner.cite("Missing values by column", query)
    return MissingValues(evidence, **first_row(evidence, "share", column="name", rows="missing"))


def repeated_rows(profile: Profile, runner: QueryRunner) -> Iterator[Candidate]:
    """Rows may repeat by chance where every column has few values, so look only where one has many."""
    plain = [column for column in profile.sample.get_columns()[1:] if not column.dtype.is_nested()]
    if len(plain) < 2 or (key := max(plain, key=pl.Series.n_unique)).n_unique() < profile.sample.height / 2:
        return
    query = f"SELECT count(*) - count(DISTINCT hash(*COLUMNS(*))) AS repeats, count(*) AS rows FROM {TABLE}"
    # A sample taken by value holds both rows of a pair, or neither.
    in_sample = f"hash({quote(key.name)}) % {profile.height // _SCREENED_FOR_REPEATS + 1} = 0"
    if not runner.query(f"{query} WHERE {in_sample}")["repeats"][0]:
        return
    frame = runner.query(query)
    weight = 0.35 + min(frame["repeats"][0] / profile.height, 0.3)
    yield Candidate(weight, (), partial(_repeated_rows, query, frame))


def _repeated_rows(query: str, frame: pl.DataFrame, runner: QueryRunner) -> RepeatedRows:
    evidence = runner.record("Repeated rows", query, frame)
    return RepeatedRows(evidence, **first_row(evidence))
