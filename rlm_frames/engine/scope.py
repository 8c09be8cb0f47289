"""The temporary views, frames and row masks that a query sees on top of the stored tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import duckdb
import polars as pl
lazy import numpy as np

from rlm_frames.engine.sql import quote


@dataclass(frozen=True)
class Scope:
    """Temporary views, frames and row masks.

    They are set up on each cursor, so that runs on one store cannot affect each other.
    """

    views: Mapping[str, str] = field(default_factory=dict)
    """Queries by name. Each may read those before it."""
    frames: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    masks: Mapping[str, bytes] = field(default_factory=dict)
    """Variables with one bit for each row. Unlike a join, a mask keeps the rows in order."""

    def needed_by(self, sql: str) -> Scope:
        """Return only the parts that this query may name, directly or through a view."""
        text, views = sql.lower(), dict[str, str]()
        for name, query in reversed(list(self.views.items())):
            if quote(name.lower())[1:-1] in text:
                views[name], text = query, text + query.lower()
        return Scope(
            dict(reversed(views.items())),
            {name: frame for name, frame in self.frames.items() if name in text},
            {name: mask for name, mask in self.masks.items() if name in text},
        )

    def set_up(self, cursor: duckdb.DuckDBPyConnection) -> None:
        for name, mask in self.masks.items():
            cursor.execute(f"SET VARIABLE {name} = ?::BLOB::BIT", [mask]).fetchall()
        for name, frame in self.frames.items():
            cursor.register(name, frame.to_arrow())
        for name, query in self.views.items():
            cursor.execute(f"CREATE TEMP VIEW {quote(name)} AS {query}").fetchall()


def row_bits(rows: pl.Series) -> bytes:
    """Make the mask in which the bit at each of these row numbers is set."""
    bits = np.zeros(rows.to_numpy().max(initial=0) + 1, bool)
    bits[rows.to_numpy()] = True
    return np.packbits(bits).tobytes()
