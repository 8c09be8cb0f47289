"""Queries on a store, as one run may see it."""

import hashlib
import json
import math
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import duckdb
import polars as pl

from rlm_frames.base.errors import QueryError
from rlm_frames.base.progress import progress
from rlm_frames.base.settings import current_settings
from rlm_frames.base.waiting import awaited
from rlm_frames.engine import guard
from rlm_frames.engine.fetching import fetch_untrusted, to_polars, within_python
from rlm_frames.engine.isolation import Order, run_apart
from rlm_frames.engine.lineage.result import picks_rows
from rlm_frames.engine.scope import Scope, row_bits
from rlm_frames.engine.sql import ROW, TABLE, literal, numbered, quote
from rlm_frames.engine.store import Store, views_of

_QUERY_BYTES, _LEAST_SPILL_BYTES = 1.5e9, 2e9


@dataclass(frozen=True)
class Selection:
    """The result of an untrusted query, and what its text shows about that result."""

    frame: pl.DataFrame
    is_cut: bool
    rows_query: str | None
    tables: frozenset[str]
    picks_rows: bool


@dataclass(frozen=True, eq=False)
class Database:
    """A read-only view of a store's tables.

    Narrowing it or adding a table makes a new view of the same store.
    """

    store: Store
    tables: Mapping[str, str]
    """For each of the user's tables, the query for its numbered rows."""
    view_on_demand: Callable[[Database, str], str | None] | None = None
    """Gives the query for a view that is made only once an untrusted query names it."""
    added: Scope = field(default_factory=Scope)

    def is_first(self, table: str) -> bool:
        """Tell whether this is the first table, which is `data` and may have a name of its own as well."""
        return self.tables[table] == self.tables[TABLE]

    def showing(self, tables: Mapping[str, str]) -> Database:
        return replace(self, tables={**self.tables, **tables})

    def alone(self, table: str) -> Database:
        """Show only this table, as `data` and under its own name."""
        tables = dict.fromkeys((table, TABLE), self.tables[table])
        return Database(self.store, tables, added=Scope(masks=self.added.masks))

    def only(self, rows: pl.Series, table: str = TABLE) -> Database:
        """Keep the rows of a table that have these distinct numbers. They keep their numbers."""
        masks = dict(self.added.masks)
        first, last = (int(rows.to_numpy().min()), int(rows.to_numpy().max())) if len(rows) else (1, 0)
        # The range lets DuckDB skip the row groups outside it.
        condition = f"{ROW} BETWEEN {first} AND {last}"
        if len(rows) <= last - first:
            masks[name := f"mask_{len(masks)}"] = row_bits(rows)
            condition += f" AND get_bit(getvariable('{name}'), least({ROW}, {last})::INTEGER) = 1"
        before = self.tables[table]
        names = (name for name, query in self.tables.items() if query == before)
        narrowed = self.showing(dict.fromkeys(names, f"FROM ({before}) WHERE {condition}"))
        return replace(narrowed, added=replace(self.added, masks=masks))

    def with_table(self, name: str, frame: pl.DataFrame, beside: str | None = None) -> Database:
        """Add a frame as a table. With `beside`, the frame holds further columns for rows of that table."""
        held = f"frame_{len(self.added.frames)}_"
        rows = f"{quote(numbered(beside))} JOIN {held} USING ({ROW})" if beside else held
        views, frames = {**self.added.views, name: f"FROM {rows}"}, {**self.added.frames, held: frame}
        return replace(self, added=replace(self.added, views=views, frames=frames))

    @cached_property
    def _scope(self) -> Scope:
        changed = (
            views_of(name, rows) for name, rows in self.tables.items() if rows != self.store.tables[name]
        )
        views = {name: query for pair in changed for name, query in pair.items()}
        return replace(self.added, views={**views, **self.added.views})

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all rows, for the query cache. It is quick, but holds only for one version of DuckDB."""
        return self._digest(lambda _: "hash(hash(*COLUMNS(*)))")

    @cached_property
    def lasting_fingerprint(self) -> str:
        """The same for the same rows under any version. Results in format 1 hold it, so it cannot change."""

        def row_hash(types: Mapping[str, str]) -> str:
            values = (
                f"epoch_us({quote(n)})" if kind.endswith("TIME ZONE") else quote(n)
                for n, kind in types.items()
            )
            return (
                "md5_number_lower(concat_ws(chr(31),"
                f" {', '.join(f'coalesce({v}::VARCHAR, chr(30))' for v in values)}))"
            )

        return self._digest(row_hash)

    def _digest(self, row_hash: Callable[[Mapping[str, str]], str]) -> str:
        digest = hashlib.sha256(self.store.zone.encode())
        for name in (*map(numbered, self.tables), *self.added.views):
            types = self.column_types(name)
            total = self.query(f"SELECT sum({row_hash(types)})::VARCHAR FROM {quote(name)}").item()
            digest.update(json.dumps([name, types, total]).encode())
        return digest.hexdigest()

    def column_types(self, table: str) -> dict[str, str]:
        with self._cursor(quote(table)) as cursor:
            relation = cursor.sql(f"FROM {quote(table)}")
            return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def query(self, sql: str) -> pl.DataFrame:
        """Run a query that this package wrote, for values that Python will read."""
        return within_python(self.fetch(sql))

    def fetch(self, sql: str) -> pl.DataFrame:
        with self._cursor(sql) as cursor:
            return _awaited(cursor, lambda: to_polars(cursor.sql(sql)), math.inf)

    def select(
        self, sql: str, *, timeout: float, limit: int | None = None, is_modest: bool = False
    ) -> Selection:
        """Run a query that a model or a user wrote, if it only reads this database's tables.

        `is_modest` vouches for one that holds only literals of theirs, and spares it the worker process.
        """
        with self.store.cursor() as cursor:
            tree = guard.parse(cursor, sql)
            named = guard.table_names(tree)
            views = {**self._scope.views, **self.views_on_demand(named)}
            known = {name.lower() for name in (*self.tables, *map(numbered, self.tables), *views)}
            guard.check(tree, known)
            scope, wanted = replace(self._scope, views=views).needed_by(sql), limit and limit + 1
            if not is_modest and guard.can_run_away(tree):
                frame = self._apart(scope, sql, wanted, timeout)
            else:
                scope.set_up(cursor)
                frame = _awaited(cursor, lambda: fetch_untrusted(cursor, sql, wanted), timeout)
            return Selection(
                frame=frame if limit is None else frame.head(limit),
                is_cut=limit is not None and frame.height > limit,
                rows_query=_rows_query(cursor, tree),
                tables=frozenset(named & known),
                picks_rows=picks_rows(tree),
            )

    def plain_condition(self, table: str, where: str) -> str:
        """Rewrite an untrusted condition from its parse tree, so that it can stand inside a trusted query."""
        start = f"SELECT * FROM {numbered(table)} WHERE "
        with self.store.cursor() as cursor:
            tree = guard.parse(cursor, start + where)
            guard.check(tree, {numbered(table)})
            written = _rows_query(cursor, tree) or ""
        if guard.can_run_away(tree) or not written.startswith(start):
            raise QueryError("The condition must be plain: comparisons, LIKE, contains and regexp_matches.")
        return f"({written.removeprefix(start)})"

    def lone_condition(self, where: str) -> tuple[str, set[str]]:
        """Check that untrusted text is one condition and no more. Also name the tables that it reads."""
        start = "SELECT * FROM _t WHERE "
        with self.store.cursor() as cursor:
            tree = guard.parse(cursor, start + where)
            written = _written(cursor, tree)
            if written != _rows_query(cursor, tree):
                raise QueryError("Give only the condition, as it would stand after WHERE.")
        # A comment or a semicolon at its end would swallow the SQL that follows it.
        text = written.removeprefix(start) if "--" in where or ";" in where else where.strip()
        return text, guard.table_names(tree["where_clause"])

    def _apart(self, scope: Scope, sql: str, limit: int | None, timeout: float) -> pl.DataFrame:
        store, given = self.store, current_settings().memory_limit
        memory = store.bytes_in(literal(given)) if given else min(_QUERY_BYTES, store.memory_bytes)
        file = store.copy()
        with tempfile.TemporaryDirectory(dir=store.folder, ignore_cleanup_errors=True) as spill:
            room = max(
                _LEAST_SPILL_BYTES,
                20 * sum(f.stat().st_size for f in (file, *(store.shared.iterdir() if store.shared else ()))),
            )
            return run_apart(
                Order(file, store.shared, Path(spill), store.zone, scope, sql, limit, memory, room), timeout
            )

    def views_on_demand(self, names: set[str]) -> dict[str, str]:
        made = self._made_on_demand
        for name in sorted(names - made.keys() - {name.lower() for name in self.tables}):
            if self.view_on_demand and (query := self.view_on_demand(self, name)):
                made[name] = query
        return {name: made[name] for name in sorted(names) if name in made}

    @cached_property
    def _made_on_demand(self) -> dict[str, str]:
        return {}

    @contextmanager
    def _cursor(self, sql: str) -> Iterator[duckdb.DuckDBPyConnection]:
        with self.store.cursor() as cursor:
            self._scope.needed_by(sql).set_up(cursor)
            yield cursor


def _awaited(
    cursor: duckdb.DuckDBPyConnection, work: Callable[[], pl.DataFrame], timeout: float
) -> pl.DataFrame:
    """Wait on another thread, since a caller inside DuckDB may not see Ctrl-C until the query ends."""
    return awaited(work, timeout, look=progress().refresh, stop=cursor.interrupt)


def _rows_query(cursor: duckdb.DuckDBPyConnection, tree: guard.Node) -> str | None:
    """Write the query for the rows that a plain `FROM table WHERE ...` starts from."""
    table = (tree.get("from_table") or {}).get("table_name", "").lower()
    made_here = {entry["key"].lower() for entry in guard.common_tables(tree)}
    if not table or table in made_here or not tree.get("where_clause"):
        return None
    kept = {part: tree[part] for part in ("from_table", "where_clause", "cte_map")}
    return _written(cursor, guard.parse(cursor, "SELECT * FROM t") | kept)


def _written(cursor: duckdb.DuckDBPyConnection, tree: guard.Node) -> str:
    statement = json.dumps({"error": False, "statements": [{"node": tree}]})
    return str(cursor.execute("SELECT json_deserialize_sql(?::JSON)", [statement]).fetchall()[0][0])
