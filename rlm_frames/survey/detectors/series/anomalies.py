"""Spikes, dips, shifts, changes of spread and flat lines in each series."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.series import Dip, FlatLine, SeriesAnomaly, Shift, Spike, Swing
from rlm_frames.stats.series_anomalies import Stretch, anomalous_stretches
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.detectors.series.segments import segment_behind
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.periods import DAY, HOUR, WEEK
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import lines
from rlm_frames.wording.captions import anomaly_title

_FACTS = {fact.shape: fact for fact in (Spike, Dip, Shift, Swing, FlatLine)}
_SHORTEST_SLOT, _FEWEST_TO_TRIM = HOUR / 2, 3


@dataclass(frozen=True)
class _Found:
    """An anomaly, its positions in the series, and the seconds in the cycle that it was judged against."""

    anomaly: Anomaly
    stretch: Stretch
    cycle: int | None


def series_anomalies(profile: Profile, series: Series, series_count: int) -> Iterator[Candidate]:
    if series.is_noisy:
        return
    frame = _without_partial_ends(series)
    values, seasons = frame["value"].to_numpy(), _seasons(frame["at"], series.step)
    by_shape: dict[str, list[_Found]] = {}
    for stretch in anomalous_stretches(values, list(seasons.values()), not series.measure, series_count):
        start, last, at = (frame["at"][i] for i in (stretch.first, stretch.last, stretch.peak))
        anomaly = Anomaly(
            kind=stretch.kind,
            column=series.name,
            group=series.group,
            at=at,
            start=start,
            end=series.period.after(last) if series.period else last,
            row=frame["row"][stretch.peak],
            observed=float(values[stretch.peak]),
            expected=stretch.expected,
            score=stretch.score,
            where=series.between(start, last),
            unit=series.unit,
            series=series.label,
        )
        cycle = next((cycle for cycle, phases in seasons.items() if phases is stretch.phases), None)
        alike = by_shape.setdefault(stretch.kind, [])
        alike.append(found := _Found(anomaly, stretch, cycle))
        weight = min(0.5 + 0.1 * math.log(stretch.score / 4), 0.85) + (0.1 if series.name == "errors" else 0)
        confirm = partial(_series_anomaly, profile, series, frame, found, alike)
        yield Candidate(
            weight, series.columns, confirm, record=anomaly, effect=(series.name, series.group, stretch.kind)
        )


def _is_trimmed(series: Series) -> bool:
    return not series.measure and series.frame.height >= _FEWEST_TO_TRIM


def _without_partial_ends(series: Series) -> pl.DataFrame:
    """Leave out a first or last count that is low only because the data covers part of its period."""
    if not _is_trimmed(series):
        return series.frame
    is_inner = pl.int_range(pl.len()).is_between(1, series.frame.height - 2)
    return series.frame.filter(is_inner | (pl.col("value") >= pl.col("value").median()))


def _seasons(times: pl.Series, step: float) -> dict[int, np.ndarray]:
    """Give each point's phase in a day and in a week, where the series holds enough of them."""
    if times.is_empty() or not step:
        return {}
    seconds = times.dt.replace_time_zone(None).dt.epoch("s").to_numpy()
    cycles = [cycle for cycle in (DAY, WEEK) if 4 * step <= cycle <= np.ptp(seconds) / 4]
    return {cycle: (seconds % cycle // max(step, _SHORTEST_SLOT)).astype(np.int64) for cycle in cycles}


def _series_anomaly(
    profile: Profile,
    series: Series,
    frame: pl.DataFrame,
    found: _Found,
    alike: list[_Found],
    runner: QueryRunner,
) -> SeriesAnomaly:
    """Confirm the strongest anomaly of its shape in a series, with the others in further rows."""
    anomaly, stretch = found.anomaly, found.stretch
    assert anomaly.start and anomaly.end
    listed = [found, *sorted((one for one in alike if one is not found), key=lambda one: str(one.anomaly.at))]
    evidence = runner.record(
        anomaly_title(series.label, stretch.kind, anomaly.start, anomaly.end),
        _query(series, listed, runner.relation),
        pl.DataFrame([_figures(one, frame["value"]) for one in listed]),
        anomaly.where,
    )
    segment = None
    if stretch.kind == "spike" or (stretch.kind == "dip" and series.measure):
        segment = segment_behind(profile, runner, series, anomaly, has_repeats=len(listed) > 1)
    phases = np.zeros(frame.height) if stretch.phases is None else stretch.phases
    return _FACTS[stretch.kind](
        evidence,
        series.label,
        series.points,
        score=stretch.score,
        first=stretch.first,
        peak=stretch.peak,
        last=stretch.last,
        searched=frame.select(x="at", y="value", phase=pl.Series(phases)),
        segment=segment,
        **first_row(evidence),
    )


def _figures(found: _Found, values: pl.Series) -> dict[str, Any]:
    """Return the row that `_query` gives for an anomaly, from the points at hand."""
    row = {name: getattr(found.anomaly, name) for name in ("start", "end", "at", "observed", "expected")}
    first, peak, stop = found.stretch.first, found.stretch.peak, found.stretch.last + 1
    if found.stretch.kind == "shift":
        row |= {"before": values[first:peak].median(), "after": values[peak:stop].median()}
    if found.stretch.kind == "spread":
        row |= {"lowest": values[first:stop].min(), "highest": values[first:stop].max()}
    return row


def _query(series: Series, listed: list[_Found], relation: str) -> str:
    """Write the query that measures these stretches of the series. Their times are constants in it."""
    stretches = (
        (i, one.anomaly.start, one.anomaly.end, one.anomaly.at, one.cycle) for i, one in enumerate(listed, 1)
    )
    slot, until_end = max(series.step, _SHORTEST_SLOT), f'"at" {"<" if series.period else "<="} "end"'
    own, peaks = (f"floor(fmod(floor(epoch({t}::TIMESTAMP)), cycle) / {slot})" for t in ('"at"', "peak"))
    further = {
        "shift": lines(
            '  median(value) FILTER ("at" >= start AND "at" < peak) AS before,',
            f'  median(value) FILTER ("at" >= peak AND {until_end}) AS after',
        ),
        "spread": lines(
            f'  min(value) FILTER ("at" >= start AND {until_end}) AS lowest,',
            f'  max(value) FILTER ("at" >= start AND {until_end}) AS highest',
        ),
    }.get(listed[0].stretch.kind, "")
    trimming = lines(
        "  -- A low first or last count may cover only part of its period.",
        '  QUALIFY "at" NOT IN (min("at") OVER (), max("at") OVER ()) OR value >= median(value) OVER ()',
    )
    return lines(
        series.with_clause(relation) + ", searched AS (",
        "  FROM series",
        trimming * _is_trimmed(series),
        '), stretches(number, start, "end", peak, cycle) AS (VALUES',
        ",\n".join(f"  ({', '.join(map(literal, stretch))})" for stretch in stretches),
        ")",
        'SELECT start, "end", peak AS "at", max(value) FILTER ("at" = peak) AS observed,',
        "  -- Expected is the median, at that time of day or week where the series has such a cycle.",
        f"  median(value) FILTER (cycle IS NULL OR {own} = {peaks}) AS expected{',' * bool(further)}",
        further,
        'FROM stretches, searched GROUP BY number, start, "end", peak ORDER BY number',
    )
