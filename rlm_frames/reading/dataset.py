"""Rows that have been read, with the account of how."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import counted, listed
from rlm_frames.base.settings import current_settings
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import TABLE

Kind = Literal["table", "timeseries", "log", "text"]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows held in a private, read-only DuckDB database. Made by `read`.

    Attributes
    ----------
    kind : {"table", "timeseries", "log", "text"}

    Examples
    --------
    >>> import rlm_frames as rlm
    >>> len(rlm.read("sample_data/tickets.csv"))
    4096
    """

    name: str
    kind: Kind
    schema: pl.Schema
    height: int
    database: Database
    _notes: tuple[str, ...]
    _rejects: pl.DataFrame
    source_column: str | None = None
    other_tables: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those that it was read with."""

    @property
    def notes(self) -> list[str]:
        """Each decision taken while reading.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.read("sample_data/metrics.csv").notes[0]
        'metrics.csv: read as ... text, with cells parted by commas.'
        """
        return list(self._notes)

    @property
    def rejects(self) -> pl.DataFrame:
        """The source, line, text and reason of everything that was left out.

        Examples
        --------
        >>> import rlm_frames as rlm
        >>> rlm.read("sample_data/metrics.csv").rejects.height
        0
        """
        return self._rejects.clone()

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
        return "\n".join([f"Dataset {self.name} ({self.kind}): {shape}", *(f"- {n}" for n in self._notes)])


def require_columns(dataset: Dataset, *names: str) -> None:
    if absent := [name for name in names if name not in dataset.schema]:
        raise UsageError(f"There is no column {absent[0]!r}. There are {listed(list(dataset.schema), 30)}.")
