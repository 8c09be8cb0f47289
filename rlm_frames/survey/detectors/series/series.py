"""Values over time, and the SQL that selects them."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.evidence.facts.series import SeriesLabel
from rlm_frames.survey.periods import Period
from rlm_frames.survey.roles import Field
from rlm_frames.survey.sql import all_of, lines
from rlm_frames.survey.time_axis import MOST_PERIODS, TimeAxis


@dataclass(frozen=True)
class Series:
    """`frame` has `at`, `value`, and the `row` of a single point. `where` selects the rows behind it."""

    name: str
    frame: pl.DataFrame
    axis: TimeAxis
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
    skips_thin_periods: bool = False
    """It leaves out periods with less than half the median number of rows."""

    @property
    def unit(self) -> str | None:
        return self.measure.unit if self.measure else None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.measure.columns if self.measure else (self.name,)

    @property
    def label(self) -> SeriesLabel:
        period = str(self.period) if self.period else None
        return SeriesLabel(self.name, self.group, period, self.measure is None, self.unit)

    @property
    def points(self) -> pl.DataFrame:
        return self.frame.select(x="at", y="value")

    @property
    def step(self) -> float:
        """The usual seconds from one point to the next."""
        if self.period:
            return self.period.seconds
        usual = self.frame["at"].diff().median()
        return usual.total_seconds() if isinstance(usual, timedelta) else 0.0

    @property
    def is_regular(self) -> bool:
        steps = self.frame["at"].diff().dt.total_microseconds() / 1e6
        return steps.is_between(0.8 * self.step, 1.25 * self.step).sum() >= 0.35 * steps.count()

    def between(self, start: datetime, end: datetime) -> str:
        """Select the rows behind the points from `start` to `end`."""
        upper = f"< {literal(end)} + {self.period.interval}" if self.period else f"<= {literal(end)}"
        return all_of(self.where, f"{self.axis.sql} >= {literal(start)}", f"{self.axis.sql} {upper}")

    def with_clause(self, relation: str) -> str:
        """Write a WITH clause whose table `series` has the `at` and `value` of `frame`."""
        at = self.axis.start_of(self.period) if self.period else self.axis.sql
        if self.measure:
            return lines(
                "WITH means AS (",
                f'  SELECT {at} AS "at", favg({self.measure.sql}) AS value, count(*) AS rows',
                f"  FROM {relation} WHERE {all_of(self.axis.is_usual, self.where)} GROUP BY 1",
                "), series AS (",
                '  SELECT "at", value FROM means WHERE isfinite(value)',
                "    AND rows >= (SELECT median(rows) / 2 FROM means)" * self.skips_thin_periods,
                ")",
            )
        assert self.period
        count = "count(*)" if self.where == "true" else f"count(*) FILTER ({self.where})"
        # No gap in these rows is so long, but other data may hold a stray time decades from the rest.
        longest_gap = f"to_seconds({2 * MOST_PERIODS * self.period.seconds})"
        times = self.period.times_between('"at"', f'least(next, "at" + {longest_gap})')
        return lines(
            "WITH counts AS (",
            f'  SELECT {at} AS "at", {count} AS value',
            f"  FROM {relation} WHERE {self.axis.is_usual} GROUP BY 1",
            "), zeros AS (",
            f"  SELECT {self.period.start_of('t', self.axis.extent.first)}, 0",
            '  FROM (SELECT "at", lead("at", 1, "at") OVER (ORDER BY "at") AS next FROM counts),',
            f"    unnest({times}) AS times(t)",
            "), series AS (",
            '  SELECT "at", sum(value)::DOUBLE AS value FROM (FROM counts UNION ALL FROM zeros) GROUP BY 1',
            ")",
        )
