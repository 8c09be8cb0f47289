"""The column that dates each row: how far it reaches, and the periods to count it by."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.survey.periods import DAY, LADDER, Period, finest_period
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import QueryRunner
from rlm_frames.survey.sql import lines

MOST_PERIODS = 800
# From about the year 1000 to 2900.
_PLAUSIBLE_EPOCHS = (-3.06e10, 2.93e10)


@dataclass(frozen=True)
class Extent:
    """The first and last time, and the stretch that holds all but stray rows."""

    first: datetime
    last: datetime
    usual_first: datetime
    usual_last: datetime
    rows: int

    @property
    def seconds(self) -> float:
        return (self.usual_last - self.usual_first).total_seconds()

    @property
    def has_strays(self) -> bool:
        return self.first < self.usual_first or self.last > self.usual_last

    @property
    def between_usual(self) -> str:
        """The SQL that, after a time, leaves out the stray rows."""
        return f"BETWEEN {literal(self.usual_first)} AND {literal(self.usual_last)}"


@dataclass(frozen=True)
class TimeAxis:
    """A column of times. `epochs` holds its value in seconds for each row of the sample."""

    field: Field
    extent: Extent
    epochs: pl.Series

    @property
    def sql(self) -> str:
        return self.field.sql

    @property
    def is_usual(self) -> str:
        """The condition for rows on the axis. It names dates only if it must, so that it suits new data."""
        return f"{self.sql} {self.extent.between_usual if self.extent.has_strays else 'IS NOT NULL'}"

    def start_of(self, period: Period) -> str:
        """Write the SQL for the start of the period that holds each row."""
        return period.start_of(self.sql, self.extent.first)

    def thirds(self) -> tuple[str, str]:
        """Return the conditions for the earliest and the latest third of the rows."""
        early, late = (self.epochs.quantile(share) for share in (1 / 3, 2 / 3))
        return f"epoch({self.sql}) <= {early}", f"epoch({self.sql}) >= {late}"

    def counting_period(self, most: int = MOST_PERIODS) -> Period:
        """Choose a period that holds several rows, and is no shorter than the times are exact."""
        length, seconds = self.extent.seconds, self._distinct_epochs
        period = finest_period(length, min(most, max(self.extent.rows / 4, 30)))
        shortest = seconds.diff().sort(nulls_last=True)[0] or 0
        period = finest_period(0.9 * shortest, 1) if shortest > period.seconds else period
        # Rows that come in a batch each hour or day would draw a comb at any shorter period.
        for longer in (p for p in LADDER if period.seconds < p.seconds <= min(DAY, length / 20)):
            filled, filled_now = ((seconds // p.seconds).n_unique() for p in (longer, period))
            if filled >= 0.9 * length / longer.seconds and filled_now <= 1.1 * filled:
                return longer
        return period

    @cached_property
    def _distinct_epochs(self) -> pl.Series:
        return self.epochs.drop_nulls().unique().sort()


def time_axis(runner: QueryRunner, time: Field, epochs: pl.Series) -> TimeAxis | None:
    """Measure the extent of a column, unless the sample holds no plausible time."""
    seconds = epochs.filter(epochs.is_between(*_PLAUSIBLE_EPOCHS)).sort()
    if seconds.is_empty():
        return None
    # A placeholder such as 1900-01-01 or 9999-12-31 must not squeeze the real times into one period.
    low, high = seconds[len(seconds) // 20], seconds[-1 - len(seconds) // 20]
    reach = max(10 * (high - low), 366 * DAY)
    low, high = max(low - reach, _PLAUSIBLE_EPOCHS[0]), min(high + reach, _PLAUSIBLE_EPOCHS[1])
    usual = f"FILTER (epoch(t) BETWEEN {low} AND {high})"
    query = lines(
        f"SELECT min(t), max(t), min(t) {usual}, max(t) {usual}, count(t)",
        f"FROM (SELECT {time.sql} AS t FROM {runner.relation})",
    )
    return TimeAxis(time, Extent(*runner.query(query).row(0)), epochs)
