"""Hash the rows of a table, column by column. Saved results hold these hashes, so they must never change."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import ROW, numbered, quote
from rlm_frames.reading.table import Table

_BLOCK_ROWS, _MOST_CELLS, _MOST_THREADS = 122_880, 5_000_000, 8
# These are hashed as their bits, which is far quicker than as text.
_FIXED_WIDTH = re.compile(
    r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|DATE|TIMESTAMP( WITH TIME ZONE)?"
)


@dataclass(frozen=True)
class Fingerprint:
    """The hash of a table's zone, types and values, and the hash of each column's values in order."""

    whole: str
    columns: Mapping[str, str]


def fingerprint(database: Database, table: Table) -> Fingerprint:
    view = numbered(table.name)
    types = database.column_types(view)
    names, digests = list(types), {name: hashlib.sha256() for name in types}

    def hash_block(block: tuple[int, list[str]]) -> dict[str, bytes]:
        first, columns = block
        cells = (quote(n) + ("" if _FIXED_WIDTH.fullmatch(types[n]) else "::VARCHAR") for n in columns)
        chosen = f"{ROW} BETWEEN {first} AND {first + _BLOCK_ROWS - 1}"
        rows = database.fetch(f"SELECT {', '.join(cells)} FROM {quote(view)} WHERE {chosen}")
        return dict(zip(columns, map(_hash_values, rows), strict=True)) if rows.height else {}

    width = _MOST_CELLS // min(table.height or 1, _BLOCK_ROWS)
    blocks = [
        (first, names[at : at + width])
        for first in range(1, table.height + table.filtered_out + 1, _BLOCK_ROWS)
        for at in range(0, len(names), width)
    ]
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_THREADS)) as pool:
        for hashes in pool.map(hash_block, blocks):
            for name, block_hash in hashes.items():
                digests[name].update(block_hash)
    columns = {name: digest.hexdigest()[:32] for name, digest in digests.items()}
    whole = hashlib.sha256(json.dumps([database.store.zone, types, columns]).encode())
    return Fingerprint(whole.hexdigest(), columns)


def _hash_values(values: pl.Series) -> bytes:
    digest = hashlib.sha256()
    if values.has_nulls():
        digest.update(values.is_null().to_numpy().tobytes())
        values = values.drop_nulls()
    if values.dtype == pl.String:
        digest.update(values.str.join("\x1f").cast(pl.Binary).item())
    else:
        # NaN has many bit patterns.
        numbers = values.fill_nan(math.nan) if values.dtype.is_float() else values.to_physical()
        digest.update(numbers.to_numpy().data)
    return digest.digest()
