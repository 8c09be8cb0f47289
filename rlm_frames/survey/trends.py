"""Lasting rises and falls of each series, and its daily and weekly patterns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from rlm_frames.core.charts import Chart
from rlm_frames.core.evidence import Finding
from rlm_frames.survey.candidates import Candidate, Trend
from rlm_frames.survey.periods import DAY, HOUR, WEEK
from rlm_frames.survey.segments import within_groups
from rlm_frames.survey.series import Series
from rlm_frames.survey.statistics import Floats, concordance, mann_kendall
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
    subject = (
        series.name + (f" for {series.group}" if series.group else "") if series.measure else series.subject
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
    assert study.roles.time
    _, _, form, phase = _SEASONS[name]
    time = study.roles.time.sql
    value = f"avg({series.measure.sql})" if series.measure else "count(*)"
    order = f"min({'hour' if name == 'daily' else 'isodow'}({time}))"
    where = series.between(study.roles.time, frame["at"][0], frame["at"][-1])
    query = (
        f"SELECT strftime({time}, '{form}') AS label, {value} AS value FROM {study.source}\nWHERE {where}"
        f" GROUP BY 1 ORDER BY {order}"
    )
    subject = series.name + (f" for {series.group}" if series.group else "")
    evidence = study.cite(f"{subject} by {phase}", query)
    high, low = evidence.frame["value"].arg_max(), evidence.frame["value"].arg_min()
    words = (
        f"There is a {name} pattern in {{subject}}: the {'mean' if series.measure else 'total'} is"
        " highest for"
    )
    words += (
        f" {{label[{high}]}} ({{value[{high}]:unit}}) and lowest for {{label[{low}]}}"
        f" ({{value[{low}]:unit}})."
    )
    axis = f"mean {series.name}" if series.measure else series.name
    chart = Chart(
        "bars", evidence.title, evidence.frame, axis, phase, series.unit, evidence.frame["label"][high or 0]
    )
    return Finding("season", told(evidence, words, series.unit, subject=subject), chart)
