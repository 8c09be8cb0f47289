"""Rows whose figures are the sums or means of other rows, and would be counted twice."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from rlm_frames.reading.state import LINE
from rlm_frames.reading.tables.grid import Grid, Row, as_rows, cell
from rlm_frames.reading.tables.header import Top
from rlm_frames.reading.tables.numbers import parse_numbers

_WORDS = r"(?:sub-? ?)?(?:totals?|totale|totaal|totaux|sum|summe|suma|gesamt\w*|insgesamt|overall|итого)"
_MEAN = r"^(?i:average|avg\.?|mean|mittelwert|durchschnitt|moyenne|promedio):?$"
_LABEL = rf"(?i)^(?:grand |zwischen)?{_WORDS}(?:$|[ :(])| {_WORDS}:?$|^(?:all|合計|合计|总计)$|{_MEAN}"
_MOST_CANDIDATES = 5_000
_PROBED = 12


def find_totals(grid: Grid, top: Top, body: pl.Expr, tail: Sequence[Row]) -> tuple[list[int], list[int]]:
    """Return the lines of totals, and of a last row that is called a total but does not add up."""
    figures = [p for p, kind in top.value_columns.items() if kind == "number"][:_PROBED]
    rows = [row for row in tail if row.filled]
    if not figures or len(rows) < 3:
        return [], []
    label_columns = sorted({0, *[p for p in range(min(grid.width, 20)) if p not in figures][:3]})
    is_labelled = pl.any_horizontal(pl.col(cell(p)).str.contains(_LABEL) for p in label_columns)
    found = grid.where(is_labelled).filter(body)
    labelled = _without_categories(as_rows(found.head(_MOST_CANDIDATES)), top) if found.height else []
    labelled_lines = {row.line for row in labelled}
    candidates = list(labelled)
    if rows[-1].line not in labelled_lines and _stands_out(rows, figures, top):
        candidates.append(rows[-1])
    if not candidates:
        return [], []
    totals = max(
        (_adding_up(grid, body, candidates, labelled_lines, figures, mark) for mark in ".,"), key=len
    )
    return totals, [rows[-1].line] if rows[-1].line in labelled_lines - set(totals) else []


def _without_categories(rows: Sequence[Row], top: Top) -> list[Row]:
    """Drop full rows whose label recurs: in a long table, "Total" is a value like "Male" and "Female"."""

    def label(row: Row) -> str:
        return next(text for text in row.filled if re.search(_LABEL, text))

    uses = Counter(map(label, rows))
    return [r for r in rows if uses[label(r)] == 1 or len(r.filled) < top.fill or "sub" in label(r).lower()]


def _stands_out(rows: Sequence[Row], figures: Sequence[int], top: Top) -> bool:
    """Tell whether the last row is worth adding up the table for: unlabelled, or longest in its figures."""
    last = rows[-1]
    is_unlabelled = all(text is None for position, text in enumerate(last.cells) if position not in figures)
    if is_unlabelled and len(last.filled) < top.fill:
        return True
    digits = [[len(row.cells[p] or "") for row in rows] for p in figures if last.cells[p]]
    return (
        len(digits) > 1
        and sum(c[-1] >= max(c[:-1]) for c in digits) == len(digits)
        and any(c[-1] > max(c[:-1]) for c in digits)
    )


def _adding_up(
    grid: Grid,
    body: pl.Expr,
    candidates: Sequence[Row],
    labelled: set[int],
    figures: Sequence[int],
    mark: str,
) -> list[int]:
    lines = pl.Series([row.line for row in candidates])
    parts = []
    for batch in grid.batches():
        rows = batch.filter(body)
        values = pl.DataFrame(
            [parse_numbers(rows[cell(p)], mark, pl.Float64()).alias(cell(p)) for p in figures]
        )
        # Even numbers are the stretches between candidates, odd ones the candidates themselves.
        stretch = lines.search_sorted(rows[LINE], "left") + lines.search_sorted(rows[LINE], "right")
        parts.append(values.with_columns(rows=1, stretch=stretch).group_by("stretch").sum())
    sums = {row[0]: row[1:] for row in pl.concat(parts).group_by("stretch").sum().rows()}
    nothing = (0.0,) * (len(figures) + 1)
    above, since, totals = nothing, nothing, list[int]()
    for i, row in enumerate(candidates):
        before, own = sums.get(2 * i, nothing), sums.get(2 * i + 1, nothing)
        above, since = _plus(above, before), _plus(since, before)
        below = (
            _plus(*(part for at, part in sums.items() if at > 1))
            if not above[-1] and len(sums) > 1
            else nothing
        )
        is_labelled = row.line in labelled
        is_sparse = all(text is None for p, text in enumerate(row.cells) if p not in figures)
        least_rows = (1 if totals else 2) if is_labelled else 3
        stated = sum(value != 0 for value in own[:-1])
        needed = max(1, stated / 3) if is_labelled else max(1 if is_sparse else 2, stated)
        is_mean = above[-1] > 1 and any(re.search(_MEAN, text) for text in row.filled)
        parts_of = (
            [(*(part / above[-1] for part in above[:-1]), above[-1])] if is_mean else [since, above, below]
        )
        if any(part[-1] >= least_rows and _matches(own, part) >= needed for part in parts_of):
            totals.append(row.line)
            since = nothing
        else:
            above, since = _plus(above, own), _plus(since, own)
    return totals


def _plus(*parts: Sequence[float]) -> tuple[float, ...]:
    return tuple(map(sum, zip(*parts, strict=True)))


def _matches(own: Sequence[float], sums: Sequence[float]) -> int:
    """Count the figures that equal their column's sum, allowing for the rounding of each row."""
    count = 0
    for value, total in zip(own[:-1], sums[:-1], strict=True):
        step = 10.0 ** -len(f"{value:.6f}".rstrip("0").partition(".")[2])
        allowed = min(step * math.sqrt(sums[-1]), abs(value) / 200)
        count += value != 0 and math.isclose(value, total, abs_tol=allowed)
    return count
