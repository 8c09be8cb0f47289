"""Facts about the themes that analysts found in texts. `example` is the text of one of a theme's rows."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from rlm_frames.evidence.facts.fact import Fact


@dataclass(frozen=True)
class ThemeFact(Fact):
    """Something about one theme, which `rows` rows have."""

    kind = "theme"
    theme: str
    rows: int
    example: str
    has_unlabelled: bool
    """Whether some rows have no text or got no answer. Shares by time and group leave those out."""


@dataclass(frozen=True)
class CommonThemes(ThemeFact):
    """The commonest themes, of which this is the first."""


@dataclass(frozen=True)
class ThemeTrend(ThemeFact):
    """A theme whose share of the rows rises or falls. `points` has the share `y` at each time `x`."""

    earliest_third: float
    latest_third: float
    points: pl.DataFrame


@dataclass(frozen=True)
class ThemePeriod(ThemeFact):
    """A theme that comes mostly in one period. `change` is new, vanished or burst."""

    change: str
    start: datetime
    end: datetime
    rows_within: int
    share_within: float
    share_outside: float
    points: pl.DataFrame


@dataclass(frozen=True)
class ThemeGroup(ThemeFact):
    """A theme that is far commoner where a column has one value. The evidence has a row for each value."""

    column: str
    value: object
    rows_within: int
    share_within: float
    share_outside: float
