"""Rows that have been read, with the account of how."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import counted, listed
from rlm_frames.base.settings import current_settings
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import TABLE
from rlm_frames.reading.filters import Filter, apply_filter, are_applied
from rlm_frames.reading.logs.parameters import parameter_view
from rlm_frames.reading.table import Kind, Table
from rlm_frames.reading.time_bounds import Bound, bound_text, duration_text


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One or more tables in a private, read-only DuckDB database. Made by `read`.

    Where there are several, `data` in SQL, `kind`, `schema`, `len` and `to_polars` mean the first.

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> len(rlm.read("sample_data/tickets.csv"))
    4096
    """

    members: tuple[Table, ...]
    """The tables in the order given."""
    database: Database
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options that it was read with."""

    @property
    def name(self) -> str:
        """The name of the first table's file, or of the table itself.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.read("sample_data/metrics.csv").name
        'metrics.csv'
        """
        return self.members[0].source

    @property
    def kind(self) -> Kind:
        """What the first table is: "table", "timeseries", "log" or "text".

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.read("sample_data/metrics.csv").kind
        'timeseries'
        """
        return self.members[0].kind

    @property
    def schema(self) -> pl.Schema:
        """The names and polars types of the first table's columns.

        Examples
        --------
        >>> import polars as pl, rlm_frames as rlm
        >>> rlm.read(pl.DataFrame({"a": [3, 1]})).schema["a"]
        Int64
        """
        return self.members[0].schema

    @property
    def height(self) -> int:
        """The number of rows in the first table, which `len` also gives.

        Examples
        --------
        >>> import polars as pl, rlm_frames as rlm
        >>> rlm.read(pl.DataFrame({"a": [3, 1]})).height
        2
        """
        return self.members[0].height

    @property
    def source_column(self) -> str | None:
        """The column that was added to name each row's file, in a table read from several.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.read("sample_data/metrics.csv").source_column is None
        True
        """
        return self.members[0].source_column

    @property
    def other_tables(self) -> tuple[str, ...]:
        """The names of the tables after the first.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.read({"metrics": "sample_data/metrics.csv", "app": "sample_data/app.log"}).other_tables
        ('app',)
        """
        return tuple(table.name for table in self.members[1:])

    @property
    def tables(self) -> dict[str, Dataset]:
        """Each table by name, as a Dataset of its own in which it is `data`. No rows are copied.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> both = rlm.read({"metrics": "sample_data/metrics.csv", "app": "sample_data/app.log"})
        >>> {name: table.kind for name, table in both.tables.items()}
        {'metrics': 'timeseries', 'app': 'log'}
        """
        return {
            table.name: with_tables(self, [table], self.database.alone(table.name)) for table in self.members
        }

    @property
    def notes(self) -> list[str]:
        """The filters, and each decision taken while reading, for all tables.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.read("sample_data/metrics.csv").notes[0]
        'metrics.csv: read as ... text, with cells parted by commas.'
        """
        first, alias = self.members[0].name, []
        if self.other_tables and first != TABLE:
            alias = [f"SQL also knows the first table, {first}, as {TABLE}."]
        notes = dict.fromkeys(note for table in self.members for note in table.notes)
        return [*filter_notes(self), *notes, *alias]

    @property
    def rejects(self) -> pl.DataFrame:
        """The source, line, text and reason of everything that was left out while reading, for all tables.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.read("sample_data/metrics.csv").rejects.height
        0
        """
        return pl.concat(table.rejects for table in self.members).sort("source", "line", "reason")

    @property
    def filters(self) -> tuple[dict[str, Any], ...]:
        """The filters that made this Dataset, in order, as JSON values.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.read("sample_data/app.log").where("level = 'ERROR'").filters
        ({'kind': 'where', 'condition': "level = 'ERROR'"},)
        """
        return tuple(copy.deepcopy(dict(spec)) for spec in self.members[0].filters)

    def where(self, condition: str) -> Dataset:
        """Keep the rows of `data` that meet a condition. No rows are copied, and the kind stays.

        Parameters
        ----------
        condition : str
            SQL, as after WHERE. It is evaluated once, so ``random() < 0.1`` gives one fixed sample.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> errors = rlm.read("sample_data/app.log").where("level = 'ERROR'")
        >>> errors.kind, errors.to_polars()["level"].unique().to_list()
        ('log', ['ERROR'])
        """
        return _filtered(self, {"kind": "where", "condition": condition})

    def between(self, since: Bound = None, until: Bound = None, *, column: str | None = None) -> Dataset:
        """Keep the rows from `since` and before `until`. Rows without a time are left out, and counted.

        The other logs and time series of a dict get the same window.

        Parameters
        ----------
        since, until : str, date, datetime or None
            None leaves that end open. A bare day, month or year as `until` is included whole. A time
            without a zone is in the data's zone. A time of day alone needs data that spans one day.
        column : str
            The column of times, where there are several.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> day = rlm.read("sample_data/app.log").between("2026-03-03", "2026-03-03")
        >>> day.between("14:00", "15:00").to_polars()["timestamp"].dt.hour().unique().to_list()
        [14]
        """
        bounds = {"since": bound_text(since), "until": bound_text(until)}
        return _filtered(self, {"kind": "between", **bounds, "column": column})

    def last(self, duration: str | timedelta, *, column: str | None = None) -> Dataset:
        """Keep the rows that are less than `duration` older than the newest one.

        The other logs and time series of a dict start at the same time.

        Parameters
        ----------
        duration : str or timedelta
            Such as ``"90s"``, ``"15m"``, ``"1h30m"``, ``"7d"``, ``"1mo"`` or ``"2 hours"``.
        column : str
            The column of times, where there are several.

        Examples
        --------
        >>> import polars as pl, rlm_frames as rlm
        >>> days = pl.DataFrame({"day": ["2025-03-01", "2025-03-02", "2025-03-03"]})
        >>> rlm.read(days).last("2d").to_polars()["day"].to_list()
        ['2025-03-02', '2025-03-03']
        """
        return _filtered(self, {"kind": "last", "duration": duration_text(duration), "column": column})

    def to_polars(self, *, source: bool = False) -> pl.DataFrame:
        """Return the rows in file order. With `source`, a table from several files names each row's file.

        Examples
        --------
        >>> import polars as pl, rlm_frames as rlm
        >>> rlm.read(pl.DataFrame({"a": [3, 1]})).to_polars()["a"].to_list()
        [3, 1]
        """
        rows = self.database.fetch(f"FROM {TABLE}").cast(self.schema)
        return rows if source or self.source_column is None else rows.drop(self.source_column)

    def sql(self, query: str) -> pl.DataFrame:
        """Run one read-only SELECT on the table `data`, under the same guard as a model's query.

        Examples
        --------
        >>> import polars as pl, rlm_frames as rlm
        >>> rlm.read(pl.DataFrame({"a": [3, 1]})).sql("SELECT sum(a) FROM data").item()
        4
        """
        return self.database.select(query, timeout=current_settings().query_timeout).frame

    def __len__(self) -> int:
        return self.height

    def __repr__(self) -> str:
        shape = f"{counted(self.height, 'row')}, {counted(len(self.schema), 'column')}"
        lines = [f"Dataset {self.name} ({self.kind}): {shape}"]
        if self.other_tables:
            sizes = [f"{t.name} ({t.kind}, {counted(t.height, 'row')})" for t in self.members]
            lines.append(f"Tables: {listed(sizes, 30)}")
        return "\n".join([*lines, *(f"- {note}" for note in self.notes)])


def with_filters(dataset: Dataset, filters: Sequence[Filter]) -> Dataset:
    """Apply the `filters` of another Dataset, apart from the first ones if this Dataset has those already."""
    done = len(dataset.filters)
    for spec in filters[done:] if are_applied(filters[:done], dataset.members[0]) else filters:
        dataset = _filtered(dataset, spec)
    return dataset


def _filtered(dataset: Dataset, spec: Filter) -> Dataset:
    return with_tables(dataset, *apply_filter(dataset.members, dataset.database, spec))


def with_tables(dataset: Dataset, tables: Sequence[Table], database: Database) -> Dataset:
    """Return a Dataset of the same class and options, with these tables."""
    return replace(dataset, members=tuple(tables), database=with_template_views(database, tables))


def with_template_views(database: Database, tables: Sequence[Table]) -> Database:
    logs = [table.name for table in tables if table.kind == "log"]
    return replace(database, view_on_demand=partial(parameter_view, logs) if logs else None)


def table_named(dataset: Dataset, name: str) -> Table:
    """Look up a table by its name in SQL, where `data` is the first."""
    return next((table for table in dataset.members if table.name == name), dataset.members[0])


def only_rows(dataset: Dataset, rows: pl.Series) -> Dataset:
    """Narrow the first table to the rows with these numbers, for an analysis of one slice."""
    first, *others = dataset.members
    criteria = (*first.criteria, "in the slice under study") if first.criteria else ()
    left_out = first.filtered_out + first.height - len(rows)
    first = replace(first, height=len(rows), filtered_out=left_out, criteria=criteria)
    return with_tables(dataset, [first, *others], dataset.database.only(rows))


def filter_notes(dataset: Dataset) -> list[str]:
    return [note for table in dataset.members if (note := table.filter_note)]


def require_columns(dataset: Dataset, *names: str) -> None:
    if absent := [name for name in names if name not in dataset.schema]:
        raise UsageError(f"There is no column {absent[0]!r}. There are {listed(list(dataset.schema), 30)}.")
