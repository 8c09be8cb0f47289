"""From anything that `read` accepts to a Dataset."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import duckdb
import polars as pl

from rlm_frames.base.errors import QueryError, ReadError, UsageError, first_line
from rlm_frames.base.executors import Cluster, Executor
from rlm_frames.base.formatting import counted, listed
from rlm_frames.base.settings import current_settings
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import ROW, TABLE, distinct_names, numbered, quote
from rlm_frames.engine.store import Store
from rlm_frames.reading import documents
from rlm_frames.reading.dataset import Dataset, with_template_views
from rlm_frames.reading.frames import read_frame
from rlm_frames.reading.logs.log_table import COLUMNS
from rlm_frames.reading.masks import Masks
from rlm_frames.reading.options import ReadOptions, require_options
from rlm_frames.reading.paths import find_files
from rlm_frames.reading.snapshots import Snapshot, if_unchanged
from rlm_frames.reading.sources import read_files
from rlm_frames.reading.spool import Workspace
from rlm_frames.reading.state import Part, ReadState, Rows, require_width
from rlm_frames.reading.storing import store_rows
from rlm_frames.reading.table import Kind, Table

_MOST_SPOOLED_BYTES = 600e6


def read_data(data: Any, cluster: Any = None, storage: Any = None, **options: Any) -> Dataset:
    require_options(options)
    if isinstance(data, Dataset):
        if options:
            raise UsageError(f"A Dataset has been read already. Pass {listed(list(options))} to rlm.read.")
        return data
    settings, given = current_settings().overridden(cluster=cluster, storage=storage), ReadOptions(**options)
    if settings.cluster is None:
        store = Store(settings.memory_limit)
        workspace = Workspace(store.folder, min(store.memory_bytes / 2, _MOST_SPOOLED_BYTES))
        executor = Executor()
    else:
        executor = cluster = Cluster(settings.cluster)
        store = Store(settings.memory_limit, shared=cluster.shared_folder(settings.storage))
        assert store.shared
        (spools := store.shared / "spools").mkdir()
        workspace = Workspace(spools, 0, is_shared=True)
    named, masks = _named_tables(data).items(), Masks()
    tables = [_load(name, one, store, ReadState(given, workspace, executor), masks) for name, one in named]
    if workspace.is_shared:
        shutil.rmtree(workspace.folder, ignore_errors=True)
    first = tables[0]
    if first.name != TABLE:
        store.name(TABLE, store.tables[first.name])
    zones = [dtype.time_zone for dtype in first.schema.values() if isinstance(dtype, pl.Datetime)]
    store.lock(given.zone or next(filter(None, zones), "UTC"))
    if unknown := sorted(given.types.keys() - {column for table in tables for column in table.schema}):
        raise UsageError(
            f"types names {unknown[0]!r}, which is no column. There are {listed(list(first.schema), 30)}."
        )
    return dataset_of(store, tables, options)


def dataset_of(store: Store, tables: Sequence[Table], options: Mapping[str, Any]) -> Dataset:
    return Dataset(tuple(tables), with_template_views(Database(store, store.tables), tables), options)


def stored_table(store: Store, name: str) -> Table:
    """Describe a table of which only the stored rows are known."""
    database = Database(store, store.tables)
    schema = database.fetch(f"FROM {quote(name)} LIMIT 0").schema
    height = database.query(f"SELECT count(*) FROM {quote(name)}").item()
    if schema.keys() >= set(COLUMNS):
        return Table(name, name, "log", schema, height)
    kind = "text" if schema.keys() == documents.SCHEMA.keys() else _kind(store, name, schema, None)
    return Table(name, name, kind, schema, height)


def _named_tables(data: Any) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        return {TABLE: data}
    if not data:
        raise ReadError("The dict holds no table.")
    views = [view.lower() for name in map(str, data) for view in (name, numbered(name))]
    for position, name in enumerate(data):
        is_taken = views.count(str(name).lower()) > 1 or str(name).lower() == numbered(TABLE)
        if not isinstance(name, str) or not re.fullmatch(r"[^\x00-\x1f]+", name) or is_taken:
            raise UsageError(f"{name!r} cannot name a table. Use distinct names, as text.")
        if name.lower() == TABLE and (position or name != TABLE):
            raise UsageError(f"Only the first table can be called {TABLE!r}. Rename it, or put it first.")
    return dict(data)


def _load(table: str, data: Any, store: Store, state: ReadState, masks: Masks) -> Table:
    name = "the frame" if table == TABLE else table
    paths = [data] if isinstance(data, str | os.PathLike) else data
    snapshots: list[Snapshot | None] = []
    try:
        if isinstance(paths, Sequence) and paths and all(isinstance(p, str | os.PathLike) for p in paths):
            files = find_files(paths)
            name = files[0].name + (f" and {counted(len(files) - 1, 'other file')}" if files[1:] else "")
            snapshots = list(map(Snapshot.of, files))
            rows = read_files(files, state)
        elif isinstance(data, Dataset):
            rows = Rows(
                data.schema, [Part(lambda _: [data.to_polars(source=True)])], data.kind, data.source_column
            )
        else:
            rows = read_frame(data, state)
        if not rows.schema:
            raise ReadError(f"There are no rows and no columns in {name}.")
        require_width(name, len(rows.schema))
        names = distinct_names(rows.schema, [ROW])
        if renamed := [new for new, old in zip(names, rows.schema, strict=True) if new != old]:
            state.note(f"Names that SQL or polars would mistake for others became {listed(renamed)}.")
        schema = pl.Schema(zip(names, rows.schema.dtypes(), strict=True))
        height = store_rows(store, table, schema, rows.parts, state, masks)
    except (pl.exceptions.PolarsError, duckdb.Error, QueryError, OSError) as error:
        raise ReadError(f"Cannot read {name}: {first_line(error)}") from error
    if not height:
        raise ReadError(f"There are no rows in {name}.")
    if isinstance(data, Dataset):
        # The copy holds only the rows that were kept, so there is no filter to apply again.
        copy = replace(data.members[0], name=table, source=name, filters=(), passed=())
        return replace(copy, snapshots=()) if copy.filtered_out else copy
    kind = rows.kind if rows.kind in ("log", "text") else _kind(store, table, schema, rows.source_column)
    described = (rows.source_column, tuple(state.notes), state.rejects)
    stored_as = dict(zip(rows.schema, names, strict=True))
    doubts = tuple(replace(one, column=one.column and stored_as[one.column]) for one in state.doubts)
    return Table(
        table, name, kind, schema, height, *described, snapshots=if_unchanged(snapshots), doubts=doubts
    )


def _kind(store: Store, table: str, schema: pl.Schema, source_column: str | None) -> Kind:
    """Call a table a time series if a time and at most two labels tell its rows of numbers apart."""
    kinds = {name: dtype for name, dtype in schema.items() if name != source_column}
    times = [name for name, dtype in kinds.items() if dtype in (pl.Date, pl.Datetime)]
    labels = [name for name, dtype in kinds.items() if not (dtype.is_numeric() or dtype.is_temporal())]
    if len(times) != 1 or len(labels) > 2 or not any(dtype.is_numeric() for dtype in kinds.values()):
        return "table"
    time, series = quote(times[0]), ", ".join(["1", *map(quote, labels)])
    counts = f"count(DISTINCT ({time}, {series})), count(DISTINCT ({series}, 1)), count(*)"
    query = f"SELECT {counts} FROM (FROM {quote(table)} LIMIT 100000)"
    points, groups, seen = Database(store, store.tables).query(query).row(0)
    return "timeseries" if points >= 0.9 * seen and seen >= 3 * groups else "table"
