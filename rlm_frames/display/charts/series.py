"""Charts for facts about a series."""

import math
from dataclasses import replace

import polars as pl

from rlm_frames.base.formatting import figure, span
from rlm_frames.display.charts.dispatch import charting
from rlm_frames.display.charts.shapes import line_chart
from rlm_frames.evidence.charts import Chart, with_peaks
from rlm_frames.evidence.facts.series import Gap, LevelTrend, Peak, Season, SeriesAnomaly, Shift
from rlm_frames.wording import captions

_POINTS_AROUND, _SMOOTHED_POINTS = 150, 40


@charting.register
def _anomaly(fact: SeriesAnomaly) -> Chart:
    """Show the anomaly against the usual range, and from close up where the series is long."""
    position = pl.int_range(pl.len())
    is_inside = (
        position >= fact.peak if isinstance(fact, Shift) else position.is_between(fact.first, fact.last)
    )
    usual = pl.col("usual")
    points = fact.searched.with_columns(usual=pl.when(~is_inside).then("y")).select(
        "x", "y", low=usual.quantile(0.05).over("phase"), high=usual.quantile(0.95).over("phase")
    )
    is_seasonal = fact.searched["phase"].n_unique() > 1
    band = "usual range (5% to 95%)" + " at that time of day or week" * is_seasonal
    periods = tuple(fact.evidence.frame.select("start", "end").iter_rows())
    chart = replace(line_chart(fact, fact.evidence.title, periods), band=band)
    reach = max(2 * (fact.last - fact.first), _POINTS_AROUND)
    near = points[max(fact.first - reach, 0) : fact.last + reach]
    if 2 * near.height > points.height:
        return replace(chart, frame=with_peaks(points))
    return replace(chart, frame=with_peaks(near), whole=chart.frame)


@charting.register
def _gap(fact: Gap) -> Chart:
    return line_chart(fact, f"A gap, {span(fact.start, fact.end)}", ((fact.start, fact.end),))


@charting.register
def _level_trend(fact: LevelTrend) -> Chart:
    """Chart the means of runs of points, in which a slow change is not lost in the noise."""
    run = math.ceil(fact.points.height / _SMOOTHED_POINTS)
    means = fact.points.group_by(pl.int_range(pl.len()) // run, maintain_order=True).agg(
        pl.col("x").first(), pl.col("y").mean()
    )
    title = (
        f"{captions.trend_subject(fact.series)} {captions.rose_or_fell(fact.first_third, fact.last_third)}"
    )
    label = captions.series_title(fact.series) + (f", in means of {run:,}" if run > 1 else "")
    return Chart("series", title, means.select("x", "y"), "", label, fact.series.unit)


@charting.register
def _season(fact: Season) -> Chart:
    series, slot = fact.series, captions.SLOT_NAMES[fact.cycle]
    name, measure = captions.series_name(series), f"{series.name}, {captions.season_measure(fact)}"
    if fact.cycle == "daily":
        return Chart("series", f"{name} is highest at {fact.peak}", fact.points, slot, measure, series.unit)
    title = f"{name} is highest on {fact.peak}"
    return Chart("bars", title, fact.evidence.frame, measure, slot, series.unit, fact.peak)


@charting.register
def _peak(fact: Peak) -> Chart:
    return line_chart(fact, f"{captions.series_subject(fact.series)} peaked at {figure(fact.at)}")
