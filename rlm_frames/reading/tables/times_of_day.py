"""A column of times of day that belongs to a column of dates."""

import re
from collections.abc import Mapping

import polars as pl

CLOCK = (
    r"^([01]?[0-9]|2[0-3])(?::([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?|\.([0-5][0-9])\.([0-5][0-9]))"
    r" ?([AaPp][Mm])?$"
)
CLOCK_NAME = re.compile(r"(?i)time|uhrzeit|zeit|heure|hora|\bora\b|tijd|hour")
_DATE_OR_TIME = re.compile(rf"{CLOCK_NAME.pattern}|date|datum|fecha|data|day|^column_\d+|[\W_]")


def parse_clocks(values: pl.Series) -> pl.Series:
    hour, minute, second, dotted_minute, dotted_second, half = (pl.col(str(i)) for i in range(1, 7))
    hours = hour.cast(pl.Int64)
    is_afternoon = half.str.to_lowercase() == "pm"
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * is_afternoon)
    minutes = hours * 60 + pl.coalesce(minute, dotted_minute).cast(pl.Int64)
    seconds = pl.coalesce(second, dotted_second, pl.lit("0")).cast(pl.Float64)
    micros = minutes * 60_000_000 + (seconds * 1e6).round().cast(pl.Int64)
    return values.str.extract_groups(CLOCK).struct.unnest().select((micros * 1000).cast(pl.Time)).to_series()


def clock_of_each_date(schema: Mapping[str, pl.DataType]) -> dict[str, str]:
    """Pair columns such as `start date` and `start time`, whose names differ in those words alone."""
    clocks = {_stem(name): name for name, dtype in schema.items() if dtype == pl.Time}
    dates = [name for name, dtype in schema.items() if dtype == pl.Date]
    return {name: clocks.pop(_stem(name)) for name in dates if _stem(name) in clocks}


def _stem(name: str) -> str:
    return _DATE_OR_TIME.sub("", name).lower()
