"""Write a value for a reader: rounded sensibly, with its unit."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal

UNITS = ("percent", "bytes", "seconds", "plain")
# From about here on, a float cannot hold the cents.
_LEAST_INEXACT = 10**12
_TIME_UNITS = (("days", 86_400, 2), ("h", 3_600, 2), ("min", 60, 2), ("s", 1, 1), ("ms", 0.001, 0))


def figure(value: object, unit: str | None = None) -> str:
    """Write any cell. `unit` is one of `UNITS`, or a number of decimals."""
    if value is None:
        return "(missing)"
    if isinstance(value, timedelta):
        return duration(value.total_seconds())
    if isinstance(value, date):
        return moment(value)
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, int | float | Decimal) or unit == "plain":
        return str(value)
    if unit and unit.isdigit():
        return f"{value:,.{min(int(unit), 12)}f}"
    if isinstance(value, int) and unit is None:
        return f"{value:,}"
    if isinstance(value, Decimal) and unit is None and value.is_finite() and abs(value) >= _LEAST_INEXACT:
        return f"{value:,.2f}".rstrip("0").rstrip(".")
    return {"percent": percent, "bytes": size, "seconds": duration}.get(unit or "", number)(float(value))


def number(value: float, more_decimals: int = 0) -> str:
    """Write whole numbers whole, and others to two decimals or three significant digits."""
    if not math.isfinite(value) or abs(value) >= 1e18 or 0 < abs(value) < 1e-4:
        return f"{value:.{3 + more_decimals}g}"
    decimals = more_decimals + (
        2 if abs(value) >= 1 or value == 0 else 2 - math.floor(math.log10(abs(value)))
    )
    # 99.996 is not 100.
    while round(value, decimals) == round(value) != round(value, 6) and abs(value) < 1_000:
        decimals += 1
    return f"{value + 0.0:,.{decimals}f}".rstrip("0").rstrip(".")


def decimals_to_tell_apart(values: Iterable[float]) -> int:
    """Return how many more decimals `number` needs so that no two of these look the same."""
    distinct = {float(f"{value:.9g}") for value in values}
    return next((more for more in range(6) if len({number(v, more) for v in distinct}) == len(distinct)), 0)


def percent(share: float) -> str:
    """Write a share as a percentage, without rounding a small one to 0% or a large one to 100%."""
    if 0 < abs(share) < 0.001:
        return f"{number(float(f'{share * 100:.2g}'))}%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share * 100:,.1f}".removesuffix(".0") + "%"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${number(float(f'{amount:.2g}'))}"


def size(byte_count: float) -> str:
    for power, unit in ((12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")):
        if abs(byte_count) >= 10**power:
            return f"{number(round(byte_count / 10**power, 1))} {unit}"
    return f"{number(byte_count)} bytes"


def duration(seconds: float) -> str:
    unit, length = next(((u, n) for u, n, least in _TIME_UNITS if abs(seconds) >= n * least), ("s", 1))
    count = seconds / length
    return f"{number(round(count, 0) if abs(count) >= 100 else float(f'{count:.3g}'))} {unit}"


def moment(value: date) -> str:
    day = f"{value.day} {value:%b} {value.year}"
    if not isinstance(value, datetime) or not (value.hour or value.minute or value.second):
        return day
    return f"{day} {value:%H:%M:%S}" if value.second else f"{day} {value:%H:%M}"


def span(start: date, end: date) -> str:
    """Write a period, naming the day only once if it starts and ends on the same day."""
    first, last = moment(start), moment(end)
    if first == last:
        return first
    day = moment(date(start.year, start.month, start.day))
    if last.startswith(day + " "):
        return f"{day} {first.removeprefix(day).strip() or '00:00'} to {last.removeprefix(day).strip()}"
    return f"{first} to {last}"


def during(start: date, end: date) -> str:
    return f"{'at' if moment(start) == moment(end) else 'from'} {span(start, end)}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int = 8) -> str:
    """Join names with commas and "and", and give only the count of those after the first `most`."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def snake_case(name: str) -> str:
    return re.sub("(?<!^)(?=[A-Z])", "_", name).lower()
