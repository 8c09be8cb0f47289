"""DuckDB's results as polars frames."""

import duckdb
import polars as pl

from rlm_frames.engine.sql import distinct_names, literal, quote

_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
_FETCH_AS = {
    "interval": "{{length: epoch_us({0}), text: {0}::VARCHAR}}",
    **dict.fromkeys(("variant", "union", "bit", "bignum", "uuid", "time with time zone"), "{}::VARCHAR"),
}


def to_polars(relation: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    """Fetch a relation, with intervals as durations and sums of integers as integers."""
    names = distinct_names(relation.columns)
    kinds = [kind.id for kind in relation.types]
    fetched = [_FETCH_AS.get(kind, "{}").format(f"#{i}") for i, kind in enumerate(kinds, 1)]
    frame = relation.project(", ".join(f"{sql} AS c{i}" for i, sql in enumerate(fetched))).pl()
    columns = []
    for column, name, kind in zip(frame, names, kinds, strict=True):
        if kind == "interval":
            # A month has no fixed length.
            length, text = column.struct.unnest()
            column = text if text.str.contains("month|year").any() else length.cast(pl.Duration("us"))
        elif kind == "hugeint" and column.cast(pl.Int64, strict=False).null_count() == column.null_count():
            column = column.cast(pl.Int64)
        columns.append(column.alias(name))
    return pl.DataFrame(columns)


def fetch_untrusted(cursor: duckdb.DuckDBPyConnection, sql: str, limit: int | None) -> pl.DataFrame:
    # `query` refuses writes by itself, so the guard is not the only line.
    relation = cursor.sql(f"FROM query({literal(sql)})")
    if limit is None:
        return to_polars(relation)
    frame = to_polars(relation := relation.limit(limit))
    if not any(map(_is_wild, frame)):
        return frame
    # A model is shown these rows, and Python has no date for infinity or for the year 50000.
    cells = (f"#{i}{'::VARCHAR' * _is_wild(c)} AS {quote(c.name)}" for i, c in enumerate(frame, 1))
    return to_polars(relation.project(", ".join(cells)))


def within_python(frame: pl.DataFrame) -> pl.DataFrame:
    """Move times outside the years 1 to 9999 to the nearer end, and empty the lists that hold any."""
    if not (wild := list(filter(_is_wild, frame))):
        return frame
    return frame.with_columns(
        c.clear(len(c)) if c.dtype.is_nested() else c.to_physical().clip(*_reach(c.dtype)).cast(c.dtype)
        for c in wild
    )


def _is_wild(column: pl.Series) -> bool:
    if column.dtype == pl.Struct:
        return any(map(_is_wild, column.struct.unnest()))
    if column.dtype.is_nested():
        return column.dtype in (pl.List, pl.Array) and _is_wild(column.explode())
    return (
        column.dtype in (pl.Date, pl.Datetime)
        and not column.to_physical().is_between(*_reach(column.dtype)).all()
    )


def _reach(dtype: pl.DataType) -> tuple[int, int]:
    if not isinstance(dtype, pl.Datetime):
        return _FIRST_DAY, _LAST_DAY
    # No zone is a whole day from UTC.
    day, margin = 86_400 * {"ms": 10**3, "us": 10**6, "ns": 10**9}[dtype.time_unit], bool(dtype.time_zone)
    return max((_FIRST_DAY + margin) * day, -(2**63)), min((_LAST_DAY + 1 - margin) * day - 1, 2**63 - 1)
