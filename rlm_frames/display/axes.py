"""Ticks and labels that a person can read."""

import unicodedata
from typing import Any

import matplotlib.dates as mdates
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from rlm_frames.base.formatting import figure, number
from rlm_frames.display.text import one_line

_STEPS = (1, 2, 5, 10)
_TIME_SCALES = (("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1))


def inches(text: str) -> float:
    """Judge the width of text at 9 points. Measuring it takes matplotlib as long as all the drawing."""
    return sum(map(_character_inches, text))


def _character_inches(character: str) -> float:
    if unicodedata.east_asian_width(character) in ("W", "F") or character in "MWmw@%<>=…":
        return 0.125
    return 0.044 if character in " .,:;/()[]fijlrtI'" else 0.088 if character.isupper() else 0.079


def fitted(text: str, room: float) -> str:
    """Cut the middle out of text that is wider than `room`. Paths and messages often differ at their ends."""
    text = one_line(text if len(text) < 4_000 else f"{text[:2_000]} {text[-2_000:]}")
    kept = min(len(text), int(room / 0.044))
    shown = text if kept == len(text) else text[:kept] + "…"
    while inches(shown) > room:
        kept -= 1
        shown = f"{text[: kept - kept // 3]}…{text[len(text) - kept // 3 :]}"
    return shown


def wrapped(text: str, room: float, most_lines: int) -> str:
    """Break at spaces, or anywhere in a script that has none."""
    rest, lines = one_line(text)[:2_000], list[str]()
    while inches(rest) > room and len(lines) < most_lines - 1:
        end = next(end for end in range(1, len(rest) + 1) if inches(rest[:end]) > room) - 1
        end = space if (space := rest.rfind(" ", 0, end + 1)) > end // 2 else end
        lines, rest = [*lines, rest[:end]], rest[end:].lstrip()
    return "\n".join([*lines, fitted(rest, room)])


def measured(axis: Axis, values: pl.Series, unit: str | None) -> float:
    """Label an axis of figures, and return what to divide them by so that its ticks are round."""
    scale = 1
    if unit == "seconds":
        largest = values.abs().sort(nulls_last=False)[-1] or 0
        name, scale = next((pair for pair in _TIME_SCALES if largest >= 3 * pair[1]), _TIME_SCALES[-1])
        axis.set_label_text(f"{axis.get_label_text()} ({name})")
    axis.set_major_locator(MaxNLocator(5, steps=_STEPS, integer=values.dtype.is_integer() and scale == 1))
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


def dated(axes: Axes, times: pl.Series) -> Any:
    """Label the x axis in the data's own wall-clock time, and return the times as numbers."""
    if times.dtype.is_numeric():
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=_STEPS, integer=bool((times % 1 == 0).all())))
        return times.to_numpy()
    locator = mdates.AutoDateLocator(minticks=3, maxticks=7)
    # Without these, some spans have no step that gives so few ticks.
    locator.intervald[mdates.MINUTELY] = locator.intervald[mdates.SECONDLY] = [1, 2, 5, 10, 15, 30, 60]
    formatter = mdates.ConciseDateFormatter(
        locator,
        formats=["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"],
        zero_formats=["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"],
        offset_formats=["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y"],
    )
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(formatter)
    zone = times.dtype.time_zone if isinstance(times.dtype, pl.Datetime) else None
    axes.set_xlabel((axes.get_xlabel() or "time") + (f" ({zone})" if zone else ""), loc="left")
    return mdates.date2num(times.dt.replace_time_zone(None).to_numpy())
