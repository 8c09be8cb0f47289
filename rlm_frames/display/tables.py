"""Frames as the text of a table's cells."""

from dataclasses import dataclass

import polars as pl

from rlm_frames.base.formatting import clipped, figure
from rlm_frames.display.text import one_line
from rlm_frames.engine.fetching import within_python

_MOST_COLUMNS = 16
_SHARES = ("share", "usual_share", "share_of_others", "share_low", "share_high")


@dataclass(frozen=True)
class Table:
    """The cells to show. A column is a name and whether it is numeric; the sizes are the whole frame's."""

    columns: list[tuple[str, bool]]
    rows: list[list[str]]
    height: int
    width: int


def table(frame: pl.DataFrame, most_rows: int, cell_chars: int = 200, *, is_raw: bool = False) -> Table:
    """Format a frame's first rows. With `is_raw`, numbers get no rounding and no separators."""
    top = within_python(frame.head(most_rows))
    filled = [column for column in top if column.null_count() < len(column) or frame.is_empty() or is_raw]
    shown = filled[:_MOST_COLUMNS]
    cells = [
        [_cell(value, column.name, cell_chars, is_raw) for value in column.to_list()] for column in shown
    ]
    columns = [(short(column.name, cell_chars), column.dtype.is_numeric()) for column in shown]
    return Table(columns, [list(row) for row in zip(*cells, strict=True)], frame.height, len(filled))


def short(text: str, length: int) -> str:
    """Mask before cutting, since half a secret matches no pattern."""
    return clipped(one_line(text[: length + 2_000]), length)


def _cell(value: object, column: str, length: int, is_raw: bool) -> str:
    if value is None:
        return ""
    is_share = column in _SHARES and isinstance(value, float) and 0 <= value <= 1
    return short(str(value) if is_raw else figure(value, "percent" if is_share else None), length)
