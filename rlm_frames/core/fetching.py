"""DuckDB's results as polars frames."""

from __future__ import annotations

import duckdb
import polars as pl

from rlm_frames.core.sql import distinct_names, literal

_FETCH_AS = {
    "interval": "epoch_us({})",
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
            column = column.cast(pl.Duration("us"))
        elif kind == "hugeint" and column.cast(pl.Int64, strict=False).null_count() == column.null_count():
            column = column.cast(pl.Int64)
        columns.append(column.alias(name))
    return pl.DataFrame(columns)


def fetch_untrusted(cursor: duckdb.DuckDBPyConnection, sql: str, limit: int | None) -> pl.DataFrame:
    # `query` refuses writes by itself, so the guard is not the only line.
    relation = cursor.sql(f"FROM query({literal(sql)})")
    return to_polars(relation if limit is None else relation.limit(limit))
