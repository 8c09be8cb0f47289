"""Put typed rows into a store: through this process, or as Parquet files that workers write."""

import itertools
import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from rlm_frames.base.cancellation import raise_if_cancelled
from rlm_frames.base.progress import progress
from rlm_frames.engine.masking import MASK
from rlm_frames.engine.sql import ROW
from rlm_frames.engine.store import Store, stored_names
from rlm_frames.reading.cell_types import with_free_text
from rlm_frames.reading.masked_cells import CellMasker
from rlm_frames.reading.masks import Masks
from rlm_frames.reading.state import Part, ReadState


def store_rows(
    store: Store, table: str, schema: pl.Schema, parts: Sequence[Part], state: ReadState, masks: Masks
) -> int:
    """Store the parts as one table with the masked twins of its cells, and return its number of rows."""
    heights = [part.height for part in parts if part.height is not None]
    masker = CellMasker(schema.names(), masks)
    if not store.shared or len(heights) < len(parts) or not sum(heights):
        # Arrow would give DuckDB only the codes of the categories in an array.
        stored = pl.Schema({name: with_free_text(t) if t.is_nested() else t for name, t in schema.items()})
        batches = (_as_stored(batch, stored) for batch in _counted(parts, sum(heights), state))
        # Polars prepares its patterns again for each batch, so few large ones are masked fastest.
        height = store.load(table, stored, masker.with_twins(store.regrouped(batches)))
    else:
        _refer(store, table, schema, parts, heights, masker, state)
        height = sum(heights)
    for name in masker.masked_columns:
        state.note(f"secrets were found. An analysis sees each as {MASK}, numbered from the second.", name)
    return height


def _as_stored(batch: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    columns = zip(batch, stored_names(schema), schema.dtypes(), strict=True)
    return pl.DataFrame([c.alias(name).cast(t) if t.is_nested() else c.alias(name) for c, name, t in columns])


def _refer(
    store: Store,
    table: str,
    schema: pl.Schema,
    parts: Sequence[Part],
    heights: Sequence[int],
    masker: CellMasker,
    state: ReadState,
) -> None:
    assert store.shared
    items = list(zip(parts, itertools.accumulate(heights, initial=1), strict=False))
    written = state.map(partial(_written, store.shared, schema), items, "Writing Parquet")
    files, twins = list[Path](), set[str]()
    # Secrets are numbered in the order of the rows, so this process masks the files that may hold any.
    for file, is_suspect in filter(None, written):
        if is_suspect or masker.is_inside_a_secret:
            rows = pl.read_parquet(file, glob=False)
            (twinned,) = masker.with_twins([rows.drop(ROW)])
            if own := twinned.columns[len(schema) :]:
                twinned.hstack([rows[ROW]]).write_parquet(new := file.with_suffix(".new"), compression="lz4")
                new.replace(file)
                twins.update(own)
        files.append(file)
    store.refer(table, schema, files, twins)


def _counted(parts: Sequence[Part], height: int, state: ReadState) -> Iterator[pl.DataFrame]:
    progress().begin("Storing the rows", height, "rows")
    for part in parts:
        for batch in part.batches(state):
            raise_if_cancelled()
            yield batch
            progress().advance(batch.height, "rows")


def _written(
    folder: Path, schema: pl.Schema, item: tuple[Part, int], state: ReadState
) -> tuple[Path, bool] | None:
    """Write a part as Parquet under a new name, so that a dead worker's partial file is never read.

    Also tell whether it may hold a secret.
    """
    import pyarrow.parquet

    (part, first), file, writer = item, folder / f"{uuid.uuid4().hex}.parquet", None
    names, masker, is_suspect = stored_names(schema), CellMasker(schema.names(), Masks()), False
    for batch in part.batches(state):
        is_suspect = is_suspect or bool(masker.suspects(batch))
        rows = batch.rename(dict(zip(batch.columns, names, strict=True)))
        rows = rows.with_columns(pl.int_range(first, first + batch.height).alias(ROW)).to_arrow()
        writer = writer or pyarrow.parquet.ParquetWriter(file, rows.schema, compression="lz4")
        writer.write_table(rows)
        first += batch.height
    if writer:
        writer.close()
    return (file, is_suspect) if writer else None
