"""Turn the arguments of `between` and `last` into a window on a column of times."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import moment, span
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import TABLE, literal
from rlm_frames.reading.time_bounds import interval, parse_bound
from rlm_frames.reading.time_columns import TimeColumn


@dataclass(frozen=True)
class Window:
    """The times from `start` and before `end`, either of which may be open."""

    column: TimeColumn
    start: datetime | None
    end: datetime | None
    duration: str | None = None
    """What was given to `last`, whose window leaves out `start` itself."""

    def on(self, column: TimeColumn) -> Window:
        """Return the same window for a column of another table."""
        start, end = (bound and column.local(bound) for bound in (self.start, self.end))
        return replace(self, column=column, start=start, end=end)

    @property
    def condition(self) -> str:
        bounds = ((">" if self.duration else ">=", self.start), ("<", self.end))
        return " AND ".join(f"{self.column.sql} {sign} {literal(bound)}" for sign, bound in bounds if bound)

    @property
    def words(self) -> str:
        bounds = (("after" if self.duration else "from", self.start), ("before", self.end))
        limits = " and ".join(f"{word} {moment(bound)}" for word, bound in bounds if bound)
        asides = ", ".join(filter(None, [self.column.zone, self.duration and f"the last {self.duration}"]))
        return f"{self.column.name} {limits}" + (f" ({asides})" if asides else "")


def time_span(database: Database, column: TimeColumn) -> tuple[datetime, datetime]:
    """Return the oldest and the newest time of the first table."""
    times = f"SELECT min({column.sql}), max({column.sql}) FROM {TABLE} WHERE isfinite({column.sql})"
    oldest, newest = database.query(times).row(0)
    if oldest is None:
        raise UsageError(f"No row has a time in {column.name}, so none can be chosen by it. Use where.")
    return column.local(oldest), column.local(newest)


def window_between(database: Database, column: TimeColumn, since: str | None, until: str | None) -> Window:
    def resolved(text: str | None, is_end: bool) -> datetime | None:
        if text is None:
            return None
        bound = parse_bound(text, is_end=is_end)
        if isinstance(bound, time):
            bound = datetime.combine(_only_day(database, column, text), bound)
        if bound.tzinfo and not column.zone:
            raise UsageError(
                f"{text!r} has a time zone and {column.name} has none. Leave the zone out, or say where the"
                " data's times are from by reading it with zone=."
            )
        return column.local(bound)

    start, end = resolved(since, False), resolved(until, True)
    if start and end and start.tzinfo:
        # Python compares two times of one zone by the clock, which repeats an hour in autumn.
        is_empty = start.timestamp() >= end.timestamp()
    else:
        is_empty = bool(start and end and start >= end)
    if is_empty:
        raise UsageError(f"since ({since}) must come before until ({until}).")
    return Window(column, start, end)


def window_of_last(database: Database, column: TimeColumn, duration: str) -> Window:
    length, newest = interval(duration), time_span(database, column)[1]
    start = database.query(f"SELECT {literal(newest)} - {length}").item()
    return Window(column, column.local(start), None, duration.strip())


def _only_day(database: Database, column: TimeColumn, text: str) -> date:
    oldest, newest = time_span(database, column)
    if oldest.date() != newest.date():
        raise UsageError(
            f"{text!r} names no day, and {column.name} spans several: {span(oldest, newest)}. Add the date,"
            f" as in '{newest.date()} {text}'."
        )
    return oldest.date()
