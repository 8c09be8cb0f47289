"""What a chart shows, apart from how it is drawn."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import polars as pl

ChartKind = Literal["series", "bars", "histogram", "heatmap", "boxes", "scatter"]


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
