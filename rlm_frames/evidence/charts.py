"""What a chart shows, apart from how it is drawn."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import polars as pl

ChartKind = Literal["series", "bars", "histogram", "heatmap", "boxes", "scatter"]
MOST_POINTS = 600


@dataclass(frozen=True)
class Chart:
    """A few hundred points at most, in the columns that their kind needs.

    - series: `x, y`, and `group` for several lines or `low, high` for a band
    - bars: `label, value`, and `low, high` for intervals
    - histogram: `start, end, value`
    - heatmap: `x, label, value`
    - boxes: `label, p5, p25, median, p75, p95`
    - scatter: `x, y`
    """

    kind: ChartKind
    title: str
    frame: pl.DataFrame
    x_label: str
    y_label: str
    unit: str | None = None
    """The unit of the measured axis, one of `figures.UNITS`."""
    highlight: str | None = None
    """The label or group that the title is about."""
    periods: tuple[tuple[datetime, datetime], ...] = ()
    """Stretches of a series to shade."""
    band: str = "95% interval"
    """What lies between `low` and `high`."""
    whole: pl.DataFrame | None = None
    """All of a series, where `frame` is only the part around its event."""


def with_peaks(points: pl.DataFrame) -> pl.DataFrame:
    """Reduce a line to the lowest and highest `y` of each stretch, so that no peak is lost."""
    if points.height <= MOST_POINTS:
        return points
    stretch = pl.int_range(pl.len()) // math.ceil(2 * points.height / MOST_POINTS)
    position, y = pl.int_range(pl.len()), pl.col("y")
    return points.filter(((position == y.arg_max()) | (position == y.arg_min())).over(stretch))
