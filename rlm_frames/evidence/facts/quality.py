"""Facts that can make an exact figure mislead."""

from dataclasses import dataclass
from datetime import datetime

from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.facts.series import SeriesFact


@dataclass(frozen=True)
class AffectedRows(Fact):
    """The number and share of rows that have some fault in a column."""

    kind = "coverage"
    column: str
    rows: int
    share: float


@dataclass(frozen=True)
class UnusableValues(AffectedRows):
    """Numbers that are no measurements. Further rows of the evidence are other columns that have them."""

    sentinel: float | None
    """A stand-in for a missing value, such as -999, or None for NaN and infinity."""


@dataclass(frozen=True)
class MissingValues(AffectedRows):
    """The column that is most often null. Further rows of the evidence are the next ones."""


@dataclass(frozen=True)
class StrayTimes(AffectedRows):
    """Times that are far from all others, such as 1900-01-01."""


@dataclass(frozen=True)
class NegativeDurations(AffectedRows):
    """Rows whose end, in `column`, is before their start."""

    start_column: str


@dataclass(frozen=True)
class OpenRecords(AffectedRows):
    """Rows that lack their end, in `column`, or their start."""

    start_column: str


@dataclass(frozen=True)
class RepeatedRows(Fact):
    """Rows that equal an earlier row in every column."""

    kind = "coverage"
    repeats: int
    rows: int


@dataclass(frozen=True)
class PartialPeriod(Fact):
    """A first or last year, month or day that the rows cover only from `start` to `end`."""

    kind = "coverage"
    label: str
    period: str
    start: datetime
    end: datetime
    rows: int


@dataclass(frozen=True)
class PartialGroup(SeriesFact):
    """A group that enters the data late, or else leaves it early."""

    kind = "coverage"
    column: str
    value: object
    is_late: bool
    first: datetime
    last: datetime
    rows: int
