"""Parse the times and lengths of time that `between` and `last` take."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from rlm_frames.base.errors import UsageError

Bound = str | date | time | None
_UNITS = {"ms": "millisecond", "s": "second", "sec": "second", "m": "minute", "min": "minute", "h": "hour"}
_UNITS |= {"hr": "hour", "d": "day", "w": "week", "mo": "month", "q": "quarter", "y": "year"}
_AMOUNT = r"(\d{1,12}(?:\.\d+)?) ?([A-Za-z]+) ?"
# Each format with the number of days that reach into the next period. Reports write dates as "3 Mar 2025".
_PERIODS = {"%Y-%m-%d": 1, "%Y%m%d": 1, "%d %b %Y": 1, "%d %B %Y": 1}
_PERIODS |= {"%Y-%m": 31, "%b %Y": 31, "%B %Y": 31, "%Y": 366}
_MOMENTS = ("%d %b %Y %H:%M", "%d %b %Y %H:%M:%S")


def bound_text(bound: Bound) -> str | None:
    """Write a bound as the text that a filter records."""
    if isinstance(bound, date | time):
        return bound.isoformat()
    if not isinstance(bound, str | None):
        raise UsageError(f"since and until take text, a date or a datetime, not {bound!r}.")
    return bound


def parse_bound(text: str, *, is_end: bool) -> datetime | time:
    """Read a bound. A bare day, month or year means its start, or with `is_end` the start of the next."""
    text = text.strip()
    # strptime alone would take 202403 for the third of a month that it invents.
    if not text.isdigit() or len(text) in (4, 8):
        for form, days in _PERIODS.items():
            with suppress(ValueError):
                start = datetime.strptime(text, form)
                return _next_period(start, days) if is_end else start
    with suppress(ValueError):
        if re.match(r"\d\d?:", text):
            return time.fromisoformat(re.sub(r"^\d:", r"0\g<0>", text))
        return datetime.fromisoformat(text)
    for form in _MOMENTS:
        with suppress(ValueError):
            return datetime.strptime(text, form)
    raise UsageError(
        f"{text!r} is no time. Write it like '2025-03-03 14:00', '2025-03-03', '2025-03' or '14:00'."
    )


def _next_period(start: datetime, days: int) -> datetime:
    try:
        following = start + timedelta(days)
    except OverflowError:
        return datetime.max
    return following if days == 1 else following.replace(day=1)


def duration_text(duration: str | timedelta) -> str:
    """Write a length of time as the text that a filter records."""
    if not isinstance(duration, timedelta):
        return duration
    for unit, length in (("h", timedelta(hours=1)), ("m", timedelta(minutes=1)), ("s", timedelta(seconds=1))):
        if not duration % length:
            return f"{duration // length}{unit}"
    return f"{duration.total_seconds():f}s"


def interval(duration: object) -> str:
    """Write a length of time such as `1h30m` or `2 days` as an SQL interval."""
    text = duration.strip() if isinstance(duration, str) else ""
    # A capital M is a month to some and a minute to others.
    amounts = re.findall(_AMOUNT, text) if re.fullmatch(f"(?:{_AMOUNT})+", text) else []
    units = ["" if unit == "M" else _unit(unit.lower()) for _, unit in amounts]
    if not all(units) or not any(float(count) for count, _ in amounts):
        raise UsageError(
            f"{duration!r} is no length of time. Write it like '90s', '15m', '2h', '1h30m', '7d' or '1mo'."
        )
    return (
        f"INTERVAL '{' '.join(f'{count} {unit}' for (count, _), unit in zip(amounts, units, strict=True))}'"
    )


def _unit(word: str) -> str:
    names = _UNITS | {name: name for name in _UNITS.values()}
    return names.get(word) or names.get(word.removesuffix("s"), "")
