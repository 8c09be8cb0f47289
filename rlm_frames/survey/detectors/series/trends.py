"""Lasting rises and falls of each series, and its daily and weekly patterns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from rlm_frames.base.formatting import moment
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Finding
from rlm_frames.stats.rank_tests import Floats, concordance, mann_kendall
from rlm_frames.survey.candidates import Candidate, Trend
from rlm_frames.survey.detectors.series.segments import within_groups
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.periods import DAY, HOUR, WEEK
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import Study, joined, told

_FEWEST_POINTS, _MOST_POINTS, _FEWEST_CYCLES = 8, 40, 4
_SMALLEST_CHANGE, _SMALLEST_AGREEMENT = 0.1, 0.3
_SEASONS = {
    "daily": (DAY, HOUR, "%H:00", "hour of the day"),
    "weekly": (WEEK, DAY, "%A", "day of the week"),
}


def series_trends(study: Study, series: Series) -> Iterator[Candidate]:
    # The first and last period may be covered only in part.
    frame = series.frame[1:-1] if series.period and not series.measure else series.frame
    if series.measure and series.measure.derived_from:
        frame = _old_enough(study, frame, series.measure)
    if frame.height < _FEWEST_POINTS:
        return
    values = frame["value"].to_numpy()
    chunks = np.array([chunk.mean() for chunk in np.array_split(values, min(len(values), _MOST_POINTS))])
    tau, p = mann_kendall(chunks)
    third = len(values) // 3
    before, after = float(values[:third].mean()), float(values[-third:].mean())
    size = abs(after - before) / (max(abs(before), abs(after)) or 1)
    is_large = (size >= _SMALLEST_CHANGE or abs(after - before) > values.std()) and tau * (after - before) > 0
    yield Candidate(
        weight=(0.3 + 0.3 * abs(tau) + 0.3 * min(size, 1)) * is_large,
        columns=series.columns,
        tell=partial(_level_finding, study, series, frame, third),
        p=p,
        record=Trend(
            series.name, series.group, "level", round((after - before) / abs(before), 6) if before else None
        ),
        effect=("trend", series.name, series.group),
    )
    for name in _SEASONS:
        yield from _season(study, series, frame, name)


def _old_enough(study: Study, frame: pl.DataFrame, duration: Field) -> pl.DataFrame:
    """Leave out recent starts, of which only the quick have ended and would pass for a speeding up."""
    assert study.roles.time
    durations = study.numbers[duration.name]
    last_end = (study.numbers[study.roles.time.name] + durations).drop_nulls().sort()
    if last_end.is_empty():
        return frame
    return frame.filter(pl.col("at").dt.epoch("s") <= last_end[-1] - (durations.quantile(0.99) or 0))


def _level_finding(study: Study, series: Series, frame: pl.DataFrame, third: int) -> Finding:
    assert study.roles.time
    times = frame["at"]
    thirds = [series.between(study.roles.time, times[a], times[b]) for a, b in ((0, third - 1), (-third, -1))]
    if series.measure:
        before, after = (f"avg({series.measure.sql}) FILTER ({where})" for where in thirds)
    else:
        before, after = (f"count(*) FILTER ({where}) / {third}" for where in thirds)
    query = f"SELECT {before} AS first_third,\n  {after} AS last_third\nFROM {study.source}"
    evidence = study.cite(f"{series.subject}, early and late", query)
    verb = "rose" if evidence.frame["last_third"][0] > evidence.frame["first_third"][0] else "fell"
    words = (
        "{series} {verb} from {first_third:unit} on average in the first third of the time to"
        " {last_third:unit} in the last."
    )
    subject = series.name_with_group if series.measure else series.subject
    if series.measure and series.measure.derived_from and frame.height < series.frame.height:
        words += (
            f" Rows that start after {moment(times[-1])} are left out, since slow ones may not have ended."
        )
    statement = told(evidence, words, series.unit, series=subject, verb=verb)
    change = evidence.frame["last_third"][0] - evidence.frame["first_third"][0]
    inside = within_groups(study, series, thirds[0], thirds[1], change)
    return Finding("trend", joined(statement, inside), series.smoothed_chart(f"{subject} {verb}"))


def _season(study: Study, series: Series, frame: pl.DataFrame, name: str) -> Iterator[Candidate]:
    cycle, slot, _, _ = _SEASONS[name]
    if not 0 < series.step <= slot:
        return
    seconds = frame["at"].dt.replace_time_zone(None).dt.epoch("s").to_numpy()
    cycles = _full_cycles(seconds // slot, frame["value"].to_numpy(), cycle // slot)
    if len(cycles) < _FEWEST_CYCLES:
        return
    # Without each cycle's own slope, a steady rise would pass for a pattern.
    drift = np.median(np.diff(cycles.mean(axis=1))) * np.linspace(0, 1, cycles.shape[1], endpoint=False)
    agreement, p = concordance(cycles - drift)
    # One sharp hour hardly moves the ranks, but explains much of the spread.
    levelled = cycles - drift - np.median(cycles - drift, axis=1, keepdims=True)
    if levelled.var():
        agreement = max(agreement, 1 - float((levelled - np.median(levelled, axis=0)).var() / levelled.var()))
    low, high = np.sort(cycles.mean(axis=0))[[0, -1]]
    is_large = agreement >= _SMALLEST_AGREEMENT and high - low >= _SMALLEST_CHANGE * max(abs(high), abs(low))
    yield Candidate(
        weight=(0.15 + 0.25 * agreement) * is_large,
        columns=series.columns,
        tell=partial(_season_finding, study, series, frame, name),
        p=p,
        record=Trend(series.name, series.group, "season", round(float(high / low), 6) if low > 0 else None),
        effect=(name, series.name),
    )


def _full_cycles(slots: np.ndarray, values: Floats, length: int) -> Floats:
    """Return the mean in each slot, one row for each cycle that has a value in every slot."""
    numbers, rows = np.unique(slots // length, return_inverse=True)
    cells, size = rows * length + slots % length, len(numbers) * length
    counts = np.bincount(cells, minlength=size).reshape(-1, length)
    sums = np.bincount(cells, values, size).reshape(-1, length)
    is_full = (counts > 0).all(axis=1)
    return np.asarray(sums[is_full] / counts[is_full])


def _season_finding(study: Study, series: Series, frame: pl.DataFrame, name: str) -> Finding:
    _, slot, form, phase = _SEASONS[name]
    at, value = pl.col("at").dt.replace_time_zone(None), pl.col("value")
    slots = frame.group_by(at.dt.truncate(f"{slot}s")).agg(
        value.mean() if series.measure else value.sum(), points=pl.len()
    )
    # A count of a part of an hour or a day cannot stand beside those of whole ones.
    slots = slots if series.measure else slots.filter(pl.col("points") >= pl.col("points").median())
    order = at.dt.hour() if name == "daily" else at.dt.weekday()
    means = (
        slots.sort("at")
        .group_by(order=order, label=at.dt.strftime(form))
        .agg(value.mean().round_sig_figs(10))
    )
    subject, unit = series.name_with_group, phase.split()[0]
    method = (
        f"The mean over each {phase}. For a count, {unit}s without rows are zero, and partial ones are left"
        " out."
    )
    evidence = study.keep(
        f"{subject} by {phase}",
        f"{series.query(study)} ORDER BY 1",
        means.sort("order").drop("order"),
        method=method,
    )
    high, low = evidence.frame["value"].arg_max(), evidence.frame["value"].arg_min()
    axis = "mean" if series.measure else f"mean per {unit}"
    words = f"There is a {name} pattern in {{subject}}: the {axis} is highest for {{label[{high}]}}"
    words += f" ({{value[{high}]:unit}}) and lowest for {{label[{low}]}} ({{value[{low}]:unit}})."
    highest = evidence.frame["label"][high or 0]
    title, measured = (
        f"{subject} is highest {'at' if name == 'daily' else 'on'} {highest}",
        f"{series.name}, {axis}",
    )
    chart = Chart("bars", title, evidence.frame, measured, phase, series.unit, highest)
    if name == "daily":
        chart = Chart(
            "series", title, means.sort("order").select(x="order", y="value"), phase, measured, series.unit
        )
    return Finding("season", told(evidence, words, series.unit, subject=subject), chart)
