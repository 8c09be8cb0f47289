"""The marks of each kind of chart."""

from collections.abc import Callable

import matplotlib as mpl
import matplotlib.dates as mdates
import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm

from rlm_frames.base.formatting import figure
from rlm_frames.display.axes import dated, fitted, inches, measured
from rlm_frames.evidence.charts import Chart

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, PALE, INK, GREY = "#0072B2", "#D55E00", "#8FBBD9", "#24292F", "#8C959F"
_LINES = ((BLUE, "-"), (ORANGE, "-"), ("#009E73", "--"), ("#CC79A7", "-."), ("#E69F00", ":"), (INK, "--"))
_BESIDE_INCHES, _ABOVE_INCHES, _LEGEND_INCHES = 1.5, 4.6, 1.7


def labels_of(chart: Chart) -> pl.Series:
    """The names of the rows, in a chart that has rows."""
    if "label" not in chart.frame.columns:
        return pl.Series(dtype=pl.String)
    labels = chart.frame["label"].fill_null("(missing)")
    return labels.unique(maintain_order=True) if chart.kind == "heatmap" else labels


def has_labels_above(chart: Chart) -> bool:
    """Say whether the labels are so long that each must stand above its bar."""
    return any(inches(label[:200]) > _BESIDE_INCHES for label in labels_of(chart))


def _label_rows(axes: Axes, chart: Chart) -> float:
    """Name the rows, and return how thick their marks may be."""
    labels = labels_of(chart)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    if not has_labels_above(chart):
        axes.set_yticks(range(len(labels)), [fitted(label, _BESIDE_INCHES) for label in labels])
        axes.set_ylim(len(labels) - 0.5, -0.5)
        return 0.7
    axes.set_yticks([])
    axes.set_ylim(len(labels) - 0.65, -0.75)
    for row, label in enumerate(labels):
        words = fitted(label, _ABOVE_INCHES * 9 / 8.5)
        axes.text(0, row - 0.22, words, transform=axes.get_yaxis_transform(), va="bottom", fontsize=8.5)
    return 0.38


def _colours(chart: Chart) -> list[str]:
    return [BLUE if chart.highlight in (None, label) else PALE for label in chart.frame["label"]]


def _series(axes: Axes, chart: Chart) -> None:
    frame, scale = chart.frame, measured(axes.yaxis, chart.frame["y"], chart.unit)
    lines = frame.partition_by("group", maintain_order=True) if "group" in frame.columns else [frame]
    lines.sort(key=lambda line: len(lines) > 1 and line["group"][0] == chart.highlight)
    times, first, keys = dated(axes, pl.concat(line["x"] for line in lines)), 0, list[tuple[Artist, str]]()
    for line, (colour, dashes) in zip(lines, _LINES, strict=False):
        x, first = times[first : first + line.height], first + line.height
        marker = "o" if line.height <= 40 else None
        (drawn,) = axes.plot(
            x, line["y"] / scale, dashes, color=colour, linewidth=1.2, marker=marker, markersize=3
        )
        keys += [(drawn, fitted(line["group"][0], _LEGEND_INCHES))] if len(lines) > 1 else []
        if "low" in line.columns:
            low, high = (line[end].to_numpy() / scale for end in ("low", "high"))
            band = axes.fill_between(
                x, low, high, color=colour if len(lines) > 1 else GREY, alpha=0.25, linewidth=0
            )
            keys += [(band, chart.band)] if len(lines) == 1 else []
    shade_periods(axes, chart)
    if keys:
        axes.legend(
            *zip(*keys, strict=True),
            frameon=False,
            ncols=2,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            borderpad=0,
            borderaxespad=0.3,
            fontsize=8.5,
        )


def shade_periods(axes: Axes, chart: Chart) -> None:
    left, right = axes.get_xlim()
    for period in chart.periods:
        start, end = mdates.date2num([time.replace(tzinfo=None) for time in period])
        margin = (right - left) / 250
        axes.axvspan(start - margin, end + margin, color=ORANGE, alpha=0.2, linewidth=0)
    axes.set_xlim(left, right)


def overview(axes: Axes, chart: Chart, detail: Axes) -> None:
    """Draw the whole series small, with a frame around the part that `detail` shows."""
    assert chart.whole is not None
    axes.set_xlabel("the whole series")
    axes.plot(dated(axes, chart.whole["x"]), chart.whole["y"], color=BLUE, linewidth=0.6)
    shade_periods(axes, chart)
    axes.axvspan(*detail.get_xlim(), fill=False, edgecolor=INK, linewidth=1, zorder=3)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _bars(axes: Axes, chart: Chart) -> None:
    frame, values = chart.frame, chart.frame["value"].fill_null(0)
    scale, rows = measured(axes.xaxis, values, chart.unit), range(len(values))
    axes.barh(rows, values / scale, color=_colours(chart), height=_label_rows(axes, chart))
    ends = values
    if "low" in frame.columns:
        low, ends = (frame[end].fill_null(values) for end in ("low", "high"))
        axes.hlines(rows, low / scale, ends / scale, color=INK, linewidth=1.3)
        axes.set_xlabel(f"{axes.get_xlabel()}\nline: {chart.band}")
    for row, value, end in zip(rows, frame["value"], ends, strict=True):
        at = (max(end, 0) / scale, row)
        axes.annotate(
            figure(value, chart.unit), at, (4, 0), textcoords="offset points", va="center", fontsize=8.5
        )
    axes.margins(x=0.2)
    axes.xaxis.grid(not has_labels_above(chart))


def _boxes(axes: Axes, chart: Chart) -> None:
    scale = measured(axes.xaxis, pl.concat([chart.frame["p5"], chart.frame["p95"]]), chart.unit)
    p5, p25, median, p75, p95 = (
        chart.frame[name].to_numpy() / scale for name in ("p5", "p25", "median", "p75", "p95")
    )
    rows = np.arange(chart.frame.height)
    axes.hlines(rows, p5, p95, color=GREY, linewidth=1, zorder=1)
    axes.barh(rows, p75 - p25, left=p25, color=_colours(chart), height=0.85 * _label_rows(axes, chart))
    axes.use_sticky_edges = False
    axes.scatter(median, rows, color="white", edgecolor=INK, s=18, zorder=3)
    axes.set_xlabel(f"{axes.get_xlabel()}\ndot: median; bar: middle half; line: 5% to 95%")


def _histogram(axes: Axes, chart: Chart) -> None:
    start, end, counts = (chart.frame[name] for name in ("start", "end", "value"))
    scale = measured(axes.xaxis, end, chart.unit)
    measured(axes.yaxis, counts, None)
    axes.xaxis.grid(False)
    axes.bar(
        start / scale,
        counts,
        (end - start) / scale,
        align="edge",
        color=BLUE,
        edgecolor="white",
        linewidth=0.5,
    )


def _heatmap(axes: Axes, chart: Chart) -> None:
    cells = chart.frame["value"].to_numpy().astype(float).reshape(len(labels_of(chart)), -1)
    times = dated(axes, chart.frame["x"].head(cells.shape[1]))
    end = times[-1] + (times[-1] - times[-2] if len(times) > 1 else 1)
    # Each row is twenty pixels high, of which those under its label are left clear.
    filled = round(20 * _label_rows(axes, chart) + 1)
    pixels = np.where(
        np.tile(np.arange(20) < filled, len(cells))[:, None], np.repeat(cells, 20, axis=0), np.nan
    )
    blues = LinearSegmentedColormap.from_list("blues", mpl.colormaps["Blues"](np.linspace(0.3, 1, 8)))
    smallest = min(cells[cells != 0].min(initial=np.inf), cells.max() / 2 or 0.5)
    top, limits = -filled / 40, axes.get_ylim()
    image = axes.imshow(
        np.where(pixels == 0, smallest - abs(smallest) - 1, pixels),
        blues.with_extremes(under="#EEF1F4", bad="none"),
        PowerNorm(0.5, vmin=smallest, vmax=max(cells.max(), smallest + 1e-9)),
        aspect="auto",
        extent=(times[0], end, top + len(cells), top),
        interpolation="none",
    )
    axes.set_ylim(limits)
    below = axes.figure.add_axes(
        (0.3, 0.42 / (height := axes.figure.bbox.height / axes.figure.dpi), 0.45, 0.08 / height)
    )
    axes.figure.colorbar(
        image, below, orientation="horizontal", label=fitted(chart.y_label, 4.5)
    ).outline.set_visible(False)
    below.locator_params(nbins=4)


def _scatter(axes: Axes, chart: Chart) -> None:
    measured(axes.xaxis, chart.frame["x"], None)
    scale = measured(axes.yaxis, chart.frame["y"], chart.unit)
    axes.plot(
        chart.frame["x"],
        chart.frame["y"] / scale,
        "o",
        color=BLUE,
        alpha=0.4,
        markersize=3,
        markeredgewidth=0,
    )


MARKS: dict[str, Callable[[Axes, Chart], None]] = {
    "series": _series,
    "bars": _bars,
    "boxes": _boxes,
    "histogram": _histogram,
    "heatmap": _heatmap,
    "scatter": _scatter,
}
