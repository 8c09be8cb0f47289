"""Rows that already have types: frames, DuckDB relations and Parquet."""

import sys
from collections.abc import Iterator
from typing import Any

import duckdb
import polars as pl
lazy import pyarrow as pa

from rlm_frames.base.errors import ReadError
from rlm_frames.base.formatting import listed
from rlm_frames.engine.fetching import to_polars
from rlm_frames.engine.sql import distinct_names
from rlm_frames.reading.state import Part, ReadState, Rows

BATCH_ROWS = 500_000
_UNKNOWN_TO_SQL = (pl.Object, pl.Int128, pl.UInt128)
_ACCEPTED = "a polars, pandas or Arrow frame, a DuckDB relation, a path or a Dataset"


def read_frame(data: Any, state: ReadState) -> Rows:
    frame = _as_polars(data, state)
    schema = frame.collect_schema()
    batches: Iterator[pl.DataFrame] = (
        frame.iter_slices(BATCH_ROWS)
        if isinstance(frame, pl.DataFrame)
        else frame.collect_batches(chunk_size=BATCH_ROWS)
    )
    as_text = [name for name, dtype in schema.items() if dtype in _UNKNOWN_TO_SQL]
    if as_text:
        state.note(f"{listed(as_text)} held values that SQL has no type for, and became text.")
    widened = {name: pl.Float32() for name, dtype in schema.items() if dtype == pl.Float16}
    return Rows(
        pl.Schema({**schema, **widened, **dict.fromkeys(as_text, pl.String())}),
        [Part(lambda _: (pl.DataFrame(list(map(_storable, batch))) for batch in batches))],
    )


def _as_polars(data: Any, state: ReadState) -> pl.DataFrame | pl.LazyFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data
    if isinstance(data, pl.Series):
        return data.to_frame(data.name or "value")
    if isinstance(data, duckdb.DuckDBPyRelation):
        return to_polars(data)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        return _from_pandas(pandas.DataFrame(data), state)
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return pl.DataFrame(data)
    raise ReadError(f"Cannot read a {type(data).__name__}. Pass {_ACCEPTED}.")


def _from_pandas(frame: Any, state: ReadState) -> pl.DataFrame:
    # An unnamed index of integers is only the row's position; any other holds data.
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
        state.note("The pandas index became the first column.")
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame]
    columns = []
    for position, name in enumerate(distinct_names(names)):
        values = frame.iloc[:, position]
        try:
            if values.dtype.name.startswith("period"):
                values = values.dt.to_timestamp()
            elif values.dtype.name == "category" and values.cat.categories.dtype.name.startswith("interval"):
                values = values.cat.rename_categories(str)
            columns.append(pl.Series(name, pa.array(values, from_pandas=True)))
        except pa.ArrowException, OverflowError:
            state.note(f"{name} held values of several types, and became text.")
            columns.append(pl.Series(name, pa.array(values.astype("string"))))
    return pl.DataFrame(columns)


def _storable(column: pl.Series) -> pl.Series:
    if column.dtype in _UNKNOWN_TO_SQL:
        return pl.Series(column.name, [None if v is None else str(v) for v in column], pl.String)
    return column.cast(pl.Float32) if column.dtype == pl.Float16 else column
