"""Facts about how the rows with one value of a column differ from the rest."""

from dataclasses import dataclass

import polars as pl

from rlm_frames.evidence.facts.fact import Fact


@dataclass(frozen=True)
class Imbalance(Fact):
    """A category whose commonest value has far more rows than the next."""

    kind = "group"
    column: str
    value: str
    rows: int
    share: float
    next_value: str
    next_rows: int


@dataclass(frozen=True)
class GroupGap(Fact):
    """A group in which a measure is higher or lower than in the others."""

    kind = "group"
    column: str
    value: object
    measure: str
    unit: str | None
    rows: int
    mean: float
    mean_of_others: float
    is_discrete: bool
    by_group: pl.DataFrame
    """Each group's quantiles, or its mean where the measure is discrete. This group is in the first row."""


@dataclass(frozen=True)
class NoDifference(Fact):
    """A comparison that was asked for and showed nothing. The medians are None where no row has both."""

    kind = "no difference"
    column: str
    measure: str
    unit: str | None
    lowest_median: float | None
    highest_median: float | None


@dataclass(frozen=True)
class GroupTrend(Fact):
    """A group whose mean moves differently over time. `points` has `x`, `is_member` and `y`."""

    kind = "trend"
    column: str
    value: object
    measure: str
    unit: str | None
    earliest_third: float
    latest_third: float
    others_earliest_third: float
    others_latest_third: float
    points: pl.DataFrame


@dataclass(frozen=True)
class ShareTrend(Fact):
    """A change in the share of rows that have one value. `points` has the share `y` at each time `x`."""

    kind = "trend"
    column: str
    value: object
    earliest_third: float
    latest_third: float
    points: pl.DataFrame


@dataclass(frozen=True)
class PhraseTrend(ShareTrend):
    """A change in the share of rows whose text mentions the phrase `value`."""


@dataclass(frozen=True)
class MissingTrend(ShareTrend):
    """A change in the share of rows that have no value in a column."""

    kind = "coverage"


@dataclass(frozen=True)
class Concentration(Fact):
    """A column whose `top` values hold most of a measure. `value` is the largest of them."""

    kind = "group"
    column: str
    measure: str
    unit: str | None
    top: int
    top_share: float
    distinct: int
    value: str | None
    total: float
    share: float
