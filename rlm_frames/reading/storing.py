"""Put typed rows into a store: through this process, or as Parquet files that workers write."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from rlm_frames.base.cancellation import raise_if_cancelled
from rlm_frames.base.progress import progress
from rlm_frames.engine.sql import ROW
from rlm_frames.engine.store import Store, stored_names
from rlm_frames.reading.state import Part, ReadState


def store_rows(store: Store, table: str, schema: pl.Schema, parts: Sequence[Part], state: ReadState) -> int:
    """Store the parts as one table, and return its number of rows."""
    heights = [part.height for part in parts if part.height is not None]
    if not store.shared or len(heights) < len(parts) or not sum(heights):
        return store.load(table, schema, _counted(parts, sum(heights), state))
    items = list(zip(parts, itertools.accumulate(heights, initial=1), strict=False))
    files = state.map(partial(_written, store.shared, stored_names(schema)), items, "Writing Parquet")
    store.refer(table, schema, [file for own in files for file in own])
    return sum(heights)


def _counted(parts: Sequence[Part], height: int, state: ReadState) -> Iterator[pl.DataFrame]:
    progress().begin("Storing the rows", height, "rows")
    for part in parts:
        for batch in part.batches(state):
            raise_if_cancelled()
            yield batch
            progress().advance(batch.height, "rows")


def _written(folder: Path, names: list[str], item: tuple[Part, int], state: ReadState) -> list[Path]:
    """Write a part as Parquet under a new name, so that a dead worker's partial file is never read."""
    import pyarrow.parquet

    (part, first), file, writer = item, folder / f"{uuid.uuid4().hex}.parquet", None
    for batch in part.batches(state):
        rows = batch.rename(dict(zip(batch.columns, names, strict=True)))
        rows = rows.with_columns(pl.int_range(first, first + batch.height).alias(ROW)).to_arrow()
        writer = writer or pyarrow.parquet.ParquetWriter(file, rows.schema, compression="lz4")
        writer.write_table(rows)
        first += batch.height
    if writer:
        writer.close()
    return [file] if writer else []
