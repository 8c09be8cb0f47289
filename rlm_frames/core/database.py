"""A private DuckDB database: filled once, then locked. DuckDB's quirks stay in this file."""

from __future__ import annotations

import json
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl

from rlm_frames.core import guard, lineage
from rlm_frames.core.errors import QueryError, UsageError, first_line
from rlm_frames.core.sql import ROW, TABLE, distinct_names, literal, numbered, quote

MAX_QUERY_CHARS = 100_000
_INSERT_ROWS, _MOST_UNCOMPRESSED_BYTES = 400_000, 350e6
_CLOSED_DOORS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
}


@dataclass(frozen=True)
class Selection:
    """The result of an untrusted query, and what its text shows about that result."""

    frame: pl.DataFrame
    is_cut: bool
    typed: frozenset[str]
    terms: tuple[str, ...]
    rows_query: str | None


class Database:
    """Holds the rows of one Dataset, spilling to a private folder that goes when it does."""

    def __init__(self, memory_limit: str | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="rlm-frames-"))
        self.view_on_demand: Callable[[Database, str], str | None] | None = None
        """Gives the query for a view that is made only once an untrusted query names it."""
        self._views: set[str] = set()
        self._defining = threading.Lock()
        config = {**_CLOSED_DOORS, "temp_directory": str(self.folder / "spill")}
        if memory_limit:
            config["memory_limit"] = memory_limit
        try:
            self._connection = duckdb.connect(config=config)
        except duckdb.Error as error:
            self.folder.rmdir()
            raise UsageError(f"memory_limit={memory_limit!r} is no size like '2GB'.") from error
        weakref.finalize(self, _discard, self._connection, self.folder)
        self._connection.execute("CREATE SCHEMA store; SET GLOBAL TimeZone = 'UTC'").fetchall()

    def load(self, name: str, schema: pl.Schema, batches: Iterable[pl.DataFrame]) -> int:
        """Store the batches in order behind the view `name`, and return how many rows they held."""
        store = f"store.t{len(self._views)}"
        # Stored by position, so that no column of the user's hides DuckDB's free `rowid`.
        stored = [f"c{i}" for i in range(len(schema))]
        shown = ", ".join(f"{old} AS {quote(new)}" for old, new in zip(stored, schema, strict=True))
        rows, uncompressed = 0, 0.0
        with self._cursor() as cursor:
            cursor.register(
                "batch", pl.DataFrame(schema=list(zip(stored, schema.dtypes(), strict=True))).to_arrow()
            )
            cursor.execute(f"CREATE TABLE {store} AS FROM batch").fetchall()
            for batch in _regrouped(batches, self.memory_bytes / 8):
                cursor.register("batch", batch.to_arrow(compat_level=pl.CompatLevel.newest()))
                cursor.execute(f"INSERT INTO {store} FROM batch").fetchall()
                rows, uncompressed = rows + batch.height, uncompressed + batch.estimated_size()
                # A checkpoint shrinks a log to a ninth, which only a large one is worth the time for.
                if uncompressed > _MOST_UNCOMPRESSED_BYTES:
                    cursor.execute("CHECKPOINT").fetchall()
                    uncompressed = 0
            cursor.execute(
                f"CREATE VIEW {quote(name)} AS SELECT {shown} FROM {store};"
                f"CREATE VIEW {quote(numbered(name))} AS SELECT rowid + 1 AS {ROW}, {shown} FROM {store}"
            ).fetchall()
        self._views |= {name.lower(), numbered(name).lower()}
        return rows

    def alias(self, name: str, table: str) -> None:
        with self._cursor() as cursor:
            for new, old in ((name, table), (numbered(name), numbered(table))):
                cursor.execute(f"CREATE VIEW {quote(new)} AS FROM {quote(old)}").fetchall()
                self._views.add(new.lower())

    def lock(self, zone: str) -> None:
        """Set the zone in which days begin, and close every way to files and settings."""
        with self._cursor() as cursor:
            cursor.execute(
                f"SET GLOBAL TimeZone = {literal(zone)};"
                "SET enable_external_access = false; SET lock_configuration = true"
            ).fetchall()

    @property
    def memory_bytes(self) -> float:
        return float(self.query("SELECT parse_formatted_bytes(current_setting('memory_limit'))").item())

    def column_types(self, table: str) -> dict[str, str]:
        with self._cursor() as cursor:
            relation = cursor.sql(f"FROM {quote(table)}")
            return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def query(self, sql: str) -> pl.DataFrame:
        """Run a query that this package wrote."""
        with self._cursor() as cursor:
            return to_polars(cursor.sql(sql))

    def select(self, sql: str, *, timeout: float, limit: int | None = None) -> Selection:
        """Run a query that a model or a user wrote, if it only reads this database's tables."""
        with self._cursor() as cursor:
            tree = _parse(cursor, sql)
            self._define(cursor, guard.table_names(tree))
            guard.check(tree, self._views)
            timer = threading.Timer(timeout, cursor.interrupt)
            timer.start()
            try:
                # `query` refuses writes by itself, so the guard is not the only line.
                relation = cursor.sql(f"FROM query({literal(sql)})")
                frame = to_polars(relation if limit is None else relation.limit(limit + 1))
            except duckdb.InterruptException as error:
                raise QueryError(f"The query was stopped after {timeout:g} s. Make it cheaper.") from error
            finally:
                timer.cancel()
            return Selection(
                frame=frame if limit is None else frame.head(limit),
                is_cut=limit is not None and frame.height > limit,
                typed=lineage.typed_columns(tree, frame.columns, self._views)
                | lineage.echoing_columns(tree, frame),
                terms=tuple(lineage.condition_terms(tree)),
                rows_query=_rows_query(cursor, tree),
            )

    def _define(self, cursor: duckdb.DuckDBPyConnection, names: Iterable[str]) -> None:
        with self._defining:
            for name in sorted(set(names) - self._views):
                if self.view_on_demand and (query := self.view_on_demand(self, name)):
                    cursor.execute(f"CREATE VIEW {quote(name)} AS {query}").fetchall()
                    self._views = self._views | {name}

    @contextmanager
    def _cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        # One cursor for each use, because results stream and threads share the database.
        cursor = self._connection.cursor()
        try:
            yield cursor
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            raise QueryError(str(error).replace(str(self.folder), "").strip()[:1500]) from error
        except RecursionError as error:
            raise QueryError("The query is nested too deeply. Make it simpler.") from error
        finally:
            cursor.close()


def _regrouped(batches: Iterable[pl.DataFrame], most_bytes: float) -> Iterator[pl.DataFrame]:
    """Join small batches, since DuckDB inserts four times as fast once it can fill row groups in parallel."""
    held: list[pl.DataFrame] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= _INSERT_ROWS or sum(b.estimated_size() for b in held) >= min(
            most_bytes, 64e6
        ):
            yield pl.concat(held, rechunk=False)
            held = []
    if held:
        yield pl.concat(held, rechunk=False)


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


_FETCH_AS = {
    "interval": "epoch_us({})",
    **dict.fromkeys(("variant", "union", "bit", "bignum", "uuid", "time with time zone"), "{}::VARCHAR"),
}


def _parse(cursor: duckdb.DuckDBPyConnection, sql: str) -> guard.Node:
    if not isinstance(sql, str) or len(sql) > MAX_QUERY_CHARS:
        raise QueryError(f"A query must be text of at most {MAX_QUERY_CHARS:,} characters.")
    parsed = json.loads(cursor.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])
    if parsed.get("error_type") == "parser":
        raise QueryError(f"Syntax error: {first_line(ValueError(parsed['error_message']))}")
    if parsed.get("error") or len(parsed["statements"]) != 1:
        raise QueryError(guard.ONE_SELECT)
    tree: guard.Node = parsed["statements"][0]["node"]
    return tree


def _rows_query(cursor: duckdb.DuckDBPyConnection, tree: guard.Node) -> str | None:
    """Write the query for the rows that a plain `FROM data WHERE ...` starts from."""
    source = tree.get("from_table") or {}
    if source.get("table_name", "").lower() not in (TABLE, numbered(TABLE)) or not tree.get("where_clause"):
        return None
    rows = _parse(cursor, "SELECT * FROM t") | {k: tree[k] for k in ("from_table", "where_clause", "cte_map")}
    statement = json.dumps({"error": False, "statements": [{"node": rows}]})
    return str(cursor.execute("SELECT json_deserialize_sql(?::JSON)", [statement]).fetchall()[0][0])


def _discard(connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
    connection.close()
    shutil.rmtree(folder, ignore_errors=True)
