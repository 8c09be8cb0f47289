"""The data as values over time: its own points if it is a time series, else counts and means per period."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from rlm_frames.core.charts import Chart
from rlm_frames.core.sql import ROW, literal
from rlm_frames.survey.periods import DAY, LADDER, Period, finest_period
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import IS_ERROR, Study

_MOST_POINTS, _MOST_GROUPS, _MOST_PERIODS, _CHART_POINTS = 50_000, 24, 800, 600
_FEWEST_PER_MEAN, _SMOOTHED_POINTS = 20, 40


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
    """Each mean rests on too few rows for a single period to stand out."""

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
        return [series for group in _groups(study) for series in _measured(study, time, within, *group)]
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


def _groups(study: Study) -> list[tuple[str, str | None, int]]:
    """Tell the series of one table apart by its labels: the condition, name and rows of each."""
    fields = [
        f
        for f in (*study.roles.categories, *study.roles.labels)
        if not study.dataset.schema[f.name].is_numeric()
    ]
    fields = [field for field in fields if study.varies(field)]
    assert study.roles.time
    if (
        not fields
        or study.numbers[study.roles.time.name].n_unique() == study.rows.height == study.dataset.height
    ):
        return [("true", None, study.dataset.height)]
    keys = ", ".join(f"{field.sql}::VARCHAR" for field in fields)
    found = study.query(
        f"SELECT -count(*), {keys} FROM {study.source} GROUP BY ALL ORDER BY ALL LIMIT {_MOST_GROUPS + 1}"
    )
    if found.height > _MOST_GROUPS:
        return [("true", None, study.dataset.height + _MOST_POINTS)]
    return [
        (
            " AND ".join(equals(field, value) for field, value in zip(fields, values, strict=True)),
            ", ".join(value or "(missing)" for value in values),
            -rows,
        )
        for rows, *values in found.iter_rows()
    ]


def equals(field: Field, value: object) -> str:
    return f"{field.sql} IS NULL" if value is None else f"{field.sql} = {literal(value)}"


def _measured(
    study: Study, time: Field, within: str, where: str, group: str | None, rows: int
) -> Iterator[Series]:
    assert study.extent
    period = finest_period(study.extent.seconds, min(_MOST_POINTS, rows) / 2) if rows > _MOST_POINTS else None
    at = period.start_of(time.sql, study.extent.first) if period else time.sql
    means = "".join(f", favg({measure.sql})" for measure in study.measures)
    points = study.query(
        f"SELECT {at}, min({ROW}){means} FROM {study.source} WHERE {within} AND {where} GROUP BY 1 ORDER BY 1"
    )
    for i, measure in enumerate(study.measures, 2):
        frame = points.select(
            at=pl.nth(0), value=pl.nth(i), row=pl.lit(None, pl.Int64) if period else pl.nth(1)
        )
        yield Series(measure.name, frame.filter(pl.col("value").is_finite()), measure, period, where, group)


def _per_period(study: Study, time: Field, within: str) -> Iterator[Series]:
    assert study.extent
    period, is_log = counting_period(study), study.dataset.kind == "log"
    counted = {f"{study.noun}s": "true"} | (
        {"errors": IS_ERROR, "warnings": "level = 'WARN'"} if is_log else {}
    )
    values = [f"count(*) FILTER ({where})" for where in counted.values()]
    values += [f"favg({measure.sql})" for measure in study.measures]
    start = period.start_of(time.sql, study.extent.first)
    points = study.query(
        f"SELECT {start} AS at_, {', '.join(values)} FROM {study.source} WHERE {within} GROUP BY 1"
    )
    points = all_periods(study, period).join(
        points, left_on="at", right_on="at_", how="left", maintain_order="left"
    )
    row, rows = pl.lit(None, pl.Int64), pl.nth(1)
    for i, (name, where) in enumerate(counted.items(), 1):
        frame = points.select("at", value=pl.nth(i).fill_null(0).cast(pl.Float64), row=row)
        if frame["value"].sum():
            yield Series(name, frame, None, period, where)
    is_noisy = points.select(rows.median()).item() < _FEWEST_PER_MEAN
    filled = points.filter(rows >= rows.median() / 2)
    for i, measure in enumerate(study.measures, 1 + len(counted)):
        frame = filled.select("at", value=pl.nth(i), row=row).filter(pl.col("value").is_finite())
        yield Series(measure.name, frame, measure, period, is_noisy=is_noisy)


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
