"""Cut the table out of a grid: name its columns, and list the lines around it that are not rows."""

import math
from collections.abc import Iterator

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.base.formatting import clipped, counted, listed
from rlm_frames.engine.masking import masked
from rlm_frames.engine.sql import distinct_names
from rlm_frames.reading.state import LINE, ReadState
from rlm_frames.reading.tables.columns import TextTable
from rlm_frames.reading.tables.footer import first_footnote, rows_before, second_table
from rlm_frames.reading.tables.grid import Grid, Row, cell
from rlm_frames.reading.tables.header import HEAD_ROWS, Top, find_top
from rlm_frames.reading.tables.totals import find_totals

_TAIL_ROWS = 40
_IS_EMPTY = pl.all_horizontal(pl.exclude(LINE).is_null())


def cut_out_table(grid: Grid, state: ReadState) -> TextTable:
    head = grid.head(HEAD_ROWS + (state.options.header or 0))
    if not any(row.filled for row in head):
        return TextTable(grid.source, [], lambda drain: iter(()))
    top = find_top(head, state.options.header)
    if state.options.header and top.header is None:
        raise ReadError(f"Line {state.options.header} of {grid.source} is empty or absent. Check header=.")
    header_line = top.header and top.header.line
    titles = [row for row in head if row.filled and row.line < top.first_line and row.line != header_line]
    if titles:
        first = clipped(masked(" ".join(titles[0].filled)), 120)
        state.note(f'left out {counted(len(titles), "line")} above the table, from "{first}".', grid.source)

    line = pl.col(LINE)
    # Each line gets the first reason that fits it.
    reasons = {"empty": _IS_EMPTY, "above the table": line < top.first_line}
    if top.header is not None and grid.width > 1:
        same = [pl.col(cell(p)).eq_missing(text) for p, text in enumerate(top.header.cells[:20])]
        reasons["the header again"] = pl.all_horizontal(same)
    if not state.options.keep_footer:
        reasons |= _below_the_rows(grid, top, titles, ~pl.any_horizontal(reasons.values()), state)
    if grid.width == 1:
        # In a single column, an empty line between values is a missing value.
        last = max((row.line for row in rows_before(grid, math.inf, top, 1)), default=0)
        if grid.where(_IS_EMPTY, line < last).height < last / 2 - 1:
            reasons["empty"] = _IS_EMPTY & ~line.is_between(top.first_line, last)

    is_left_out = pl.any_horizontal(reasons.values())
    left_out = grid.where(is_left_out)
    left_out_lines = left_out[LINE]
    rest = left_out.filter(line != top.header.line) if top.header else left_out
    for reason, applies in reasons.items():
        grid.leave_out(rest.filter(applies), reason, state)
        rest = rest.remove(applies)
    if short := sorted(set(grid.short_lines) - set(left_out_lines)):
        said = f"{counted(len(short), 'row')} had fewer cells than most, the first on line {short[0]:,}"
        state.doubt("loss", f"{said}; the last cells of such a row are null.", grid.source)

    def body(drain: bool) -> Iterator[pl.DataFrame]:
        for batch in grid.batches(drain):
            is_out = batch[LINE].is_in(left_out_lines.implode())
            yield batch.filter(~is_out) if is_out.any() else batch

    names = _column_names(grid, top, body(False), state)
    return TextTable(
        grid.source,
        list(names.values()),
        lambda drain: (batch[[LINE, *names]].rename(names) for batch in body(drain)),
        grid.separator,
    )


def _below_the_rows(
    grid: Grid, top: Top, titles: list[Row], body: pl.Expr, state: ReadState
) -> dict[str, pl.Expr]:
    line, reasons = pl.col(LINE), {}
    end: float = math.inf
    if (second := second_table(grid, top, titles)) is not None:
        end, reasons["part of a further table"] = second, line >= second
        said = f"only the first table was read; another follows line {second:,}, and header= reads that one."
        state.doubt("loss", said, grid.source)
    tail = rows_before(grid, end, top, _TAIL_ROWS)
    if (footnote := first_footnote(tail, top)) is not None:
        end, reasons["a note below the table"] = footnote, line >= footnote
        state.note(f"left out the notes below the table, from line {footnote:,}.", grid.source)
    totals, doubtful = find_totals(grid, top, body & (line < end), [row for row in tail if row.line < end])
    if totals:
        reasons["a total of other rows"] = line.is_in(totals)
        lines = listed([f"{total:,}" for total in totals], 5)
        state.note(f"left out {counted(len(totals), 'total')} of other rows, on line {lines}.", grid.source)
    for kept in doubtful:
        said = f"line {kept:,} is called a total but is not the sum of the rows, so it was kept."
        state.doubt("guess", said, grid.source)
    return reasons


def _column_names(grid: Grid, top: Top, body: Iterator[pl.DataFrame], state: ReadState) -> dict[str, str]:
    written = top.header.cells if top.header else (None,) * grid.width
    empty = {cell(p) for p, name in enumerate(written) if name is None}
    for batch in body if empty else ():
        empty = {name for name in empty if batch[name].null_count() == batch.height}
    kept = {
        cell(p): name and " ".join(name.split()) for p, name in enumerate(written) if cell(p) not in empty
    }
    names = distinct_names(kept.values(), [LINE])
    if top.header is None:
        state.note(
            "the first row holds data, so the columns are numbered; header=1 overrides that.", grid.source
        )
    elif made := [new for new, old in zip(names, kept.values(), strict=True) if new != old]:
        state.note(f"blank or repeated column names became {listed(made)}.", grid.source)
    if empty:
        state.note(f"left out {counted(len(empty), 'column')} with neither name nor values.", grid.source)
    return dict(zip(kept, names, strict=True))
