"""The data as series: its own points if it is a time series, else counts and means per period."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache

import polars as pl

from rlm_frames.engine.sql import ROW, literal
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.periods import Period, finest_period
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.question import Question
from rlm_frames.survey.roles import Field, equals
from rlm_frames.survey.runner import QueryRunner
from rlm_frames.survey.sql import IS_ERROR, IS_WARNING, all_of, lines
from rlm_frames.survey.time_axis import MOST_PERIODS, TimeAxis

_MOST_POINTS, _MOST_POINTS_IN_ALL, _MOST_GROUPS, _FEWEST_PER_MEAN = 50_000, 1_000_000, 200, 20
_PERIODS_IN_A_WINDOW = 120
Window = tuple[datetime, datetime]


def all_series(profile: Profile, runner: QueryRunner, question: Question) -> list[Series]:
    if not (axis := profile.axis) or not axis.extent.seconds:
        return []
    if profile.kind != "timeseries":
        return list(_per_period(profile, runner, axis))
    readings = list(_readings(profile, runner, axis, _series_keys(profile, runner, axis, question)))
    if not readings or readings[0].is_regular:
        return readings
    # Rows at odd times may as well be events, such as orders, whose number matters.
    pooled = list(_per_period(profile, runner, axis))
    if readings[0].group is None:
        return [*readings, *pooled[:1]]
    return [
        *(replace(one, is_noisy=bool(one.measure)) for one in pooled),
        *(replace(one, is_detail=True) for one in readings),
    ]


def _series_keys(profile: Profile, runner: QueryRunner, axis: TimeAxis, question: Question) -> list[Field]:
    """Return the columns that separate the series of one table, such as a host's name."""
    fields = [*profile.roles.categories, *profile.roles.labels]
    fields = [f for f in fields if not profile.schema[f.name].is_numeric() and profile.varies(f)]
    names = [field.name for field in fields]
    if not fields or profile.sample[names].n_unique() > _MOST_GROUPS:
        return []
    times = f"SELECT {axis.sql} AS t FROM {runner.relation} LIMIT 100000"
    shares_times = runner.query(f"SELECT count(DISTINCT t) / count(*) FROM ({times})").item() < 0.9
    # Labels on rows that each have their own time may be the states of one series, or series that take turns.
    takes_turns = profile.sample.select(pl.struct(names).rle_id().max()).item() > profile.sample.height / 4
    return fields if shares_times or takes_turns or question.mentions(names) else []


def _readings(profile: Profile, runner: QueryRunner, axis: TimeAxis, keys: list[Field]) -> Iterator[Series]:
    """Make a series of each measure in each group, from means per period where the points are too many."""
    groups = profile.sample[[field.name for field in keys]].n_unique() if keys else 1
    most = min(_MOST_POINTS, _MOST_POINTS_IN_ALL // (groups * max(len(profile.measures), 1)))
    period = finest_period(axis.extent.seconds, most) if profile.height > most * groups else None
    at, row = (axis.start_of(period), "NULL::BIGINT") if period else (axis.sql, f"min({ROW})")
    cells = [f'{at} AS "at"', f"{row} AS row"]
    cells += [f"{field.sql}::VARCHAR AS g{i}" for i, field in enumerate(keys)]
    cells += [f"favg({measure.sql}) AS m{i}" for i, measure in enumerate(profile.measures)]
    points = runner.query(
        f"SELECT {', '.join(cells)} FROM {runner.relation} WHERE {axis.is_usual} GROUP BY ALL"
    )
    names = [f"g{i}" for i in range(len(keys))]
    points = points.sort(*names, "at")
    for values, own in (points.partition_by(names, as_dict=True) if keys else {(): points}).items():
        where = all_of(*(equals(*pair) for pair in zip(keys, values, strict=True)))
        group = ", ".join(str(value or "(missing)") for value in values) or None
        for i, measure in enumerate(profile.measures):
            frame = own.select("at", "row", value=f"m{i}").filter(pl.col("value").is_finite())
            yield Series(measure.name, frame, axis, measure, period, where, group)


def _per_period(profile: Profile, runner: QueryRunner, axis: TimeAxis) -> Iterator[Series]:
    counted = {f"{runner.noun}s": "true"}
    counted |= {"errors": IS_ERROR, "warnings": IS_WARNING} if profile.kind == "log" else {}
    values = [f"count(*) FILTER ({where})" for where in counted.values()]
    values += [f"favg({measure.sql})" for measure in profile.measures]

    @cache
    def points(period: Period) -> pl.DataFrame:
        query = lines(
            f'SELECT {axis.start_of(period)} AS "at", {", ".join(values)}',
            f"FROM {runner.relation} WHERE {axis.is_usual} GROUP BY 1",
        )
        return all_periods(runner, axis, period).join(
            runner.query(query), on="at", how="left", maintain_order="left"
        )

    period, row, rows = axis.counting_period(), pl.lit(None, pl.Int64), pl.nth(1)
    # Against silence any activity is a spike, which gaps and episodes describe better.
    is_mostly_silent = points(period).select(rows.is_null().mean()).item() > 0.75
    for i, (name, where) in enumerate(counted.items(), 1):
        frame = points(period).select("at", value=pl.nth(i).fill_null(0).cast(pl.Float64), row=row)
        if frame["value"].sum():
            yield Series(name, frame, axis, None, period, where, is_noisy=is_mostly_silent)
    # A mean needs more rows behind it than a count.
    period = axis.counting_period(min(MOST_PERIODS, max(axis.extent.rows // _FEWEST_PER_MEAN, 100)))
    for i, measure in enumerate(profile.measures, 1 + len(counted)):
        frame = points(period).filter(rows >= rows.median() / 2).select("at", value=pl.nth(i), row=row)
        frame = frame.filter(pl.col("value").is_finite())
        is_noisy = points(period).select(rows.median()).item() < _FEWEST_PER_MEAN
        yield Series(measure.name, frame, axis, measure, period, is_noisy=is_noisy, skips_thin_periods=True)


def count_series(runner: QueryRunner, axis: TimeAxis, where: str, window: Window | None = None) -> Series:
    """Count some rows per period, over all the data or in one window of it."""
    period = axis.counting_period()
    if window:
        window = (max(window[0], axis.extent.usual_first), min(window[1], axis.extent.usual_last))
        finest = finest_period((window[1] - window[0]).total_seconds(), _PERIODS_IN_A_WINDOW)
        period = min(period, finest, key=lambda p: p.seconds)
    query = lines(
        f'SELECT {axis.start_of(period)} AS "at", count(*) AS value',
        f"FROM {runner.relation} WHERE {where} GROUP BY 1",
    )
    periods = all_periods(runner, axis, period, window)
    counts = periods.join(runner.query(query), on="at", how="left", maintain_order="left")
    frame = counts.with_columns(pl.col("value").fill_null(0))
    return Series(f"{runner.noun}s", frame, axis, None, period, where)


def all_periods(
    runner: QueryRunner, axis: TimeAxis, period: Period, window: Window | None = None
) -> pl.DataFrame:
    """List the start of every period, with or without rows, as `at`."""
    first, last = window or (axis.extent.usual_first, axis.extent.usual_last)
    times = period.times_between(literal(first), literal(last))
    query = lines(
        f'SELECT DISTINCT {period.start_of("t", first)} AS "at"',
        f"FROM (FROM {times} UNION ALL SELECT {literal(last)}) AS times(t) ORDER BY 1",
    )
    return runner.query(query)
