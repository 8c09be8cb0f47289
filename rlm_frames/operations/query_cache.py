"""A cache of query results. Without it, ties and samples could change the next prompt between runs."""

import base64
import io
from collections.abc import Callable

import duckdb
import polars as pl

from rlm_frames.claude.cache import Cache, key_of
from rlm_frames.engine.database import Database, Selection
from rlm_frames.engine.sql import READS_THE_CLOCK

_MOST_BYTES = 2_000_000


def cached_selection(
    cache: Cache | None, database: Database, query: str, run: Callable[[], Selection]
) -> Selection:
    if not cache or not cache.is_on or READS_THE_CLOCK.search(query):
        return run()
    key = key_of("selection", duckdb.__version__, database.fingerprint, query)
    if kept := cache.get([key]).get(key):
        frame, is_cut, rows_query, tables, picks_rows = kept
        frame = pl.read_ipc(io.BytesIO(base64.b64decode(frame)))
        return Selection(frame, is_cut, rows_query, frozenset(tables), picks_rows)
    found = run()
    if found.frame.estimated_size() <= _MOST_BYTES:
        stored = base64.b64encode(found.frame.write_ipc(None, compression="zstd").getvalue()).decode()
        facts = [found.is_cut, found.rows_query, list(found.tables)]
        cache.put({key: [stored, *facts, found.picks_rows]})
    return found
