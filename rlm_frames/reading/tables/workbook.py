"""One sheet of a workbook as a grid of cells."""

import io
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
lazy from python_calamine import CalamineError, MergedCellsNotSupported, SheetVisibleEnum

from rlm_frames.base.errors import ReadError, first_line
from rlm_frames.base.formatting import listed
from rlm_frames.reading.files import File
from rlm_frames.reading.state import LINE, ReadState, require_width
from rlm_frames.reading.tables.grid import Grid, cell, grid_of, trimmed

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_DAY_ZERO = datetime(1899, 12, 31)


def read_sheet(file: File, state: ReadState) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.open() as stream:
            book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        sheet = _chosen_sheet(book, state.options.sheet, file)
        others = [other for other in book.sheet_names if other != sheet.name]
        has_unread_cells = state.options.sheet is None and any(_has_cells(book, name) for name in others)
    except CalamineError as error:
        raise ReadError(f"{file.name} is not a workbook that can be read: {first_line(error)}") from error
    require_width(file.name, sheet.width)
    said, more = f"read the sheet {sheet.name}", f"; sheet= reads {listed(others)}." if others else "."
    if has_unread_cells:
        state.doubt("loss", f"{said} and no other{more}", file.name)
    else:
        state.note(said + more, file.name)
    cells = _with_merged_labels(_cells(sheet), sheet, file, state)
    numbered = cells.with_columns(pl.int_range(1, pl.len() + 1).alias(LINE))
    return grid_of(file.name, [trimmed(file.name, numbered, (), state)], state, ",")


def _has_cells(book: CalamineWorkbook, name: str) -> bool:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=False).height > 0
    except CalamineError:
        # A damaged sheet may hold anything, and must not stop another being read.
        return True


def _chosen_sheet(book: CalamineWorkbook, wanted: str | None, file: File) -> CalamineSheet:
    if not book.sheet_names:
        raise ReadError(f"{file.name} is a workbook with no sheets. It may be damaged.")
    if wanted is not None and wanted not in book.sheet_names:
        raise ReadError(f"{file.name} has no sheet {wanted!r}. It has {listed(book.sheet_names, 20)}.")
    hidden = {one.name for one in book.sheets_metadata if one.visible != SheetVisibleEnum.Visible}
    for name in book.sheet_names if wanted is None else [wanted]:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        except MergedCellsNotSupported:
            sheet = book.get_sheet_by_name(name)
        if sheet.height and name not in hidden:
            break
    return sheet


def _cells(sheet: CalamineSheet) -> pl.DataFrame:
    """Return the cells as text, from the first row of the sheet and its first column that has a value."""
    above = [None] * (sheet.start[0] if sheet.start else 0)
    columns = enumerate(zip(*sheet.to_python(), strict=True))
    cells = pl.DataFrame([pl.Series(cell(i), [*above, *map(_text, own)], pl.String) for i, own in columns])
    # A workbook does not tell dates from midnights.
    return cells.select(pl.all().str.replace(r"^([0-9-]{10}) 00:00:00$", "$1"))


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return value or None
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, date) and (value.year, value.month) == (1900, 1):
        # A duration of over a day, such as 26:30, is stored as that long after day zero.
        value = datetime.fromisoformat(str(value)) - _DAY_ZERO
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value < timedelta())}{hours:02}{_to_milliseconds((_DAY_ZERO + rest).time())[2:]}"
    return _to_milliseconds(value) if isinstance(value, datetime | time) else str(value).lower()


def _to_milliseconds(value: datetime | time) -> str:
    return str(value)[: -3 if value.microsecond else None]


def _with_merged_labels(
    cells: pl.DataFrame, sheet: CalamineSheet, file: File, state: ReadState
) -> pl.DataFrame:
    """Repeat a label down the rows that it spans. A number stays in its first, so that sums hold."""
    spans: dict[int, list[tuple[int, int]]] = {}
    offset = sheet.start[1] if sheet.start else 0
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and 0 <= left - offset < cells.width and top < cells.height:
            spans.setdefault(left - offset, []).append((top, min(bottom, cells.height - 1)))
    for position, own in spans.items():
        column, origins = cells.to_series(position), np.arange(cells.height)
        is_label = column.cast(pl.Float64, strict=False).is_null().to_numpy()
        for top, bottom in (span for span in own if is_label[span[0]]):
            origins[top : bottom + 1] = top
            state.note("a label in merged cells was given to each row that it spans.", file.name)
        cells = cells.with_columns(column.gather(origins))
    return cells
