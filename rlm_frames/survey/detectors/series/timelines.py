"""The data as series: its own points if it is a time series, else counts and means per period."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache

import polars as pl

from rlm_frames.engine.sql import ROW, literal
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.periods import DAY, LADDER, Period, finest_period
from rlm_frames.survey.roles import Field, equals
from rlm_frames.survey.study import IS_ERROR, IS_WARNING, Study

_MOST_POINTS, _MOST_POINTS_IN_ALL, _MOST_GROUPS, _MOST_PERIODS = 50_000, 1_000_000, 200, 800
_FEWEST_PER_MEAN = 20
Stretch = tuple[datetime, datetime]


def all_series(study: Study) -> list[Series]:
    time, extent = study.roles.time, study.extent
    if not time or not extent or not extent.seconds:
        return []
    within = f"{time.sql} {extent.between_usual}"
    if study.dataset.kind == "timeseries":
        measured = list(_measured(study, time, within))
        if not measured or measured[0].is_regular:
            return measured
        # Rows at odd times may as well be events, such as orders, whose number matters.
        pooled = list(_per_period(study, time, within))
        if measured[0].group is None:
            return [*measured, *pooled[:1]]
        return [
            *(replace(one, is_noisy=bool(one.measure)) for one in pooled),
            *(replace(one, is_detail=True) for one in measured),
        ]
    return list(_per_period(study, time, within))


def counting_period(study: Study, most: int = _MOST_PERIODS) -> Period:
    """Choose a period that holds several rows, and is no shorter than the times are exact."""
    assert study.extent and study.roles.time
    period = finest_period(study.extent.seconds, min(most, max(study.extent.rows / 4, 30)))
    seconds = study.numbers[study.roles.time.name].drop_nulls().unique().sort()
    shortest = seconds.diff().sort(nulls_last=True)[0] or 0
    period = finest_period(0.9 * shortest, 1) if shortest > period.seconds else period
    # Rows that come in a batch each hour or day would draw a comb at any shorter period.
    for longer in (p for p in LADDER if period.seconds < p.seconds <= min(DAY, study.extent.seconds / 20)):
        filled, filled_now = ((seconds // p.seconds).n_unique() for p in (longer, period))
        if filled >= 0.9 * study.extent.seconds / longer.seconds and filled_now <= 1.1 * filled:
            return longer
    return period


def _labels(study: Study, time: Field) -> list[Field]:
    """Return the columns that tell the series of one table apart."""
    fields = [*study.roles.categories, *study.roles.labels]
    fields = [f for f in fields if not study.dataset.schema[f.name].is_numeric() and study.varies(f)]
    if not fields or study.rows[[field.name for field in fields]].n_unique() > _MOST_GROUPS:
        return []
    distinct = study.query(
        f"SELECT count(DISTINCT t) / count(*) FROM (SELECT {time.sql} AS t FROM {study.source} LIMIT 100000)"
    )
    # Labels on rows that each have their own time may be the states of one series, or series that take turns.
    changes = study.rows.select(pl.struct(field.name for field in fields).rle_id().max()).item()
    return (
        fields
        if distinct.item() < 0.9
        or changes > study.rows.height / 4
        or study.is_asked_about(f.name for f in fields)
        else []
    )


def _measured(study: Study, time: Field, within: str) -> Iterator[Series]:
    assert study.extent
    labels = _labels(study, time)
    groups = study.rows[[field.name for field in labels]].n_unique() if labels else 1
    most = min(_MOST_POINTS, _MOST_POINTS_IN_ALL // (groups * max(len(study.measures), 1)))
    is_dense = study.dataset.height > most * groups
    period = finest_period(study.extent.seconds, most) if is_dense else None
    at = period.start_of(time.sql, study.extent.first) if period else time.sql
    cells = [f'{at} AS "at"', f"{'NULL::BIGINT' if period else f'min({ROW})'} AS row"]
    cells += [f"{field.sql}::VARCHAR AS g{i}" for i, field in enumerate(labels)]
    cells += [f"favg({measure.sql}) AS m{i}" for i, measure in enumerate(study.measures)]
    points = study.query(f"SELECT {', '.join(cells)} FROM {study.source} WHERE {within} GROUP BY ALL")
    keys = [f"g{i}" for i in range(len(labels))]
    by_group = points.sort(*keys, "at").partition_by(keys, as_dict=True) if keys else {(): points.sort("at")}
    for values, own in by_group.items():
        where = " AND ".join(equals(*pair) for pair in zip(labels, values, strict=True)) or "true"
        group = ", ".join(str(value or "(missing)") for value in values) or None
        for i, measure in enumerate(study.measures):
            frame = own.select("at", "row", value=f"m{i}").filter(pl.col("value").is_finite())
            yield Series(measure.name, frame, measure, period, where, group)


def _per_period(study: Study, time: Field, within: str) -> Iterator[Series]:
    assert study.extent
    counted = {f"{study.noun}s": "true"}
    counted |= {"errors": IS_ERROR, "warnings": IS_WARNING} if study.dataset.kind == "log" else {}
    values = [f"count(*) FILTER ({where})" for where in counted.values()]
    values += [f"favg({measure.sql})" for measure in study.measures]
    first = study.extent.first

    @cache
    def points(period: Period) -> pl.DataFrame:
        start = period.start_of(time.sql, first)
        found = study.query(
            f'SELECT {start} AS "at", {", ".join(values)} FROM {study.source} WHERE {within} GROUP BY 1'
        )
        return all_periods(study, period).join(found, on="at", how="left", maintain_order="left")

    period, row, rows = counting_period(study), pl.lit(None, pl.Int64), pl.nth(1)
    # Against silence any activity is a spike, and the gaps and episodes tell that better.
    is_mostly_silent = points(period).select(rows.is_null().mean()).item() > 0.75
    for i, (name, where) in enumerate(counted.items(), 1):
        frame = points(period).select("at", value=pl.nth(i).fill_null(0).cast(pl.Float64), row=row)
        if frame["value"].sum():
            yield Series(name, frame, None, period, where, is_noisy=is_mostly_silent)
    for i, measure in enumerate(study.measures, 1 + len(counted)):
        # A mean needs more rows behind it than a count.
        period = counting_period(study, min(_MOST_PERIODS, max(study.extent.rows // _FEWEST_PER_MEAN, 100)))
        frame = points(period).filter(rows >= rows.median() / 2).select("at", value=pl.nth(i), row=row)
        is_noisy = points(period).select(rows.median()).item() < _FEWEST_PER_MEAN
        yield Series(
            measure.name, frame.filter(pl.col("value").is_finite()), measure, period, is_noisy=is_noisy
        )


def count_series(study: Study, name: str, where: str, stretch: Stretch | None = None) -> Series:
    """Count some rows per period, over all the data or in one stretch of it."""
    period = counting_period(study)
    if stretch and study.extent:
        stretch = (max(stretch[0], study.extent.usual_first), min(stretch[1], study.extent.usual_last))
        period = min(
            period, finest_period((stretch[1] - stretch[0]).total_seconds(), 120), key=lambda p: p.seconds
        )
    series = Series(name, pl.DataFrame(), None, period, where)
    counts = all_periods(study, period, stretch).join(
        study.query(series.query(study)), on="at", how="left", maintain_order="left"
    )
    return replace(series, frame=counts.with_columns(pl.col("value").fill_null(0)))


def all_periods(study: Study, period: Period, stretch: Stretch | None = None) -> pl.DataFrame:
    """List the start of every period, with or without rows, as `at`."""
    assert study.extent
    first, last = stretch or (study.extent.usual_first, study.extent.usual_last)
    times = f"generate_series({literal(first)}, {literal(last)}, to_milliseconds({period.seconds * 400}))"
    return study.query(
        f'SELECT DISTINCT {period.start_of("t", first)} AS "at" FROM (FROM {times} UNION ALL SELECT'
        f" {literal(last)}) AS times(t) ORDER BY 1"
    )
