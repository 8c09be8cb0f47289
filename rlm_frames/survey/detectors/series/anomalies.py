"""Spikes, dips, shifts, changes of spread and flat lines in each series."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl

from rlm_frames.base.formatting import figure, listed, span
from rlm_frames.evidence.charts import Chart, with_peaks
from rlm_frames.evidence.ledger import Finding
from rlm_frames.stats.departures import Departure, departures
from rlm_frames.survey.candidates import Anomaly, Candidate
from rlm_frames.survey.detectors.series.segments import accounting_segment
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.periods import DAY, HOUR, WEEK
from rlm_frames.survey.study import Study, joined, told

_AROUND = 150
_CELLS = ("start", "end", "at", "observed", "expected", "score")
_METHOD = (
    "The stretches of this series that stand out. Expected is the median, at that time of day or week"
    " where the series has such a pattern."
)
_VERBS = {
    "spike": "spiked",
    "dip": "dipped",
    "shift": "shifted in level",
    "spread": "swung more than usual",
    "flat": "went flat",
}


def series_anomalies(study: Study, series: Series, company: int) -> Iterator[Candidate]:
    assert study.roles.time
    frame = _complete(series)
    if series.is_noisy:
        return
    values = frame["value"].to_numpy()
    alike: dict[str, list[Anomaly]] = {}
    for found in departures(values, _seasons(frame["at"], series.step), series.measure is None, company):
        start, end, at = (frame["at"][i] for i in (found.first, found.last, found.peak))
        where, observed = series.between(study.roles.time, start, end), float(values[found.peak])
        end = series.period.after(end) if series.period else end
        anomaly = Anomaly(
            kind=found.kind,
            column=series.name,
            group=series.group,
            at=at,
            start=start,
            end=end,
            row=frame["row"][found.peak],
            observed=observed,
            expected=found.expected,
            score=found.score,
            explanation=(
                f"{series.title} {_VERBS[found.kind]}, {span(start, end)}: {figure(observed, series.unit)}"
                f" at {figure(at)}, against a usual {figure(found.expected, series.unit)}."
            ),
            where=where,
        )
        weight = min(0.5 + 0.1 * math.log(found.score / 4), 0.85) + (0.1 if series.name == "errors" else 0)
        alike.setdefault(found.kind, []).append(anomaly)
        tell = partial(_finding, study, series, frame, found, anomaly, alike[found.kind])
        yield Candidate(
            weight, series.columns, tell, record=anomaly, effect=(series.name, series.group, found.kind)
        )


def _complete(series: Series) -> pl.DataFrame:
    """Leave out a first or last count that is low only because the data covers part of its period."""
    frame = series.frame
    if series.measure or frame.height < 3:
        return frame
    is_inner = pl.int_range(pl.len()).is_between(1, frame.height - 2)
    return frame.filter(is_inner | (pl.col("value") >= pl.col("value").median()))


def _seasons(times: pl.Series, step: float) -> list[np.ndarray]:
    if times.is_empty() or not step:
        return []
    seconds = times.dt.replace_time_zone(None).dt.epoch("s").to_numpy()
    slot = max(step, HOUR / 2)
    cycles = [cycle for cycle in (DAY, WEEK) if 4 * step <= cycle <= np.ptp(seconds) / 4]
    return [(seconds % cycle // slot).astype(np.int64) for cycle in cycles]


def _finding(
    study: Study,
    series: Series,
    frame: pl.DataFrame,
    found: Departure,
    anomaly: Anomaly,
    alike: list[Anomaly],
) -> Finding:
    """Tell the strongest anomaly of its kind in a series, and mention the others."""
    assert anomaly.start and anomaly.end
    values = frame["value"]
    cells = {name: getattr(anomaly, name) for name in _CELLS}
    stretch = values[found.first : found.last + 1]
    if found.kind == "shift":
        cells |= {
            "before": values[found.first : found.peak].median(),
            "after": values[found.peak : found.last + 1].median(),
        }
        words = "{series} moved from {before:unit} to {after:unit} around {at}."
    elif found.kind == "flat":
        words = "{series} stuck at {observed:unit} {start:span}."
    elif found.kind == "spread":
        cells |= {"lowest": stretch.min(), "highest": stretch.max()}
        words = "{series} {verb} {start:span}, staying between {lowest:unit} and {highest:unit}."
    else:
        words = "{series} {verb} to {observed:unit} at {at}, against a usual {expected:unit}"
        words += "; it stood out {start:span}." if found.last > found.first else "."
    others = sorted((other for other in alike if other is not anomaly), key=lambda other: str(other.at))
    if others:
        words += f" It also {{verb}} at {listed([f'{{at[{i}]}}' for i in range(1, len(others) + 1)], 4)}."
    rows = [cells, *({name: getattr(other, name) for name in _CELLS} for other in others)]
    title = f"{series.subject} {_VERBS[found.kind]}, {span(anomaly.start, anomaly.end)}"
    evidence = study.keep(
        title, f"{series.query(study)} ORDER BY 1", pl.DataFrame(rows), anomaly.where, _METHOD
    )
    statement = told(evidence, words, series.unit, series=series.subject, verb=_VERBS[found.kind])
    which = f"the largest {found.kind}" if others else f"that {found.kind}"
    segment = (
        accounting_segment(study, series, anomaly.where, which)
        if found.kind == "spike" or (found.kind == "dip" and series.measure)
        else None
    )
    chart = _chart(series, frame, found, title, tuple(evidence.frame.select("start", "end").iter_rows()))
    return Finding("anomaly", joined(statement, segment), chart)


def _chart(
    series: Series,
    frame: pl.DataFrame,
    found: Departure,
    title: str,
    periods: tuple[tuple[datetime, datetime], ...],
) -> Chart:
    """Show the event against the usual range, and from close up where the series is long."""
    phases = np.zeros(frame.height) if found.phases is None else found.phases
    position, points = pl.int_range(pl.len()), frame.select(x="at", y="value", phase=pl.Series(phases))
    is_event = (
        position >= found.peak if found.kind == "shift" else position.is_between(found.first, found.last)
    )
    usual = pl.when(~is_event).then("y").alias("usual")
    ends = {
        end: pl.col("usual").quantile(share).over("phase") for end, share in (("low", 0.05), ("high", 0.95))
    }
    points = points.with_columns(usual).select("x", "y", **ends)
    band = "usual range (5% to 95%)" + (" at that time of day or week" if np.ptp(phases) else "")
    chart = replace(series.chart(title, periods), band=band)
    reach = max(2 * (found.last - found.first), _AROUND)
    near = points[max(found.first - reach, 0) : found.last + reach]
    if 2 * near.height > points.height:
        return replace(chart, frame=with_peaks(points))
    return replace(chart, frame=with_peaks(near), whole=chart.frame)
