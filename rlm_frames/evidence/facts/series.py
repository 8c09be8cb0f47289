"""Facts about one series of values over time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import ClassVar

import polars as pl

from rlm_frames.evidence.facts.fact import Fact


@dataclass(frozen=True)
class SeriesLabel:
    """What a series measures. `period` is None where each point is one row."""

    name: str
    group: str | None
    period: str | None
    is_count: bool
    unit: str | None


@dataclass(frozen=True)
class SeriesFact(Fact):
    """A fact with the series that shows it, whose `points` have the columns `x` and `y`."""

    series: SeriesLabel
    points: pl.DataFrame


@dataclass(frozen=True)
class Segment(Fact):
    """The value of a column that holds far more than its usual share of a spike or a dip."""

    kind = "segment"
    column: str
    value: str
    share: float
    usual_share: float
    is_count: bool
    shape: str
    has_repeats: bool


@dataclass(frozen=True)
class SeriesAnomaly(SeriesFact):
    """The strongest anomaly of one shape in a series. Further rows of its evidence are the others.

    `first`, `peak` and `last` are positions in `searched`.
    """

    kind = "anomaly"
    shape: ClassVar[str]
    """Its `kind` in `Analysis.anomalies`."""
    start: datetime
    end: datetime
    at: datetime
    observed: float
    expected: float
    score: float
    first: int
    peak: int
    last: int
    searched: pl.DataFrame
    """The points that were searched, each with its `phase` in the cycle that it was judged against."""
    segment: Segment | None


@dataclass(frozen=True)
class Spike(SeriesAnomaly):
    """A short rise above the usual level."""

    shape = "spike"


@dataclass(frozen=True)
class Dip(SeriesAnomaly):
    """A short fall below the usual level."""

    shape = "dip"


@dataclass(frozen=True)
class Shift(SeriesAnomaly):
    """A step to a new level, with the medians on each side."""

    shape = "shift"
    before: float
    after: float


@dataclass(frozen=True)
class Swing(SeriesAnomaly):
    """A stretch in which the values vary more than usual."""

    shape = "spread"
    lowest: float
    highest: float


@dataclass(frozen=True)
class FlatLine(SeriesAnomaly):
    """A long run of one value."""

    shape = "flat"


@dataclass(frozen=True)
class Gap(SeriesFact):
    """A long time without rows. `start` and `end` are the points of the series on each side."""

    kind = "coverage"
    last_before: datetime
    first_after: datetime
    length: timedelta
    start: datetime
    end: datetime


@dataclass(frozen=True)
class MixShift(Fact):
    """A pooled trend that comes from a change in the sizes of groups."""

    kind = "segment"
    column: str
    remaining: float
    """The share of the change that is left with the mix held still. It is negative for a reversal."""


@dataclass(frozen=True)
class LeadingGroup(Fact):
    """The one group that makes most of a pooled trend, with its early and late mean or count."""

    kind = "segment"
    column: str
    value: str
    early: float
    late: float
    is_count: bool
    unit: str | None


@dataclass(frozen=True)
class LevelTrend(SeriesFact):
    """A lasting rise or fall, with the means of the first and last third of the time."""

    kind = "trend"
    first_third: float
    last_third: float
    cutoff: datetime | None
    """For a duration, the last start that was counted, where later ones were left out."""
    cause: MixShift | LeadingGroup | None


@dataclass(frozen=True)
class Season(SeriesFact):
    """A daily or weekly pattern. Its `points` are the means for each hour or weekday, by number."""

    kind = "season"
    cycle: str
    peak: str
    highest: float
    trough: str
    lowest: float


@dataclass(frozen=True)
class Peak(SeriesFact):
    """The highest point of a series."""

    kind = "series"
    at: datetime
    value: float
