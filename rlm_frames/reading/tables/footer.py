"""Find where a table ends: before a second table, and before the notes below it."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from rlm_frames.reading.state import LINE
from rlm_frames.reading.tables.casts import MISSING
from rlm_frames.reading.tables.grid import Grid, Row, as_rows, cell
from rlm_frames.reading.tables.header import Top, kinds_of

_NOTE = re.compile(
    r"(?i)[*†‡©]|```|\(?\d+ (rows?|records?)\b|\(\d\) |\[\d\]"
    r"|(sources?|notes?|footnotes?|quelle|fuente|copyright|generated|exported|printed|end of)\b"
)
_MOST_HEADERS = 50


def rows_before(grid: Grid, line: float, top: Top, count: int) -> list[Row]:
    """Return the last rows above `line`, back to the `count` last that are not empty."""
    kept: list[pl.DataFrame] = []
    for batch in grid.batches():
        if batch[LINE][0] < line:
            kept = [*kept[-1:], batch]
    rows = pl.concat(kept).filter(pl.col(LINE) >= top.first_line, pl.col(LINE) < line)
    filled = rows.select(pl.any_horizontal(pl.exclude(LINE).is_not_null())).to_series().arg_true()
    if filled.is_empty():
        return []
    return as_rows(rows[filled.tail(count)[0] : filled[-1] + 1].tail(10 * count))


def second_table(grid: Grid, top: Top, titles: Sequence[Row]) -> int | None:
    """Return the line at which another table starts, with its own title or header after a blank line."""
    probed = list(top.value_columns)[:8]
    if not probed or top.header is None:
        return None
    # Cheap tests first: most tables have no row at all without a digit in these columns.
    worded = [~pl.col(cell(p)).str.contains("[0-9]") & ~pl.col(cell(p)).str.contains(MISSING) for p in probed]
    wordy = grid.where(pl.col(LINE) >= top.first_line, pl.col(cell(probed[0])).str.contains("^[^0-9]+$"))
    headers = wordy.filter(pl.all_horizontal(w.fill_null(True) for w in worded))
    for header in as_rows(headers.head(_MOST_HEADERS)):
        if len(header.filled) < 2 or "number" in kinds_of([header])[0]:
            continue
        near = as_rows(
            grid.where(pl.col(LINE).is_between(max(top.first_line, header.line - 6), header.line + 1))
        )
        above = [row for row in near if row.line < header.line]
        gap = _trailing(above, lambda row: len(row.filled) <= 1)
        is_new_title = any(row.filled and row.filled not in [t.filled for t in titles] for row in gap)
        has_rows = near[-1].line > header.line and len(near[-1].filled) > 1 and len(gap) < len(above)
        if (
            has_rows
            and not all(row.filled for row in gap)
            and (is_new_title or header.cells != top.header.cells)
        ):
            return gap[0].line
    return None


def first_footnote(tail: Sequence[Row], top: Top) -> int | None:
    """Return the line from which the last rows are notes: sparse, without values, and set apart."""
    if not tail or top.fill < 2:
        return None
    kinds = dict(zip((row.line for row in tail), kinds_of(tail), strict=True))

    def holds(row: Row, *wanted: str) -> bool:
        return any(kinds[row.line][position] in wanted for position in top.value_columns)

    def is_marked(row: Row) -> bool:
        return bool(row.filled and _NOTE.match(row.filled[0]))

    def is_sparse(row: Row) -> bool:
        is_thin = len(row.filled) <= max(1, top.fill / 2)
        return (is_thin and not holds(row, "number", "time")) or (
            is_marked(row) and len(row.filled) < top.fill and not holds(row, "number")
        )

    run = _trailing(tail, is_sparse)
    body = tail[: len(tail) - len(run)]
    if not body:
        return None
    longest = max(len(text) for row in body for text in row.filled)
    has_sparse_rows = any(row.filled and is_sparse(row) for row in body)
    for row in run:
        is_sentence = any(len(text) > max(longest, 24) and text.count(" ") >= 4 for text in row.filled)
        if not row.filled or is_marked(row) or is_sentence:
            return row.line
        if holds(row, "text"):
            return row.line if has_sparse_rows else run[0].line
    return None


def _trailing(rows: Sequence[Row], holds: Callable[[Row], bool]) -> Sequence[Row]:
    start = len(rows)
    while start and holds(rows[start - 1]):
        start -= 1
    return rows[start:]
