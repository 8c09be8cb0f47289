"""Columns of dates: the order of day and month, two-digit years, offsets and spreadsheet serials."""

import re
from collections import Counter
from datetime import datetime

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.reading.options import DateOrder, ReadOptions
from rlm_frames.reading.tables.casts import Cast, Clues, Tally
from rlm_frames.reading.times import Parsed, TimeUnit, parse_times
from rlm_frames.reading.zones import in_zone, unclear_zone_note, zone_for

TIME_NAME = re.compile(
    r"(?i:date|datum|fecha|timestamp|(?<![a-z])(?:time|day|ts|dt|epoch)(?![a-z]))|_at$|[a-z]At$"
)
EPOCH = r"^1[0-9]{9}(?:\.[0-9]+|[0-9]{3}|[0-9]{6}|[0-9]{9})?$"
SERIAL = r"^[2-6][0-9]{4}(?:\.[0-9]+)?$"
_ORDERS: dict[DateOrder, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_SERIAL_ZERO = datetime(1899, 12, 30)


def read_times(values: pl.Series, order: DateOrder, first_year: int, unit: TimeUnit = "us") -> Parsed:
    """Parse written times, and also epoch times and the day numbers that spreadsheets leave behind."""
    parsed = parse_times(values, order, first_year, unit)
    if parsed.wall.null_count() == values.null_count():
        return parsed
    text = pl.col("text")
    days = pl.when(text.str.contains(SERIAL)).then(text.cast(pl.Float64, strict=False))
    serial = pl.lit(_SERIAL_ZERO) + pl.duration(seconds=(days * 86_400).round().cast(pl.Int64))
    micros = text.str.replace(".", "", literal=True).str.pad_end(16, "0").str.head(16)
    epoch = (
        pl.when(text.str.contains(EPOCH)).then(micros.cast(pl.Int64, strict=False)).cast(pl.Datetime("us"))
    )
    found = pl.DataFrame({"text": values, "wall": parsed.wall, "offset": parsed.offset}).select(
        wall=pl.coalesce("wall", pl.coalesce(serial, epoch).cast(pl.Datetime(unit))),
        offset=pl.when(epoch.is_not_null()).then(0).otherwise("offset"),
        serial=days.is_not_null().any(),
        epoch=epoch.is_not_null().any(),
        clock=epoch.is_not_null().any() | (days % 1 > 0).any(),
    )
    traits = {name for name in ("serial", "epoch", "clock") if found[name][0]}
    return Parsed(found["wall"], found["offset"], parsed.traits | traits)


def tally(values: pl.Series, options: ReadOptions) -> Tally:
    """Count the ways in which the values, none of them null, can be read."""
    first = read_times(values, options.date_order or "dmy", options.first_year)
    readings = dict.fromkeys(_ORDERS, first.wall)
    counts: Tally = Counter(first.traits)
    if "open_order" in first.traits and not options.date_order:
        readings["mdy"] = read_times(values, "mdy", options.first_year).wall
        if "short_year" in first.traits:
            readings["ymd"] = read_times(values, "ymd", options.first_year).wall
        counts["differ"] = int((readings["dmy"] != readings["mdy"]).sum())
        counts["dotted"] = int(values.str.contains(r"^[0-9]+\. ?[0-9]+\.").sum())
        for order, times in readings.items():
            counts[f"uneven {order}"] = not _is_series(times)
            counts[f"years {order}"] = times.dt.year().n_unique()
    for order, times in readings.items():
        counts[order] = times.count()
    if "no_day" in first.traits:
        # 2010-11 is a financial year unless some value shows that it is a month.
        year = first.wall.dt.year()
        counts["month"] = int(((year + 1) % 100 != first.wall.dt.month()).sum())
    counts.update(f"offset {minutes}" for minutes in first.offset.drop_nulls().unique())
    counts["no_offset"] = int((first.offset.is_null() & first.wall.is_not_null()).sum())
    return +counts


def _is_series(times: pl.Series) -> bool:
    steps = times.drop_nulls().unique().sort().diff().drop_nulls().to_physical().sort()
    # Four steps allow for a long weekend in a series of working days.
    return len(steps) >= 3 and bool(steps[-1] <= 4 * steps[len(steps) // 2])


def order_shown(counts: Tally) -> DateOrder | None:
    """Return the order of day and month that the values themselves show."""
    if not counts["open_order"]:
        return None
    orders = [order for order in _ORDERS if order != "ymd" or counts["short_year"]]
    possible = [order for order in orders if counts[order] == max(counts[o] for o in orders)]
    # The year is last by custom, unless that alone scatters the dates over many years.
    if "ymd" in possible and len(possible) > 1:
        if all(counts[f"years {order}"] > 2 * counts["years ymd"] for order in possible[:-1]):
            return "ymd"
        possible.remove("ymd")
    if len(possible) > 1 and counts["dotted"]:
        return "dmy"
    if len(possible) > 1:
        possible = [order for order in possible if not counts[f"uneven {order}"]]
    return possible[0] if len(possible) == 1 else None


def infer_order(
    name: str, counts: Tally, given: DateOrder | None, elsewhere: DateOrder | None = None
) -> DateOrder:
    order = given or order_shown(counts) or elsewhere
    if order is None and counts["differ"]:
        raise ReadError(
            f"The dates in {name} can be read day first or month first, and none of them shows which. "
            "Pass date_order='dmy' or date_order='mdy'."
        )
    return order or "dmy"


def is_order_a_guess(order: DateOrder, counts: Tally) -> bool:
    """Tell whether day and month could change places with no value lost. A given order counts no `differ`."""
    return bool(counts["differ"]) and counts["dmy"] == counts["mdy"] >= counts[order]


def order_note(order: DateOrder) -> str:
    return f"dates read {_ORDERS[order]}; date_order= overrides that."


def infer_cast(name: str, counts: Tally, clues: Clues) -> Cast | str:
    """Return how to read the column, or else why it stays text."""
    options = clues.options
    chosen = infer_order(name, counts, options.date_order, clues.date_order)
    if counts["no_day"] and not counts["month"] and options.types.get(name) != "date":
        return "kept as text, because a value like 2010-11 may be a month or a financial year."
    offsets = {int(key.removeprefix("offset ")) for key in counts if key.startswith("offset ")}
    as_written = unclear_zone_note(name, counts, bool(offsets), options.zone)
    if len(offsets) > 1 and counts["no_offset"] and not options.zone:
        raise ReadError(f"In {name}, some times have offsets and others none. Pass zone= for the others.")
    zone = options.zone or zone_for(offsets)
    unit: TimeUnit = "ns" if counts["nanoseconds"] else "us"
    dtype = pl.Datetime(unit, zone) if counts["clock"] else pl.Date()
    century = f"two-digit years read as {options.first_year} to {options.first_year + 99}."
    is_guess = {
        order_note(chosen): is_order_a_guess(chosen, counts),
        century: options.first_year == ReadOptions().first_year,
    }
    notes = {
        order_note(chosen): counts["open_order"],
        century: counts["short_year"],
        "numbers such as 45000 read as a spreadsheet's days since 1899.": counts["serial"],
        "numbers read as time since 1970.": counts["epoch"],
        f"times shown in {zone}.": zone and counts["clock"],
        as_written or "": as_written,
    }

    def convert(values: pl.Series) -> pl.Series:
        parsed = read_times(values, chosen, options.first_year, unit)
        return in_zone(parsed, zone) if counts["clock"] else parsed.wall.dt.date()

    said = [note for note, applies in notes.items() if applies]
    return Cast(dtype, convert, counts[chosen], said, {note: "guess" for note in said if is_guess.get(note)})
