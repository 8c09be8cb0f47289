"""A private DuckDB database: filled once, then locked."""

import glob
import math
import re
import shutil
import threading
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from rlm_frames.base.errors import QueryError, ReadError, UsageError, first_line
from rlm_frames.base.progress import progress
from rlm_frames.base.temp_folders import TempFolder
from rlm_frames.base.waiting import acquired, awaited
from rlm_frames.engine.sql import ROW, literal, numbered, quote

INSERT_ROWS, _INSERT_BYTES, _MOST_UNCOMPRESSED_BYTES = 400_000, 64e6, 350e6
_NEW_STORE = "CREATE SCHEMA store; CREATE TABLE store.masked (stored VARCHAR, masked VARCHAR);"
_CLOSED_DOORS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
}


def connect(spill_folder: Path, file: Path | None, limits: Mapping[str, str]) -> duckdb.DuckDBPyConnection:
    """Open a new database in memory, or a file to read."""
    config: dict[str, Any] = {**_CLOSED_DOORS, "temp_directory": str(spill_folder), **limits}
    return duckdb.connect(file or ":memory:", read_only=bool(file), config=config)


def lock(cursor: duckdb.DuckDBPyConnection, zone: str, folders: Sequence[Path]) -> None:
    """Set the zone in which days begin, and close every way to settings and to files outside `folders`."""
    # A path is checked both as it is written for a glob and as it is found.
    allowed = {spelt for folder in folders for spelt in (str(folder), glob.escape(str(folder)))}
    cursor.execute(
        f"SET GLOBAL TimeZone = {literal(zone)}; SET allowed_directories ="
        f" [{', '.join(map(literal, allowed))}];SET enable_external_access = false; SET lock_configuration ="
        " true"
    ).fetchall()


class Store:
    """The rows of one Dataset.

    They spill to a private temporary folder, which is deleted with this object.
    """

    def __init__(
        self, memory_limit: str | None = None, file: Path | None = None, shared: Path | None = None
    ) -> None:
        """`file` is the copy of an earlier store, to read in place. `shared` is a folder for Parquet, which
        is deleted with the store.
        """
        self.shared, self._memory_limit = shared, memory_limit
        self.is_shared = bool(shared)
        """Whether all its rows are in Parquet, so that a worker can be sent it."""
        temporary = TempFolder()
        self.folder, self.zone = temporary.path, "UTC"
        self.tables: dict[str, str] = {}
        """For each table, the query for its stored rows with their numbers."""
        self.masked: dict[str, str] = {}
        """For each of those queries, the one that shows each cell's masked twin in its place."""
        self._copying, self._file = threading.Lock(), file
        try:
            limits = {"memory_limit": memory_limit} if memory_limit else {}
            self._connection = connect(self.folder / "spill", file, limits)
        except duckdb.Error as error:
            temporary.remove()
            if file:
                raise ReadError(f"The stored rows cannot be read: {first_line(error)}") from error
            raise UsageError(f"memory_limit={memory_limit!r} is no size like '2GB'.") from error
        self.close = weakref.finalize(self, _discard, self._connection, temporary, shared)
        """Release the files now, without waiting for the last reference to go."""
        self._connection.execute(f"{_NEW_STORE * (not file)} SET GLOBAL TimeZone = 'UTC'").fetchall()
        if file:
            # The copy of an earlier release has no twins.
            with suppress(QueryError), self.cursor() as cursor:
                self.masked = dict(cursor.execute("FROM store.masked").fetchall())

    def __reduce__(self) -> tuple[Any, ...]:
        assert self.is_shared
        return _visitor, (self._memory_limit, self.shared, self.tables, self.zone)

    def refer(self, name: str, schema: pl.Schema, files: Sequence[Path], twins: Collection[str]) -> None:
        """Put Parquet files that hold `stored_names`, any twins and row numbers behind the view `name`."""
        paths = ", ".join(literal(glob.escape(str(file))) for file in files)
        source = f"read_parquet([{paths}], hive_partitioning = false, union_by_name = {bool(twins)})"
        self._add(name, ROW, schema, source, twins)

    def load(self, name: str, schema: pl.Schema, batches: Iterable[pl.DataFrame]) -> int:
        """Store the batches in order behind the view `name`, and return how many rows they held.

        After the columns of the schema, a batch may have twins of some of them.
        """
        store = f"store.t{len(self.tables)}"
        stored, self.is_shared = stored_names(schema), False
        rows, uncompressed, twins = 0, 0.0, list[str]()
        with self.cursor() as cursor:
            cursor.register(
                "batch", pl.DataFrame(schema=list(zip(stored, schema.dtypes(), strict=True))).to_arrow()
            )
            cursor.execute(f"CREATE TABLE {store} AS FROM batch").fetchall()
            for batch in self.regrouped(batches):
                cursor.register("batch", batch.to_arrow(compat_level=pl.CompatLevel.newest()))
                for twin in (twin for twin in batch.columns[len(stored) :] if twin not in twins):
                    kind = cursor.sql(f"SELECT {twin} FROM batch").types[0]
                    cursor.execute(f"ALTER TABLE {store} ADD COLUMN {twin} {kind}").fetchall()
                    twins.append(twin)
                filled = ", ".join([*stored, *batch.columns[len(stored) :]])
                cursor.execute(f"INSERT INTO {store} ({filled}) FROM batch").fetchall()
                rows, uncompressed = rows + batch.height, uncompressed + batch.estimated_size()
                # A checkpoint shrinks a log to a ninth, which only a large one is worth the time for.
                if uncompressed > _MOST_UNCOMPRESSED_BYTES:
                    cursor.execute("CHECKPOINT").fetchall()
                    uncompressed = 0
        self._add(name, f"rowid + 1 AS {ROW}", schema, store, twins)
        return rows

    def regrouped(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Join small batches, as DuckDB inserts four times as fast once it fills row groups in parallel."""
        held, most_bytes = list[pl.DataFrame](), min(self.memory_bytes / 8, _INSERT_BYTES)
        for batch in batches:
            held.append(batch)
            if sum(map(len, held)) >= INSERT_ROWS or sum(b.estimated_size() for b in held) >= most_bytes:
                yield pl.concat(held, how="diagonal", rechunk=False)
                held = []
        if held:
            yield pl.concat(held, how="diagonal", rechunk=False)

    def _add(self, name: str, number: str, schema: pl.Schema, source: str, twins: Collection[str]) -> None:
        rows, masked = (f"SELECT {number}, {_renamed(schema, shown)} FROM {source}" for shown in ((), twins))
        self.name(name, rows)
        self.masked[rows] = masked
        with self.cursor() as cursor:
            cursor.execute(f"INSERT INTO store.masked VALUES ({literal(rows)}, {literal(masked)})").fetchall()

    def has_twins(self, table: str) -> bool:
        return self.masked[self.tables[table]] != self.tables[table]

    def name(self, name: str, rows: str) -> None:
        with self.cursor() as cursor:
            for view, query in views_of(name, rows).items():
                cursor.execute(f"CREATE VIEW {quote(view)} AS {query}").fetchall()
        self.tables[name] = rows

    def lock(self, zone: str) -> None:
        with self.cursor() as cursor:
            lock(cursor, zone, [self.folder / "copy", *filter(None, [self.shared])])
        self.zone = zone

    @cached_property
    def memory_bytes(self) -> float:
        return self.bytes_in("current_setting('memory_limit')")

    def bytes_in(self, size: str) -> float:
        with self.cursor() as cursor:
            return float(cursor.sql(f"SELECT parse_formatted_bytes({size})").fetchall()[0][0])

    def copy(self) -> Path:
        """Return a file of the same tables, which other processes can read. It is written once."""
        file = self.folder / "copy" / "rows.duckdb"
        with acquired(self._copying), self.cursor() as cursor:
            if not self._file:
                cursor.execute("DETACH DATABASE IF EXISTS twin").fetchall()
                shutil.rmtree(file.parent, ignore_errors=True)
                file.parent.mkdir()
                cursor.execute(f"ATTACH {literal(file)} AS twin").fetchall()
                awaited(
                    lambda: cursor.execute("COPY FROM DATABASE memory TO twin").fetchall(),
                    math.inf,
                    look=progress().refresh,
                    stop=cursor.interrupt,
                )
                cursor.execute("DETACH twin").fetchall()
                self._file = file
        return self._file

    @contextmanager
    def cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        # One cursor for each use, because results stream and threads share the database.
        cursor = self._connection.cursor()
        try:
            yield cursor
        except (duckdb.Error, pl.exceptions.PolarsError, QueryError, OSError) as error:
            # Python's traceback, which DuckDB adds to the error of a function, holds local paths.
            said = re.sub(r"(?s)\n+At:\n.*", "", str(error)).replace(str(self.folder), "")
            raise QueryError(said.strip()[:1500]) from error
        except RecursionError as error:
            raise QueryError("The query is nested too deeply. Make it simpler.") from error
        except RuntimeError as error:
            if str(error) == "Query interrupted":
                raise KeyboardInterrupt from None
            raise
        finally:
            cursor.close()


def _visitor(memory_limit: str | None, shared: Path, tables: dict[str, str], zone: str) -> Store:
    """Open a store on another process's Parquet files, which that process will delete."""
    store = Store(memory_limit)
    store.shared, store.is_shared = shared, True
    for name, rows in tables.items():
        store.name(name, rows)
    store.lock(zone)
    return store


def stored_names(schema: pl.Schema) -> list[str]:
    """Name columns by their position, so that none of the user's hides DuckDB's `rowid`."""
    return list(map(stored_name, range(len(schema))))


def stored_name(position: int) -> str:
    return f"c{position}"


def twin_name(position: int) -> str:
    """Name the column that holds the masked values of another, and null for each cell without a secret."""
    return f"_rlm_twin{position}"


def _renamed(schema: pl.Schema, twins: Collection[str]) -> str:
    cells = (
        f"coalesce({twin}, {stored})" if (twin := twin_name(position)) in twins else stored
        for position, stored in enumerate(stored_names(schema))
    )
    return ", ".join(f"{cell} AS {quote(name)}" for cell, name in zip(cells, schema, strict=True))


def views_of(table: str, rows: str) -> dict[str, str]:
    """Return the two views of a table whose numbered rows are the query `rows`."""
    return {numbered(table): rows, table: f"SELECT * EXCLUDE ({ROW}) FROM ({rows})"}


def _discard(connection: duckdb.DuckDBPyConnection, temporary: TempFolder, shared: Path | None) -> None:
    connection.close()
    temporary.remove()
    if shared:
        shutil.rmtree(shared, ignore_errors=True)
