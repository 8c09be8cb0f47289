"""Lasting rises and falls of each series."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from rlm_frames.evidence.facts.series import LevelTrend
from rlm_frames.stats.trends import relative_change, trend_test
from rlm_frames.survey.candidates import Candidate, Trend
from rlm_frames.survey.detectors.series.seasons import SMALLEST_CHANGE, seasons
from rlm_frames.survey.detectors.series.segments import cause_of_trend
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.runner import QueryRunner
from rlm_frames.survey.sql import lines
from rlm_frames.wording.captions import series_subject

_FEWEST_POINTS = 8


def series_trends(profile: Profile, series: Series) -> Iterator[Candidate]:
    # The first and last period may be covered only in part.
    frame = series.frame if series.measure else series.frame[1:-1]
    if series.measure and series.measure.derived_from:
        frame = _old_enough(frame, series.axis.epochs, profile.numbers[series.measure.name])
    if frame.height < _FEWEST_POINTS:
        return
    values = frame["value"].to_numpy()
    test = trend_test(values)
    change = test.after - test.before
    size = abs(change) / (max(abs(test.before), abs(test.after)) or 1)
    is_large = (size >= SMALLEST_CHANGE or abs(change) > values.std()) and test.tau * change > 0
    yield Candidate(
        weight=(0.3 + 0.3 * abs(test.tau) + 0.3 * min(size, 1)) * is_large,
        columns=series.columns,
        confirm=partial(_level_trend, profile, series, frame["at"]),
        p=test.p,
        record=Trend(series.name, series.group, "level", relative_change(test.before, test.after, 6)),
        effect=("trend", series.name, series.group),
    )
    yield from seasons(series, frame)


def _old_enough(frame: pl.DataFrame, starts: pl.Series, durations: pl.Series) -> pl.DataFrame:
    """Leave out recent starts, of which only the quick have ended and would pass for a speeding up."""
    ends = (starts + durations).drop_nulls().sort()
    if ends.is_empty():
        return frame
    return frame.filter(pl.col("at").dt.epoch("s") <= ends[-1] - (durations.quantile(0.99) or 0))


def _level_trend(profile: Profile, series: Series, times: pl.Series, runner: QueryRunner) -> LevelTrend:
    third = len(times) // 3
    thirds = series.between(times[0], times[third - 1]), series.between(times[-third], times[-1])
    if series.measure:
        early, late = (f"avg({series.measure.sql}) FILTER ({where})" for where in thirds)
    else:
        early, late = (f"count(*) FILTER ({where}) / {third}" for where in thirds)
    query = lines(f"SELECT {early} AS first_third,", f"  {late} AS last_third", f"FROM {runner.relation}")
    evidence = runner.cite(f"{series_subject(series.label)}, early and late", query)
    before, after = evidence.frame.row(0)
    cutoff = times[-1] if series.measure and len(times) < series.frame.height else None
    cause = cause_of_trend(profile, runner, series, thirds, after - before)
    return LevelTrend(evidence, series.label, series.points, before, after, cutoff, cause)
