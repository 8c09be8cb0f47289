"""Tables of text from one or more files, united by column name as typed rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import time
from functools import partial

import polars as pl

from rlm_frames.engine.sql import distinct_names
from rlm_frames.reading.spool import Spool, in_parallel
from rlm_frames.reading.state import LINE, Part, ReadState, Rows, require_width
from rlm_frames.reading.tables import times_of_day
from rlm_frames.reading.tables.type_inference import Untyped, apply_casts, infer_types
from rlm_frames.reading.times import Parsed
from rlm_frames.reading.zones import in_zone


@dataclass(frozen=True)
class TextTable:
    """One file's rows under their column names, with LINE, still as text."""

    source: str
    names: Sequence[str]
    batches: Callable[[bool], Iterator[pl.DataFrame]]
    """Reads the rows; for the last time, if given True."""
    separator: str = ","

    @classmethod
    def of_spool(cls, source: str, spool: Spool, keys: Mapping[str, str]) -> TextTable:
        """Show the spool's columns, not all of which are in every batch, under the keys that they hold."""
        names = dict(zip(keys, distinct_names(keys.values(), [LINE]), strict=True))
        return cls(
            source,
            list(names.values()),
            lambda drain: (
                batch.rename(names, strict=False) for batch in (spool.drain() if drain else spool)
            ),
        )


def typed_rows(tables: Sequence[TextTable], state: ReadState) -> Rows:
    """Unite the tables by column name, and type the columns."""
    spelled: dict[str, str] = {}
    for table in tables:
        for name in table.names:
            spelled.setdefault(name.lower(), name)
    names = list(spelled.values())
    require_width(tables[0].source, len(names))

    def batches(table: TextTable, drain: bool) -> Iterator[pl.DataFrame]:
        renames = {name: spelled[name.lower()] for name in table.names if spelled[name.lower()] != name}
        return (batch.rename(renames) for batch in table.batches(drain) if batch.height)

    untyped = [Untyped(table.source, table.separator, partial(batches, table, False)) for table in tables]
    casts, heights = infer_types(names, untyped, state)
    schema = dict(casts.schema)
    pairs = times_of_day.clock_of_each_date({n: t for n, t in schema.items() if n not in state.options.types})
    for day, clock in pairs.items():
        schema[day] = pl.Datetime("us", state.options.zone)
        state.note(f"holds the time of day from {clock} as well.", day)
    source_column = distinct_names(["source"], names)[0] if len(tables) > 1 else None

    def convert(source: str, state: ReadState, batch: pl.DataFrame) -> pl.DataFrame:
        typed = apply_casts(source, batch, casts, state)
        for day, clock in pairs.items():
            wall = typed.select(pl.col(day).dt.combine(pl.col(clock).fill_null(time()))).to_series()
            typed = typed.with_columns(in_zone(Parsed.naive(wall), state.options.zone).alias(day))
        return typed.with_columns(pl.lit(source).alias(source_column)) if source_column else typed

    schema |= {source_column: pl.String()} if source_column else {}

    def converted(table: TextTable, state: ReadState) -> Iterator[pl.DataFrame]:
        return in_parallel(partial(convert, table.source, state), batches(table, True))

    parts = [Part(partial(converted, table), height) for table, height in zip(tables, heights, strict=False)]
    return Rows(pl.Schema(schema), parts, source_column=source_column)
