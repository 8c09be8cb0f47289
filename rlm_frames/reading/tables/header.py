"""Find the row that names the columns, below any titles and notes."""

import itertools
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rlm_frames.reading.tables import numbers, times_of_day
from rlm_frames.reading.tables.casts import MISSING
from rlm_frames.reading.tables.grid import Row
from rlm_frames.reading.times import TIME

HEAD_ROWS = 300
_MOST_ABOVE = 100
_PROBED_COLUMNS = 60


def kinds_of(rows: Sequence[Row]) -> list[list[str | None]]:
    """Call each cell a number, a time or text. An empty or missing one is None."""
    width = min(len(rows[0].cells), _PROBED_COLUMNS)
    text = pl.col("text").str.strip_chars().str.head(100)
    kind = (
        pl.when(text.str.contains(numbers.NUMBER) | text.str.contains("^(?i:true|false)$"))
        .then(pl.lit("number"))
        .when(text.str.contains(TIME) | text.str.contains(times_of_day.CLOCK))
        .then(pl.lit("time"))
        .when(~text.str.contains(MISSING))
        .then(pl.lit("text"))
    )
    cells = pl.Series("text", [text for row in rows for text in row.cells[:width]], pl.String)
    kinds = cells.to_frame().select(kind).to_series().to_list()
    return [kinds[start : start + width] for start in range(0, len(kinds), width)]


@dataclass(frozen=True)
class Top:
    """A table's header, and the line at which its rows start."""

    header: Row | None
    first_line: int
    """The first line that may hold data."""
    value_columns: dict[int, str]
    """The positions that mostly hold numbers or times, and which."""
    fill: float
    """The usual number of filled cells in a row."""


def find_top(head: Sequence[Row], header_line: int | None) -> Top:
    rows = [row for row in head if row.filled]
    kinds = kinds_of(rows)
    # The upper third may be titles and notes.
    lower = max(len(rows) // 3, min(1, len(rows) - 1))
    fill = statistics.median_high(len(row.filled) for row in rows[lower:])
    value_columns = {}
    for position, column in enumerate(zip(*kinds[lower:], strict=True)):
        known = [kind for kind in column if kind]
        if known and known.count("text") < len(known) / 2:
            value_columns[position] = statistics.mode(kind for kind in known if kind != "text")
    if header_line is not None:
        header = next((row for row in rows if row.line == header_line), None)
        return Top(header, header_line + 1, value_columns, fill)
    finder = _Finder(rows, kinds, value_columns, fill, {row.line for row in head if not row.filled})
    at, is_header = finder.first_row()
    # The upper of two rows of names may be too sparse to have been taken for the header.
    if at and finder.has_years_below(at - 1) and rows[at - 1].filled[1:]:
        at, is_header = at - 1, True
    if not is_header:
        return Top(None, rows[at].line, value_columns, fill)
    if finder.has_years_below(at):
        upper, lower_row = rows[at], rows[at + 1]
        groups = pl.Series(upper.cells, dtype=pl.String).forward_fill()
        names = tuple(
            " ".join(filter(None, pair)) if pair[1] or own else None
            for own, *pair in zip(upper.cells, groups, lower_row.cells, strict=True)
        )
        return Top(Row(lower_row.line, names), lower_row.line + 1, value_columns, fill)
    units = list(itertools.takewhile(finder.holds_units, range(at + 1, min(at + 4, len(rows) - 1))))
    return Top(rows[at], rows[max([at, *units])].line + 1, value_columns, fill)


@dataclass(frozen=True)
class _Finder:
    rows: Sequence[Row]
    kinds: Sequence[Sequence[str | None]]
    value_columns: dict[int, str]
    fill: float
    blank_lines: set[int]

    def first_row(self) -> tuple[int, bool]:
        """Return the table's first row, and whether it is a header."""
        full = [at for at in range(min(len(self.rows), _MOST_ABOVE)) if self._is_full(at)] or [0]
        first = full[0]
        # Lines such as "Account,12345" can be as wide as the table. A blank line parts them from it.
        for at in full[1:20]:
            is_parted = self.rows[at].line - 1 in self.blank_lines
            is_table_above = (
                self._names_values(first) and not self._names_values(first + 1) and at > first + 1
            )
            if is_parted and self._names_values(at) and not is_table_above:
                first = at
        if self._names_values(first):
            # Of several rows of words above the values, the fullest is the header.
            worded = itertools.takewhile(self._is_all_words, range(first + 1, len(self.rows)))
            return max(
                [first, *worded], key=lambda at: len(self.rows[at].filled) + (not self.rows[at].cells[0])
            ), True
        # Rows may have gained a field that the header lacks, or begin with a few sparse ones.
        for at in range(first):
            if len(self.rows[at].filled) > 1 and self._names_values(at):
                return at, True
        if any(self.kinds[first][position] for position in self.value_columns):
            while first and any(self.kinds[first - 1][p] == kind for p, kind in self.value_columns.items()):
                first -= 1
            return first, False
        return first, not self._recurs(first)

    def has_years_below(self, at: int) -> bool:
        """Tell whether a row of names spans columns that the row under it tells apart by year."""

        def are_years(row: Row) -> bool:
            return all(re.fullmatch(r"(19|20)\d\d", row.cells[p] or "") for p in self.value_columns)

        names = {self.rows[at].cells[position] for position in self.value_columns} - {None}
        below = self.rows[at + 1 : at + 4]
        return len(names) < len(self.value_columns) > 1 and [*map(are_years, below)] == [True, False, False]

    def holds_units(self, at: int) -> bool:
        """Tell whether a row has only words, also in columns of numbers, as a row of units does."""
        worded = sum(self.kinds[at][position] == "text" for position in self.value_columns)
        return self._is_all_words(at) and worded >= max(2, len(self.value_columns) / 4)

    def _is_full(self, at: int) -> bool:
        row = self.rows[at]
        if re.fullmatch("sep=.?", row.filled[0]):
            return False
        # The column of row labels often has no name.
        named = len(row.filled) + (row.cells[0] is None and row.cells[1] is not None)
        return named >= 0.75 * self.fill and (named > 1 or self.fill == 1)

    def _names_values(self, at: int) -> bool:
        """Tell whether a row has names where the rows below it have numbers or times."""
        if at >= len(self.rows):
            return False
        kinds = self.kinds[at]
        if any(kinds[position] not in (None, kind) for position, kind in self.value_columns.items()):
            return True
        return self._counts_up(at) and not (at + 1 < len(self.rows) and self._counts_up(at + 1))

    def _is_all_words(self, at: int) -> bool:
        return set(self.kinds[at]) <= {"text", None}

    def _counts_up(self, at: int) -> bool:
        """Tell whether a row holds years, or column numbers, in even steps."""
        texts = [text for position in self.value_columns if (text := self.rows[at].cells[position])]
        if len(texts) < 2 or not all(text.isascii() and text.isdigit() and len(text) < 5 for text in texts):
            return False
        values = [int(text) for text in texts]
        steps = {b - a for a, b in itertools.pairwise(values)}
        are_years = all(1800 <= value <= 2100 for value in values) and all(0 < abs(s) <= 50 for s in steps)
        is_ordered = values in (sorted(values), sorted(values, reverse=True))
        is_numbering = steps == {1} and values[0] <= 1 and len(values) > 2
        below = [row.cells[next(iter(self.value_columns))] or "" for row in self.rows[at + 1 : at + 6]]
        has_years_below = all(re.fullmatch(r"(1[89]|20)\d\d", text) for text in below)
        return (are_years and is_ordered and not has_years_below) or is_numbering

    def _recurs(self, at: int) -> bool:
        """Tell whether a row of text holds values that stand again in each column of few values."""
        row = self.rows[at]
        below = [other.cells for other in self.rows[at + 1 :]]
        if not below or (len(row.filled) > 1 and row.cells in below and len(set(below)) > len(below) / 2):
            return False
        columns = [set(column) for column in zip(*below, strict=True)]
        few = [
            (text, seen) for text, seen in zip(row.cells, columns, strict=True) if len(seen) <= len(below) / 2
        ]
        return any(text for text, _ in few) and all(text in seen for text, seen in few)
