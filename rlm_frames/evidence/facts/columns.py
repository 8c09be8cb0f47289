"""Facts about the whole table, about one column, and about pairs of columns."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from rlm_frames.evidence.facts.fact import Fact


@dataclass(frozen=True)
class Overview(Fact):
    """The size and reach of the data. A figure is None where this kind of data does not have it."""

    kind = "overview"
    data_kind: str
    columns: int
    time_column: str | None
    rows: int
    characters: int | None = None
    files: int | None = None
    events: int | None = None
    first: datetime | None = None
    last: datetime | None = None
    errors: int | None = None
    warnings: int | None = None


@dataclass(frozen=True)
class Distribution(Fact):
    """The range of a measure. `bins` has `start`, `end` and `value`."""

    kind = "distribution"
    column: str
    unit: str | None
    min: float
    median: float
    p95: float
    max: float
    bins: pl.DataFrame
    is_clipped: bool
    """Whether the last bin also holds all larger values."""


@dataclass(frozen=True)
class CommonValues(Fact):
    """The commonest value of a category. Further rows of its evidence are the next ones."""

    kind = "frequency"
    column: str
    value: str | None
    share: float


@dataclass(frozen=True)
class Outliers(Fact):
    """A few rows whose values lie far from all others."""

    kind = "anomaly"
    column: str
    unit: str | None
    rows: int
    furthest: float
    furthest_other: float
    mean: float
    mean_of_others: float


@dataclass(frozen=True)
class Correlation(Fact):
    """Two measures that rise or fall together. `points` has `left` as `x` and `right` as `y`."""

    kind = "association"
    left: str
    right: str
    right_unit: str | None
    rank_correlation: float
    rows: int
    is_sampled: bool
    points: pl.DataFrame


@dataclass(frozen=True)
class CategoryLink(Fact):
    """A value of the category `right` that is more common where `left` has a certain value."""

    kind = "association"
    left: str
    left_value: object
    right: str
    right_value: object
    share: float
    share_of_others: float
    by_group: pl.DataFrame
    """The share as `value` for each `label` of `left`, with `left_value` in the first row."""


@dataclass(frozen=True)
class CommonPhrases(Fact):
    """The commonest phrase in a column of text. Further rows of its evidence are the next ones."""

    kind = "text"
    column: str
    phrase: str
    rows: int


@dataclass(frozen=True)
class CommonIdentifier(Fact):
    """The name of a machine, an order or an error that is in far more texts than any other."""

    kind = "text"
    column: str
    name: str
    rows: int
