"""Draw a Chart with matplotlib, leaving the user's pyplot state and settings as they were."""

from __future__ import annotations

import io
import textwrap
import unicodedata
import warnings
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import matplotlib.dates as mdates
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from rlm_frames.core.charts import Chart
from rlm_frames.core.figures import clipped, figure, number
from rlm_frames.display.text import one_line

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
_BLUE, _ORANGE, _PALE, _INK = "#0072B2", "#D55E00", "#8FBBD9", "#24292F"
_WIDTH, _TITLE_CHARS, _LABEL_CHARS = 6.6, 74, 44
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,
    "text.color": _INK,
    "axes.edgecolor": "#8C959F",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E6E9EC",
    "svg.fonttype": "none",
    "svg.hashsalt": "rlm-frames",
}
_STEPS = (1, 2, 5, 10)
_TIME_SCALES = (("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1))


class NotebookFigure(Figure):
    """A figure that a notebook shows although pyplot has never heard of it."""

    def _repr_svg_(self) -> str:
        buffer = io.StringIO()
        with _own_style(), warnings.catch_warnings():
            # The browser sets the text, so a glyph that matplotlib's font lacks does no harm.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        return "<svg" + buffer.getvalue().partition("<svg")[2]


def _own_style() -> AbstractContextManager[None]:
    defaults = {key: value for key, value in dict.items(mpl.rcParamsDefault) if not key.startswith("backend")}
    return mpl.rc_context(defaults | _STYLE)


def draw(chart: Chart) -> NotebookFigure:
    has_rows = chart.kind in ("bars", "boxes", "heatmap")
    rows = chart.frame["label"].n_unique() if has_rows else 0
    title = textwrap.wrap(clipped(one_line(chart.title), 2 * _TITLE_CHARS - 10), _TITLE_CHARS)
    height = (0.9 + rows * (0.21 if rows <= 12 else 0.15) if has_rows else 2.5) + 0.18 * len(title)
    with _own_style():
        drawn = NotebookFigure(figsize=(_WIDTH, height))
        drawn.suptitle(
            "\n".join(title), x=0.015, y=1 - 0.08 / height, ha="left", fontsize=10, fontweight="bold"
        )
        axes = drawn.add_subplot()
        axes.set_xlabel(_short(chart.x_label, 80))
        axes.set_ylabel("" if has_rows else "\n".join(textwrap.wrap(_short(chart.y_label, 56), 30)))
        if chart.frame.height:
            _DRAWERS[chart.kind](axes, chart)
        _fit_margins(drawn, axes, len(title))
    return drawn


def _fit_margins(drawn: Figure, axes: Axes, title_lines: int) -> None:
    """Leave room for the text by its length. Matplotlib's own layout takes as long as all the drawing."""
    ticks = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    widest = max((sum(map(_inches, tick)) for tick in ticks), default=0)
    side, below = (len(label.splitlines()) for label in (axes.get_ylabel(), axes.get_xlabel()))
    width, height = drawn.get_size_inches()
    drawn.subplots_adjust(
        left=min((0.22 + widest + 0.17 * side) / width, 0.55),
        right=1 - (0.45 if drawn.axes[1:] else 0.25) / width,
        bottom=(0.36 + 0.15 * max(below, 1)) / height,
        top=1 - (0.2 + 0.18 * title_lines) / height,
    )


def _inches(character: str) -> float:
    if unicodedata.east_asian_width(character) in ("W", "F") or character in "MWmw@%<>=":
        return 0.115
    return 0.042 if character in " .,:;/()[]fijlrtI" else 0.08


def _short(text: str, length: int = _LABEL_CHARS) -> str:
    text = one_line(text)
    # Paths and messages often differ only at their ends.
    return text if len(text) <= length else f"{text[: length * 3 // 5]}…{text[-(length * 2 // 5 - 1) :]}"


def _measured(axis: Axis, values: pl.Series, unit: str | None) -> float:
    """Label an axis of figures, and return what to divide them by so that its ticks are round."""
    scale = 1
    if unit == "seconds":
        largest = values.abs().sort(nulls_last=False)[-1] or 0
        name, scale = next((pair for pair in _TIME_SCALES if largest >= 3 * pair[1]), _TIME_SCALES[-1])
        axis.set_label_text(f"{axis.get_label_text()} ({name})")
    axis.set_major_locator(MaxNLocator(6, steps=_STEPS, integer=values.dtype.is_integer() and scale == 1))
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: figure(value, unit) if unit in ("percent", "bytes") else _tick(value))
    )
    axis.grid(True)
    return scale


def _tick(value: float) -> str:
    for scale, suffix in ((1e12, "tn"), (1e9, "bn"), (1e6, "M")):
        if scale <= abs(value) < 1e15:
            return f"{value / scale:.6g}{suffix}"
    return f"{round(value, 9):,.9g}" if abs(value) >= 1 else number(round(value, 12))


def _dates(axes: Axes, times: pl.Series, most_ticks: int = 8) -> Any:
    """Label the x axis in the data's own wall-clock time, and return the times as numbers."""
    locator = mdates.AutoDateLocator(minticks=3, maxticks=most_ticks)
    formatter = mdates.ConciseDateFormatter(
        locator,
        zero_formats=["", "%Y", "%b", "%d %b", "%H:%M", "%H:%M"],
        offset_formats=["", "%Y", "%b %Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"],
    )
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(formatter)
    zone = times.dtype.time_zone if isinstance(times.dtype, pl.Datetime) else None
    axes.set_xlabel(f"time ({zone})" if zone else "time", loc="left")
    return mdates.date2num(times.dt.replace_time_zone(None).to_numpy())


def _series(axes: Axes, chart: Chart) -> None:
    scale = _measured(axes.yaxis, chart.frame["y"], chart.unit)
    lines = (
        chart.frame.partition_by("group", maintain_order=True)
        if "group" in chart.frame.columns
        else [chart.frame]
    )
    handles = []
    for line in lines:
        colour = _ORANGE if len(lines) > 1 and line["group"][0] == chart.highlight else _BLUE
        marker = "o" if line.height <= 40 else None
        handles += axes.plot(
            line["x"] if line["x"].dtype.is_numeric() else _dates(axes, line["x"]),
            line["y"] / scale,
            color=colour,
            linewidth=1.1,
            marker=marker,
            markersize=3,
        )
    if len(lines) > 1:
        axes.legend(handles, [_short(line["group"][0]) for line in lines], frameon=False)
    left, right = axes.get_xlim()
    for period in chart.periods:
        start, end = mdates.date2num([time.replace(tzinfo=None) for time in period])
        margin = (right - left) / 200
        axes.axvspan(start - margin, end + margin, color=_ORANGE, alpha=0.22, linewidth=0)


def _label_rows(axes: Axes, labels: pl.Series) -> None:
    axes.set_yticks(range(len(labels)), [_short(label) for label in labels], fontsize=8)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def _colours(chart: Chart) -> list[str]:
    return [_BLUE if chart.highlight in (None, label) else _PALE for label in chart.frame["label"]]


def _bars(axes: Axes, chart: Chart) -> None:
    values = chart.frame["value"].fill_null(0)
    scale = _measured(axes.xaxis, values, chart.unit)
    drawn = axes.barh(range(len(values)), values / scale, color=_colours(chart), height=0.72)
    axes.bar_label(drawn, [figure(value, chart.unit) for value in values], padding=3, fontsize=8)
    axes.margins(x=0.16)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=_STEPS, integer=values.dtype.is_integer()))
    _label_rows(axes, chart.frame["label"])


def _boxes(axes: Axes, chart: Chart) -> None:
    scale = _measured(axes.xaxis, pl.concat([chart.frame["p5"], chart.frame["p95"]]), chart.unit)
    p5, p25, median, p75, p95 = (
        chart.frame[name].to_numpy() / scale for name in ("p5", "p25", "median", "p75", "p95")
    )
    rows = np.arange(chart.frame.height)
    axes.hlines(rows, p5, p95, color="#8C959F", linewidth=1, zorder=1)
    axes.barh(rows, p75 - p25, left=p25, color=_colours(chart), height=0.6)
    axes.use_sticky_edges = False
    axes.scatter(median, rows, color="white", edgecolor=_INK, s=18, zorder=3)
    axes.set_xlabel(f"{axes.get_xlabel()}\ndot: median; bar: middle half; line: 5th to 95th percentile")
    _label_rows(axes, chart.frame["label"])


def _histogram(axes: Axes, chart: Chart) -> None:
    start, end, counts = (chart.frame[name] for name in ("start", "end", "value"))
    scale = _measured(axes.xaxis, end, chart.unit)
    _measured(axes.yaxis, counts, None)
    axes.xaxis.grid(False)
    axes.bar(
        start / scale,
        counts,
        (end - start) / scale,
        align="edge",
        color=_BLUE,
        edgecolor="white",
        linewidth=0.5,
    )


def _heatmap(axes: Axes, chart: Chart) -> None:
    labels = chart.frame["label"].unique(maintain_order=True)
    cells = chart.frame["value"].to_numpy().reshape(len(labels), -1)
    times = _dates(axes, chart.frame["x"].head(cells.shape[1]), most_ticks=7)
    end = times[-1] + (times[-1] - times[-2] if len(times) > 1 else 1)
    extent = (times[0], end, len(labels) - 0.5, -0.5)
    colours = mpl.colormaps["viridis_r"].with_extremes(bad="#F6F8FA")
    image = axes.imshow(
        np.where(cells, cells, np.nan),
        colours,
        PowerNorm(0.5, vmin=0),
        aspect="auto",
        extent=extent,
        interpolation="none",
    )
    axes.figure.colorbar(image, ax=axes, label=chart.y_label, pad=0.02)
    _label_rows(axes, labels)


def _scatter(axes: Axes, chart: Chart) -> None:
    _measured(axes.xaxis, chart.frame["x"], None)
    scale = _measured(axes.yaxis, chart.frame["y"], chart.unit)
    axes.plot(
        chart.frame["x"],
        chart.frame["y"] / scale,
        "o",
        color=_BLUE,
        alpha=0.4,
        markersize=3,
        markeredgewidth=0,
    )


_DRAWERS = {
    "series": _series,
    "bars": _bars,
    "boxes": _boxes,
    "histogram": _histogram,
    "heatmap": _heatmap,
    "scatter": _scatter,
}
