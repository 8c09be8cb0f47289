"""Choose five to ten date ranges that a person can name, none empty."""

import math
from datetime import datetime, timedelta

import polars as pl

from rlm_frames.base.formatting import moment, span
from rlm_frames.engine.sql import NUMBERED, literal
from rlm_frames.survey.periods import DAY, LADDER, Period, finest_period
from rlm_frames.survey.runner import QueryRunner
from rlm_frames.survey.sql import lines
from rlm_frames.survey.time_axis import TimeAxis

_FEWEST, _MOST, _LARGEST_SHARE, _FINE_PERIODS = 5, 10, 0.6, 20_000
_LEAST_FILLED = 0.3
_ALSO_NAMED = (Period(30, "minute"), Period(3, "hour"), Period(12, "hour"))


def date_ranges(runner: QueryRunner, axis: TimeAxis, height: int) -> list[tuple[datetime, str]]:
    """Return the first time and the label of each range, or nothing where times do not spread the rows."""
    time, extent = axis.field, axis.extent
    if extent.rows * 2 < height and not runner.has_events:
        return []
    # Weeks do not nest in months, so they cannot be the unit that the others are built from.
    fine = finest_period(extent.seconds, _FINE_PERIODS)
    if fine.unit in ("week", "day") or fine.count == 6:
        fine = Period(1, "day")
    query = lines(
        f"SELECT min({time.sql}) AS first, max({time.sql}) AS last, count(*) AS rows",
        f"FROM {NUMBERED} WHERE {time.sql} {extent.between_usual}",
        f"GROUP BY {axis.start_of(fine)} ORDER BY 1",
    )
    histogram = runner.query(query)
    ranges = _calendar_ranges(histogram, fine)
    if not ranges or max(rows for *_, rows in ranges) > _LARGEST_SHARE * int(histogram["rows"].sum()):
        ranges = _ranges_between_silences(histogram)
    if len(ranges) < 2:
        return []
    labelled = [(first, label) for first, label, _ in ranges]
    if extent.first < extent.usual_first:
        labelled.insert(0, (extent.first, f"Before {span(extent.usual_first, extent.usual_first)}"))
    if extent.last > extent.usual_last:
        after = f"SELECT min({time.sql}) FROM {NUMBERED} WHERE {time.sql} > {literal(extent.usual_last)}"
        labelled.append((runner.query(after).item(), f"After {span(extent.usual_last, extent.usual_last)}"))
    return labelled


def _calendar_ranges(histogram: pl.DataFrame, fine: Period) -> list[tuple[datetime, str, int]]:
    for period in sorted({*LADDER, *_ALSO_NAMED}, key=lambda period: -period.seconds):
        if period.seconds < fine.seconds:
            break
        start = pl.col("first").dt.replace_time_zone(None).dt.truncate(period.in_polars)
        periods = histogram.group_by(start.alias("start").rle_id().alias("run"), maintain_order=True).agg(
            start.first().alias("start"), pl.col("first").min(), pl.col("last").max(), pl.col("rows").sum()
        )
        if periods.height >= _FEWEST:
            reach = (periods["last"][-1] - periods["first"][0]).total_seconds()
            if period.seconds < DAY and periods.height * period.seconds < _LEAST_FILLED * reach:
                return []
            return [
                (run["first"][0], _label(period, run), int(run["rows"].sum()))
                for run in periods.iter_slices(math.ceil(periods.height / _MOST))
            ]
    return []


def _label(period: Period, run: pl.DataFrame) -> str:
    if period.count == 1 and period.unit != "week" and period.seconds >= DAY:
        return " to ".join(dict.fromkeys([period.label(run["start"][0]), period.label(run["start"][-1])]))
    if period.seconds >= DAY:
        return span(run["first"][0].date(), run["last"][-1].date())
    start, end = run["start"][0], run["start"][-1] + timedelta(seconds=period.seconds)
    if end.time() == datetime.min.time() and end - start <= timedelta(days=1):
        return f"{moment(start.date())} {start:%H:%M} to 24:00"
    return span(start, end)


def _ranges_between_silences(histogram: pl.DataFrame) -> list[tuple[datetime, str, int]]:
    """Cut the largest range at its longest silence until none holds most of the rows."""
    runs, total = [histogram], histogram["rows"].sum()
    while len(runs) < _MOST and (divisible := [i for i, run in enumerate(runs) if run.height > 1]):
        i = max(divisible, key=lambda i: runs[i]["rows"].sum())
        run = runs[i]
        if len(runs) >= _FEWEST and run["rows"].sum() <= 0.3 * float(total):
            break
        before = pl.col("rows").cum_sum().shift(1) / pl.col("rows").sum()
        silence = (pl.col("first") - pl.col("last").shift(1)).dt.total_milliseconds()
        cut = run.select(((silence + 1) * (before * (1 - before)).sqrt()).arg_max()).item()
        runs[i : i + 1] = [run[:cut], run[cut:]]
    return [(run["first"][0], span(run["first"][0], run["last"][-1]), int(run["rows"].sum())) for run in runs]
