"""Coverage that changes over time: partial periods, groups that enter late, values that go missing."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from rlm_frames.engine.sql import literal, quote
from rlm_frames.evidence.ledger import Finding
from rlm_frames.stats.rank_tests import Floats
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.detectors.groups.group_findings import share_over_time
from rlm_frames.survey.detectors.groups.groups import Grouping, standing_out
from rlm_frames.survey.detectors.series.timelines import count_series
from rlm_frames.survey.periods import DAY, LADDER, Period
from rlm_frames.survey.roles import Field, equals
from rlm_frames.survey.study import MOST_COMPARED, Study, named, told

_FEWEST_ROWS, _SMALLEST_LEAD, _FULL = 10, 0.15, 0.75


def changing_coverage(study: Study, groups: list[Grouping]) -> Iterator[Candidate]:
    if not (time := study.roles.time) or not study.extent or not study.extent.seconds:
        return
    seconds = study.numbers[time.name].to_numpy()
    yield from _partial_periods(study, time)
    for grouping in groups:
        yield from _late_or_gone(study, grouping, seconds)
    ends = study.roles.ends
    gappy = [
        c
        for c in study.rows
        if _FEWEST_ROWS <= c.null_count() <= len(c) - _FEWEST_ROWS and c.name not in ends
    ]
    for column in gappy[:MOST_COMPARED]:
        if found := standing_out(column.is_null().to_numpy().astype(np.int64), seconds):
            _, lead, p, _ = found
            tell = partial(_missing_finding, study, column.name)
            yield Candidate(
                (0.4 + min(abs(lead), 0.3)) * (abs(lead) >= _SMALLEST_LEAD),
                (column.name,),
                tell,
                p,
                effect=("missing", lead > 0),
            )


def _missing_finding(study: Study, name: str) -> Finding:
    finding = share_over_time(study, f"{quote(name)} IS NULL", f"that have no {name}")
    return Finding("coverage", finding.statement, finding.chart)


def _partial_periods(study: Study, time: Field) -> Iterator[Candidate]:
    """Check the longest period by which a person would total these rows: a year, a month or a day."""
    assert study.extent
    extent, units = (
        study.extent,
        (p for p in reversed(LADDER) if p.count == 1 and p.unit in ("year", "month", "day")),
    )
    period = next((p for p in units if extent.seconds >= 3 * p.seconds), None)
    if period is None or extent.rows < 10 * extent.seconds / period.seconds:
        return
    ends = (extent.usual_first, extent.usual_last)
    first, last = study.query("SELECT " + ", ".join(period.start_of(literal(end), end) for end in ends)).row(
        0
    )
    # Dates, and rows that come seldom, cover the time until the next one.
    step = extent.seconds / study.numbers[time.name].n_unique()
    covered = {
        first: (period.after(first) - ends[0]).total_seconds(),
        last: (ends[1] - last).total_seconds() + step,
    }
    for start, seconds in covered.items():
        if seconds < _FULL * period.seconds and (period.seconds > DAY or step < DAY / 10):
            where = f"{time.sql} >= {literal(start)} AND {time.sql} < {literal(period.after(start))}"
            tell = partial(_partial_finding, study, time, period, period.label(start), where)
            yield Candidate(0.5 if start == last else 0.4, (), tell)


def _partial_finding(study: Study, time: Field, period: Period, label: str, where: str) -> Finding:
    query = (
        f'SELECT min({time.sql}) AS start, max({time.sql}) AS "end", count(*) AS rows FROM {study.source}'
        f" WHERE {where}"
    )
    evidence = study.cite(f"The rows of {label}", query, where)
    words = (
        "{label} is a partial {unit}: its rows run only {start:span}, so its totals cannot be compared with"
        " those of a whole {unit}."
    )
    return Finding("coverage", told(evidence, words.replace("{unit}", period.unit), label=label))


def _late_or_gone(study: Study, groups: Grouping, seconds: Floats) -> Iterator[Candidate]:
    known = np.isfinite(seconds) & (groups.codes >= 0)
    times, codes = seconds[known], groups.codes[known]
    for code in np.flatnonzero(np.bincount(codes) >= _FEWEST_ROWS):
        own = times[codes == code]
        before, after = float((times < own.min()).mean()), float((times > own.max()).mean())
        # A value that only holds for a while, such as a month's name, is no group that enters or leaves.
        if (
            max(before, after) > 0.2
            and min(before, after) < 0.1
            and len(own) < 0.9 * (1 - before - after) * len(times)
        ):
            yield Candidate(
                weight=0.55 + min(len(own) / len(times), 0.4),
                columns=groups.field.columns,
                tell=partial(_entry_finding, study, groups.field, groups.values[code], before > after),
                p=min((1 - max(before, after)) ** len(own) * 2 * len(groups.values), 1.0),
                effect=("share", groups.field.name),
            )


def _entry_finding(study: Study, field: Field, value: object, is_late: bool) -> Finding:
    assert study.roles.time
    time, where = study.roles.time.sql, equals(field, value)
    query = (
        f"SELECT min({time}) AS first, max({time}) AS last, count(*) AS rows FROM {study.source} WHERE"
        f" {where}"
    )
    evidence = study.cite(f"When {field.name} is {named(value, 40)}", query, where)
    words = (
        "{value:name} first appears in {column} only at {first}"
        if is_late
        else "{value:name} last appears in {column} at {last}"
    )
    words += (
        ", so its {rows} rows cover less time than the others', and totals over time mix different groups."
    )
    chart = count_series(study, "rows", where).chart(f"Rows where {field.name} is {named(value, 40)}")
    return Finding("coverage", told(evidence, words, column=field.name, value=value), chart)
