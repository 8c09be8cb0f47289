"""Values over time, and how they are selected and charted."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.evidence.charts import Chart, with_peaks
from rlm_frames.survey.periods import Period
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import Study

_SMOOTHED_POINTS = 40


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
    def name_with_group(self) -> str:
        return f"{self.name} for {self.group}" if self.group else self.name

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
        points = with_peaks(self.frame.select(x="at", y="value"))
        return Chart("series", title, points, "", self.title, self.unit, periods=periods)

    def smoothed_chart(self, title: str) -> Chart:
        """Chart the means of runs of points, in which a slow change is not lost in the noise."""
        run = math.ceil(self.frame.height / _SMOOTHED_POINTS)
        means = self.frame.group_by(pl.int_range(pl.len()) // run, maintain_order=True).agg(
            x=pl.col("at").first(), y=pl.col("value").mean()
        )
        label = self.title + (f", in means of {run:,}" if run > 1 else "")
        return Chart("series", title, means.select("x", "y"), "", label, self.unit)
