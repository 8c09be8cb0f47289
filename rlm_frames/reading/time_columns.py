"""Find the column that dates a table's rows."""

import re
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import listed
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import quote
from rlm_frames.reading.table import Table

END_WORDS = {"closed", "close", "end", "ended", "resolved", "finished", "completed", "stop", "dropoff"}
END_WORDS |= {"delivered", "shipped", "ship", "arrival", "returned", "finish"}
LATER_WORDS = END_WORDS | {"updated", "modified", "due", "expires", "expiry", "birth", "dob", "last"}
"""A column named with one of these holds some other time than that of the row itself."""
_SAMPLE = 1_000


@dataclass(frozen=True)
class TimeColumn:
    """A column of times, the SQL for it as a timestamp, and its zone if it has one."""

    name: str
    sql: str
    zone: str | None

    def local(self, moment: datetime) -> datetime:
        """Express a time as this column does. Where either lacks a zone, the clock reading is kept."""
        if self.zone and moment.tzinfo:
            return moment.astimezone(ZoneInfo(self.zone))
        return moment.replace(tzinfo=ZoneInfo(self.zone) if self.zone else None)


def time_column(table: Table, database: Database, name: str | None = None) -> TimeColumn:
    """Return the column with this name, or else the only one that can date the rows."""
    times = time_columns(table, database)
    names = listed(list(times))
    if name is not None:
        if name not in times:
            others = f"Choose from {names}" if times else "It has none"
            raise UsageError(f"{name!r} is no column of times in {table.source}. {others}.")
        return times[name]
    if not times:
        raise UsageError(
            f"{table.source} has no column of dates or times. Filter it with where, or read a column as"
            " times with types={'name': 'date'}."
        )
    if table.kind == "log" and "timestamp" in times:
        return times["timestamp"]
    likely = [time for time in times.values() if not LATER_WORDS & _words(time.name)] or [*times.values()]
    if likely[1:]:
        raise UsageError(
            f"{table.source} has several columns of times: {names}. Name one with column= (--time-column)."
        )
    return likely[0]


def time_columns(table: Table, database: Database) -> dict[str, TimeColumn]:
    """List the columns of dates and times. Text in ISO 8601 counts where there is no other."""
    times = {}
    for name, dtype in table.schema.items():
        if dtype == pl.Date or isinstance(dtype, pl.Datetime):
            zone = getattr(dtype, "time_zone", None)
            cast = "" if getattr(dtype, "time_unit", None) == "us" else f"::TIMESTAMP{'TZ' * bool(zone)}"
            times[name] = TimeColumn(name, quote(name) + cast, zone)
    return times or _times_in_text(table, database)


def _times_in_text(table: Table, database: Database) -> dict[str, TimeColumn]:
    if table.kind == "text" or not (texts := [n for n, dtype in table.schema.items() if dtype == pl.String]):
        return {}
    sample = database.query(f"SELECT {', '.join(map(quote, texts))} FROM {quote(table.name)} LIMIT {_SAMPLE}")
    times = {}
    for name, column in zip(texts, sample, strict=True):
        if column.count() and column.str.contains(r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.Z+-]+)?$").all():
            zone = database.store.zone if column.str.contains(r":.*[Z+-]").any() else None
            times[name] = TimeColumn(name, f"TRY_CAST({quote(name)} AS TIMESTAMP{'TZ' * bool(zone)})", zone)
    return times


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}
