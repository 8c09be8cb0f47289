"""One sheet of a workbook as a grid of cells."""

from __future__ import annotations

import io
from datetime import datetime

import numpy as np
import polars as pl

from rlm_frames.base.errors import ReadError, first_line
from rlm_frames.base.formatting import listed
from rlm_frames.reading.files import File
from rlm_frames.reading.job import LINE, Job, require_width
from rlm_frames.reading.tables.grid import Grid, cell, grid_of, trimmed


def read_sheet(file: File, job: Job) -> Grid:
    import fastexcel

    try:
        with file.open() as stream:
            book = fastexcel.read_excel(content := stream.read())
        wanted = job.options.sheet
        if wanted is not None and wanted not in book.sheet_names:
            raise ReadError(f"{file.name} has no sheet {wanted!r}. It has {listed(book.sheet_names, 20)}.")
        for name in book.sheet_names if wanted is None else [wanted]:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height and (sheet.visible == "visible" or wanted):
                break
        require_width(file.name, sheet.width)
        texts = sheet.to_polars()
        # fastexcel rounds the numbers that it writes as text, so they are read again as numbers.
        numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        raise ReadError(f"{file.name} is not a workbook that can be read: {first_line(error)}") from error
    others = [other for other in book.sheet_names if other != name]
    job.note(f"read the sheet {name}" + (f"; sheet= reads {listed(others)}." if others else "."), file.name)
    cells = pl.DataFrame(
        [_exact(*pair).alias(cell(i)) for i, pair in enumerate(zip(texts, numbers, strict=True))]
    )
    cells = _with_merged_labels(cells, content, name, file, job)
    numbered = cells.with_columns(pl.int_range(1, pl.len() + 1).alias(LINE))
    return grid_of(file.name, [trimmed(file.name, numbered, (), job)], job, ",")


def _with_merged_labels(
    cells: pl.DataFrame, content: bytes, sheet: str, file: File, job: Job
) -> pl.DataFrame:
    """Repeat a label down the rows that it spans. A number stays in its first, so that sums hold."""
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        found = book.get_sheet_by_name(sheet, load_merged_cells=True)
    except python_calamine.MergedCellsNotSupported:
        return cells
    except python_calamine.CalamineError as error:
        raise ReadError(f"{file.name} is not a workbook that can be read: {first_line(error)}") from error
    spans: dict[int, list[tuple[int, int]]] = {}
    # fastexcel starts at the first column that has a value.
    offset = found.start[1] if found.start else 0
    for (top, left), (bottom, right) in found.merged_cell_ranges or ():
        if left == right and 0 <= left - offset < cells.width and top < cells.height:
            spans.setdefault(left - offset, []).append((top, min(bottom, cells.height - 1)))
    for position, own in spans.items():
        column, origins = cells.to_series(position), np.arange(cells.height)
        is_label = column.cast(pl.Float64, strict=False).is_null().to_numpy()
        for top, bottom in (span for span in own if is_label[span[0]]):
            origins[top : bottom + 1] = top
            job.note("a label in merged cells was given to each row that it spans.", file.name)
        cells = cells.with_columns(column.gather(origins))
    return cells


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    text, number = pl.col("text"), pl.col("number")
    was_rounded = text.str.contains(r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$") & (
        text.cast(pl.Float64, strict=False) != number
    )
    exact = pl.when(was_rounded).then(number.cast(pl.String)).otherwise(text)
    # A workbook does not tell dates from midnights, and keeps a time of day on its day zero.
    time = exact.str.extract(r"^(?:1899-12-31|1900-01-..) .*", 0).str.to_datetime("%F %T%.f", strict=False)
    # A duration of over a day, such as 26:30, is kept as that long after day zero.
    hours = (time - datetime(1899, 12, 31)).dt.total_hours()
    exact = pl.when(hours >= 24).then(hours.cast(pl.String) + exact.str.slice(13)).otherwise(exact)
    tidy = exact.str.replace(r"^1899-12-3[01] ([0-9:.]+)$", "$1").str.replace(
        r"^([0-9-]{10}) 00:00:00$", "$1"
    )
    return pl.DataFrame({"text": texts, "number": numbers}).select(tidy).to_series()
