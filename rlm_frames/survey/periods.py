"""Lengths of time that people name, and the SQL that puts a time into one."""

import re
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import moment
from rlm_frames.engine.sql import literal

HOUR, DAY, WEEK = 3_600, 86_400, 604_800
_SECONDS = {"second": 1, "minute": 60, "hour": HOUR, "day": DAY, "week": WEEK}
_SECONDS |= {"month": 2_629_800, "quarter": 7_889_400, "year": 31_557_600}
_SHORT = dict(zip(("s", "m", "h", "d", "w", "mo", "q", "y"), _SECONDS, strict=True)) | {"min": "minute"}


@dataclass(frozen=True)
class Period:
    """Days and longer follow the calendar of the data's zone. Shorter periods all have the same length."""

    count: int
    unit: str

    @classmethod
    def parse(cls, text: str) -> Period:
        match = re.fullmatch(r"(\d{0,4}) ?([a-z]+)", text.strip()) if isinstance(text, str) else None
        unit = match and _SHORT.get(match[2], match[2].removesuffix("s"))
        if not match or unit not in _SECONDS or not int(match[1] or 1):
            raise UsageError(
                f"{text!r} is no period. Write it like '15m', '1h', '1d', '1w', '1mo', '1q' or '1y'."
            )
        return cls(int(match[1] or 1), str(unit))

    @property
    def seconds(self) -> int:
        return self.count * _SECONDS[self.unit]

    @property
    def interval(self) -> str:
        return f"INTERVAL '{self.count} {self.unit}'"

    @property
    def in_polars(self) -> str:
        return f"{self.count}{next(short for short, unit in _SHORT.items() if unit == self.unit)}"

    def __str__(self) -> str:
        return self.unit if self.count == 1 else f"{self.count} {self.unit}s"

    def start_of(self, time: str, like: datetime) -> str:
        """Write the SQL for the start of the period that holds `time`, in the zone of `like`."""
        if self.seconds < DAY:
            return f"time_bucket({self.interval}, {time})"
        if self.count == 1:
            return f"date_trunc('{self.unit}', {time})"
        return (
            f"time_bucket({self.interval}, {time}{f', {literal(str(like.tzinfo))}' if like.tzinfo else ''})"
        )

    def times_between(self, first: str, last: str) -> str:
        """Write the SQL for times close enough together that each period between these two holds one."""
        return f"generate_series({first}, {last}, to_milliseconds({self.seconds * 400}))"

    def after(self, start: datetime) -> datetime:
        """Return the start of the next period."""
        moved: datetime = pl.Series([start]).dt.offset_by(self.in_polars).item()
        return moved

    def label(self, start: datetime) -> str:
        if self.count > 1 and self.seconds >= DAY:
            return f"{self} from {moment(start)}"
        if self.seconds < DAY:
            return f"{moment(start.date())} {start:%H:%M}" + (f":{start:%S}" if self.seconds % 60 else "")
        return {
            "day": moment(start),
            "week": f"Week of {moment(start)}",
            "month": f"{start:%B} {start.year}",
            "quarter": f"Q{(start.month + 2) // 3} {start.year}",
            "year": str(start.year),
        }[self.unit]


LADDER = tuple(
    map(
        Period.parse,
        ["1s", "10s", "1m", "5m", "15m", "1h", "6h", "1d", "1w", "1mo", "1q", "1y", "10y", "100y"],
    )
)


def finest_period(seconds: float, most: float) -> Period:
    """Return the shortest period of which at most `most` cover that many seconds."""
    return next((period for period in LADDER if seconds / period.seconds <= most), LADDER[-1])
