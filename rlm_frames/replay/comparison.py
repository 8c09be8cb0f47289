"""Set each figure of an old result beside the same figure of a new one."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from rlm_frames.base.formatting import clipped, figure

CHANGES: dict[str, Any] = {
    **dict.fromkeys(("evidence", "title", "row", "column"), pl.String),
    **dict.fromkeys(("before", "after", "change"), pl.Float64),
    **dict.fromkeys(("before_text", "after_text"), pl.String),
}
_MOST_CHARS = 300


class _Absent:
    """The row is not in that result, which differs from a null in it."""


ABSENT: Any = _Absent()


class Pair(NamedTuple):
    """One cell, then and now. `row` names its row, and is empty where there is only one."""

    row: str
    column: str
    before: Any
    after: Any

    @property
    def is_on_both_sides(self) -> bool:
        return self.before is not ABSENT and self.after is not ABSENT

    @property
    def has_changed(self) -> bool:
        before, after = _number(self.before), _number(self.after)
        if before is None or after is None or not isinstance(self.before, float):
            return bool(self.before != self.after)
        # The last digits of a float sum depend on the number of threads.
        return not (abs(after - before) <= 1e-9 * abs(before) or (before != before and after != after))


def paired(old: pl.DataFrame, new: pl.DataFrame, groups: Sequence[str] | None) -> Iterator[Pair]:
    """Match rows by the columns that the query groups by, since their order can change with the data."""
    columns = [name for name in old.columns if name in new.columns]
    keys = _key_columns(old, new, groups, columns)
    before, after = (_rows_by_key(frame, keys) for frame in (old, new))
    is_single = not keys and max(old.height, new.height) <= 1
    for key in dict.fromkeys([*before, *after]):
        if keys:
            row = ", ".join(f"{name} = {text}" for name, text in zip(keys, key, strict=True))
        else:
            row = "" if is_single else f"row {key[0]}"
        for column in (name for name in columns if name not in keys):
            cells = (side[key][column] if key in side else ABSENT for side in (before, after))
            yield from _leaves(clipped(row, _MOST_CHARS), column, *cells)


def _key_columns(
    old: pl.DataFrame, new: pl.DataFrame, groups: Sequence[str] | None, columns: list[str]
) -> list[str]:
    """Return none where rows can be matched only by their position."""
    named = [name for name in columns if not _is_figure(old.schema[name])]
    if groups is None and max(old.height, new.height) <= 1:
        return []
    keys = named if groups is None else [name for name in columns if name in groups]
    tells_rows_apart = all(len(_rows_by_key(frame, keys)) == frame.height for frame in (old, new))
    return keys if tells_rows_apart and len(keys) < len(columns) else []


def _is_figure(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Duration, pl.Struct)


def _rows_by_key(frame: pl.DataFrame, keys: Sequence[str]) -> dict[tuple[str, ...], dict[str, Any]]:
    return {
        tuple("(missing)" if row[key] is None else str(row[key]) for key in keys) or (str(number),): row
        for number, row in enumerate(frame.iter_rows(named=True), 1)
    }


def _leaves(row: str, column: str, before: Any, after: Any) -> Iterator[Pair]:
    """The fields of a struct, such as a test's `p`, are figures of their own."""
    fields = next((cell for cell in (before, after) if isinstance(cell, dict)), None)
    if fields is None:
        yield Pair(row, column, before, after)
    for name in fields or ():
        cells = (cell.get(name) if isinstance(cell, dict) else cell for cell in (before, after))
        yield from _leaves(row, f"{column}.{name}", *cells)


def _number(value: Any) -> float | None:
    if isinstance(value, timedelta):
        return value.total_seconds()
    return float(value) if isinstance(value, int | float | Decimal) else None


def written(value: Any, unit: str | None = None) -> str:
    if value is ABSENT or value is None:
        return "absent" if value is ABSENT else "missing"
    return clipped(figure(value, unit), _MOST_CHARS)


def changes_frame(compared: Sequence[tuple[str, str, Sequence[Pair]]]) -> pl.DataFrame:
    """`compared` holds the id, the title and the pairs of each piece of evidence."""
    rows = []
    for name, title, pairs in compared:
        for pair in pairs:
            before, after = _number(pair.before), _number(pair.after)
            change = None if before is None or after is None else (after - before) * pair.has_changed
            texts = written(pair.before), written(pair.after if pair.has_changed else pair.before)
            rows.append((name, title, pair.row, pair.column, before, after, change, *texts))
    return pl.DataFrame(rows, schema=CHANGES, orient="row")
