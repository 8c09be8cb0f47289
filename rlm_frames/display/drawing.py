"""Draw a Chart with matplotlib, leaving the user's pyplot state and settings as they were."""

import io
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlm_frames.display import marks
from rlm_frames.display.axes import inches, wrapped
from rlm_frames.evidence.charts import Chart

# Narrow enough to be read on a phone.
_WIDTH, _LINE, _OVERVIEW = 5.2, 0.16, 0.95
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,
    "text.color": marks.INK,
    "axes.edgecolor": marks.GREY,
    "axes.labelcolor": "#57606A",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.xmargin": 0.01,
    "xtick.color": marks.GREY,
    "ytick.color": marks.GREY,
    "xtick.labelcolor": marks.INK,
    "ytick.labelcolor": marks.INK,
    "grid.color": "#E6E9EC",
    "svg.fonttype": "none",
    "svg.hashsalt": "rlm-frames",
}
_CJK_FONTS = (
    r"Noto Sans CJK|Source Han Sans|PingFang|Hiragino Sans|Microsoft YaHei|Yu Gothic|Malgun|WenQuanYi"
)
# The style is set for the whole process while a chart is drawn.
_STYLING = threading.RLock()


class NotebookFigure(Figure):
    """A figure that a notebook can display without its being registered with pyplot."""

    def _repr_svg_(self) -> str:
        buffer = io.StringIO()
        with _own_style(), warnings.catch_warnings():
            # The browser sets the text, so a glyph that matplotlib's font lacks does no harm.
            warnings.filterwarnings("ignore", "Glyph .* missing|AutoDateLocator")
            self.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        svg = "<svg" + buffer.getvalue().partition("<svg")[2]
        return re.sub(r"""(<text [^>]*?)'DejaVu Sans'[^;"]*""", r"\1system-ui, sans-serif", svg)


@cache
def _fonts() -> list[str]:
    installed = sorted({font.name for font in font_manager.fontManager.ttflist})
    return ["DejaVu Sans", *[name for name in installed if re.match(_CJK_FONTS, name)][:2]]


@contextmanager
def _own_style() -> Iterator[None]:
    defaults = {key: value for key, value in dict.items(mpl.rcParamsDefault) if not key.startswith("backend")}
    with _STYLING, mpl.rc_context(defaults | _STYLE):
        yield


def draw(chart: Chart) -> NotebookFigure:
    rows = len(marks.labels_of(chart))
    title = wrapped(chart.title, (_WIDTH - 0.15) / 1.25, 3)
    with _own_style():
        if re.search("[\u2e80-\ud7ff]", str([chart.title, chart.x_label, chart.y_label, chart.frame.rows()])):
            mpl.rcParams["font.family"] = _fonts()
        above = 0.2 + 0.18 * len(title.splitlines()) + _LINE * _legend_lines(chart)
        below = 0.55 + _LINE * (
            chart.kind == "boxes" or (chart.kind == "bars" and "low" in chart.frame.columns)
        )
        below += _OVERVIEW * (chart.whole is not None) + 0.55 * (chart.kind == "heatmap")
        inside = rows * (0.34 if marks.has_labels_above(chart) else 0.22) + 0.1 if rows else 1.7
        drawn = NotebookFigure(figsize=(_WIDTH, height := above + inside + below))
        drawn.suptitle(title, x=0.015, y=1 - 0.08 / height, ha="left", fontsize=10, fontweight="bold")
        axes, is_named = drawn.add_subplot(), chart.kind == "heatmap" or marks.has_labels_above(chart)
        axes.set_xlabel(wrapped(chart.x_label, 3.6, 1))
        axes.set_ylabel("" if is_named else wrapped(chart.y_label, min(inside + 0.5, 1.9), 3))
        if chart.frame.height:
            marks.MARKS[chart.kind](axes, chart)
        left, right = min(max(_left_inches(axes), 0.25) / _WIDTH, 0.5), 1 - 0.25 / _WIDTH
        drawn.subplots_adjust(left=left, right=right, bottom=below / height, top=1 - above / height)
        if chart.whole is not None:
            marks.overview(drawn.add_axes((left, 0.5 / height, right - left, 0.4 / height)), chart, axes)
    return drawn


def _legend_lines(chart: Chart) -> int:
    if chart.kind != "series":
        return 0
    groups = chart.frame["group"].n_unique() if "group" in chart.frame.columns else 1
    return math.ceil(groups / 2) if groups > 1 else int("low" in chart.frame.columns)


def _left_inches(axes: Axes) -> float:
    ticks = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    return (
        max(map(inches, ticks), default=0)
        + 0.1
        + 0.1 * bool(ticks)
        + 0.17 * len(axes.get_ylabel().splitlines())
    )
