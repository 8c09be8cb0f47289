"""The data as values over time: its own points if it is a time series, else counts and means per period."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache

import polars as pl

from rlm_frames.core.charts import Chart
from rlm_frames.core.sql import ROW, literal
from rlm_frames.survey.periods import DAY, LADDER, Period, finest_period
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import IS_ERROR, Study

_MOST_POINTS, _MOST_GROUPS, _MOST_PERIODS, _CHART_POINTS = 50_000, 200, 800, 600
_FEWEST_PER_MEAN, _SMOOTHED_POINTS, _MOST_POINTS_IN_ALL = 20, 40, 1_000_000


@dataclass(frozen=True)
class Series:
    """`frame` has `at`, `value`, and the `row` of a single point. `where` selects the rows behind it."""

    name: str
    frame: pl.DataFrame
    measure: Field | None
    """None for a count."""
    period: Period | None
    """None where each point is a row."""
    where: str = "true"
    group: str | None = None
    is_noisy: bool = False
    """Its single points are not searched for anomalies, as when each mean rests on a few rows."""
    is_detail: bool = False
    """It is searched only for anomalies, since a pooled series has its trends."""

    @property
    def unit(self) -> str | None:
        return self.measure.unit if self.measure else None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.measure.columns if self.measure else (self.name,)

    @property
    def title(self) -> str:
        per = f" per {self.period}" if self.period else ""
        title = f"{'mean ' if self.measure and self.period else ''}{self.name}{per}"
        return f"{title} for {self.group}" if self.group else title

    @property
    def subject(self) -> str:
        """The title to start a sentence with, which keeps the spelling of a column."""
        return self.title if self.measure and not self.period else self.title[0].upper() + self.title[1:]

    def query(self, study: Study) -> str:
        assert study.roles.time and study.extent
        time = study.roles.time.sql
        at = self.period.start_of(time, study.extent.first) if self.period else time
        value = f"avg({self.measure.sql})" if self.measure else "count(*)"
        where = "" if self.where == "true" else f" WHERE {self.where}"
        return f'SELECT {at} AS "at", {value} AS value FROM {study.source}{where} GROUP BY 1'

    @property
    def step(self) -> float:
        """The usual seconds from one point to the next."""
        usual = self.frame["at"].diff().median()
        return (
            self.period.seconds
            if self.period
            else usual.total_seconds()
            if isinstance(usual, timedelta)
            else 0.0
        )

    @property
    def is_regular(self) -> bool:
        steps = self.frame["at"].diff().dt.total_microseconds() / 1e6
        return steps.is_between(0.8 * self.step, 1.25 * self.step).sum() >= 0.35 * steps.count()

    def between(self, time: Field, start: datetime, end: datetime) -> str:
        """Select the rows behind the points from `start` to `end`."""
        upper = f"< {literal(end)} + {self.period.interval}" if self.period else f"<= {literal(end)}"
        return " AND ".join(
            filter("true".__ne__, [self.where, f"{time.sql} >= {literal(start)}", f"{time.sql} {upper}"])
        )

    def chart(self, title: str, periods: tuple[tuple[datetime, datetime], ...] = ()) -> Chart:
        points = self.frame.select(x="at", y="value")
        if points.height > _CHART_POINTS:
            # The lowest and highest point of each stretch, so that no peak is lost.
            stretch = pl.int_range(pl.len()) // math.ceil(2 * points.height / _CHART_POINTS)
            position, y = pl.int_range(pl.len()), pl.col("y")
            points = points.filter(((position == y.arg_max()) | (position == y.arg_min())).over(stretch))
        return Chart("series", title, points, "", self.title, self.unit, periods=periods)

    def smoothed_chart(self, title: str) -> Chart:
        """Chart the means of runs of points, in which a slow change is not lost in the noise."""
        run = math.ceil(self.frame.height / _SMOOTHED_POINTS)
        means = self.frame.group_by(pl.int_range(pl.len()) // run, maintain_order=True).agg(
            x=pl.col("at").first(), y=pl.col("value").mean()
        )
        label = self.title + (f", in means of {run:,}" if run > 1 else "")
        return Chart("series", title, means.select("x", "y"), "", label, self.unit)


def all_series(study: Study) -> list[Series]:
    time, extent = study.roles.time, study.extent
    if not time or not extent or not extent.seconds:
        return []
    within = f"{time.sql} BETWEEN {literal(extent.usual_first)} AND {literal(extent.usual_last)}"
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


def equals(field: Field, value: object) -> str:
    return f"{field.sql} IS NULL" if value is None else f"{field.sql} = {literal(value)}"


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
    counted |= {"errors": IS_ERROR, "warnings": "level = 'WARN'"} if study.dataset.kind == "log" else {}
    values = [f"count(*) FILTER ({where})" for where in counted.values()]
    values += [f"favg({measure.sql})" for measure in study.measures]
    first = study.extent.first

    @cache
    def points(period: Period) -> pl.DataFrame:
        start = period.start_of(time.sql, first)
        found = study.query(f'SELECT {start} AS "at", {", ".join(values)} FROM {study.source} WHERE {within} GROUP BY 1')
        return all_periods(study, period).join(found, on="at", how="left", maintain_order="left")

    period, row, rows = counting_period(study), pl.lit(None, pl.Int64), pl.nth(1)
    for i, (name, where) in enumerate(counted.items(), 1):
        frame = points(period).select("at", value=pl.nth(i).fill_null(0).cast(pl.Float64), row=row)
        if frame["value"].sum():
            yield Series(name, frame, None, period, where)
    for i, measure in enumerate(study.measures, 1 + len(counted)):
        # A mean needs more rows behind it than a count.
        period = counting_period(study, min(_MOST_PERIODS, max(study.extent.rows // _FEWEST_PER_MEAN, 100)))
        frame = points(period).filter(rows >= rows.median() / 2).select("at", value=pl.nth(i), row=row)
        is_noisy = points(period).select(rows.median()).item() < _FEWEST_PER_MEAN
        yield Series(measure.name, frame.filter(pl.col("value").is_finite()), measure, period, is_noisy=is_noisy)


def count_series(study: Study, name: str, where: str) -> Series:
    period = counting_period(study)
    series = Series(name, pl.DataFrame(), None, period, where)
    counts = all_periods(study, period).join(
        study.query(series.query(study)), on="at", how="left", maintain_order="left"
    )
    return replace(series, frame=counts.with_columns(pl.col("value").fill_null(0)))


def all_periods(study: Study, period: Period) -> pl.DataFrame:
    """List the start of every period in the data's usual stretch, with or without rows, as `at`."""
    assert study.extent
    first, last = study.extent.usual_first, study.extent.usual_last
    times = f"generate_series({literal(first)}, {literal(last)}, to_milliseconds({period.seconds * 400}))"
    return study.query(
        f'SELECT DISTINCT {period.start_of("t", first)} AS "at" FROM (FROM {times} UNION ALL SELECT'
        f" {literal(last)}) AS times(t) ORDER BY 1"
    )
