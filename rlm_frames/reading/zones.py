"""The zone in which a column's times are shown."""

from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.base.formatting import listed
from rlm_frames.reading.times import Parsed


def unclear_zone_note(subject: str, traits: Iterable[str], has_offsets: bool, zone: str | None) -> str | None:
    """Times in a zone such as CST, which several places share, can stay as written but not be converted."""
    names = {trait.removeprefix("zone ") for trait in traits if trait.startswith("zone ")}
    if zone:
        names -= {zone, *(datetime(2024, month, 1, tzinfo=ZoneInfo(zone)).tzname() for month in (1, 7))}
    if names and (zone or has_offsets or len(names) > 1):
        raise ReadError(
            f"{subject} has times in {listed(sorted(names))}, whose offset cannot be told."
            " Pass as zone= the place that they are from, such as 'America/Chicago'."
        )
    return f"times are as written, in {names.pop()}." if names else None


def zone_for(offsets: set[int]) -> str | None:
    """Name the zone in which to show times with these offsets: their own, where they share one."""
    if not offsets:
        return None
    hours, minutes = divmod(min(offsets), 60)
    if len(offsets) > 1 or minutes or not hours or not -12 <= hours <= 14:
        return {frozenset({330}): "Asia/Kolkata"}.get(frozenset(offsets), "UTC")
    return f"Etc/GMT{-hours:+}"


def in_zone(parsed: Parsed, zone: str | None) -> pl.Series:
    """Return instants in `zone`. A time without an offset is taken to be that zone's."""
    if zone is None:
        return parsed.wall
    wall, offset = pl.col("wall"), pl.col("offset")
    # When clocks go back, the file's order tells the repeated hour from the first.
    repeated = pl.when(wall <= wall.shift(1).cum_max()).then(pl.lit("latest")).otherwise(pl.lit("earliest"))
    repeated = pl.when(wall == wall.shift(1)).then(None).otherwise(repeated).forward_fill()
    stated = (wall - pl.duration(minutes=offset)).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    local = wall.dt.replace_time_zone(zone, ambiguous=repeated, non_existent="null")
    instants = (
        stated if parsed.offset.null_count() == parsed.wall.null_count() else pl.coalesce(stated, local)
    )
    frame = pl.DataFrame({"wall": parsed.wall, "offset": parsed.offset})
    return frame.select(instants.dt.cast_time_unit(parsed.wall.dtype.time_unit)).to_series()  # type: ignore[attr-defined]
