"""Coverage that changes over time: partial periods, groups that enter late, values that go missing."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

import numpy as np

from rlm_frames.engine.sql import literal, quote
from rlm_frames.evidence.facts.groups import MissingTrend, ShareTrend
from rlm_frames.evidence.facts.quality import PartialGroup, PartialPeriod
from rlm_frames.stats.group_tests import absence_at_ends, kruskal_wallis
from rlm_frames.stats.p_values import bonferroni
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.detectors.groups.groupings import Grouping
from rlm_frames.survey.detectors.groups.shares import share_trend
from rlm_frames.survey.detectors.series.extraction import count_series
from rlm_frames.survey.periods import DAY, Period
from rlm_frames.survey.profile import MOST_COMPARED, Profile
from rlm_frames.survey.roles import Field, equals
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import lines
from rlm_frames.survey.time_axis import TimeAxis
from rlm_frames.wording.captions import column_is

_FEWEST_ROWS, _SMALLEST_LEAD, _FULL = 10, 0.15, 0.75
_TOTALLED_BY = (Period(1, "year"), Period(1, "month"), Period(1, "day"))


def changing_coverage(profile: Profile, runner: QueryRunner, groups: list[Grouping]) -> Iterator[Candidate]:
    if not (axis := profile.axis) or not axis.extent.seconds:
        return
    yield from _partial_periods(runner, axis)
    for grouping in groups:
        yield from _partial_groups(grouping, axis)
    yield from _missing_trends(profile, axis)


def _missing_trends(profile: Profile, axis: TimeAxis) -> Iterator[Candidate]:
    ends, most = profile.roles.ends, profile.sample.height - _FEWEST_ROWS
    columns = [c for c in profile.sample if _FEWEST_ROWS <= c.null_count() <= most and c.name not in ends]
    for column in columns[:MOST_COMPARED]:
        if gap := kruskal_wallis(column.is_null().to_numpy().astype(np.int64), axis.epochs.to_numpy()):
            yield Candidate(
                weight=(0.4 + min(abs(gap.lead), 0.3)) * (abs(gap.lead) >= _SMALLEST_LEAD),
                columns=(column.name,),
                confirm=partial(_missing_trend, axis, column.name),
                p=gap.p,
                effect=("missing", gap.lead > 0),
            )


def _missing_trend(axis: TimeAxis, column: str, runner: QueryRunner) -> ShareTrend:
    return share_trend(MissingTrend, axis, column, None, f"{quote(column)} IS NULL", runner)


def _partial_periods(runner: QueryRunner, axis: TimeAxis) -> Iterator[Candidate]:
    """Check the longest period by which a person would total these rows: a year, a month or a day."""
    extent = axis.extent
    period = next((period for period in _TOTALLED_BY if extent.seconds >= 3 * period.seconds), None)
    if period is None or extent.rows < 10 * extent.seconds / period.seconds:
        return
    starts = ", ".join(period.start_of(literal(end), end) for end in (extent.usual_first, extent.usual_last))
    first, last = runner.query(f"SELECT {starts}").row(0)
    # Dates, and rows that come seldom, cover the time until the next one.
    step = extent.seconds / axis.epochs.n_unique()
    covered = {
        first: (period.after(first) - extent.usual_first).total_seconds(),
        last: (extent.usual_last - last).total_seconds() + step,
    }
    for start, seconds in covered.items():
        if seconds < _FULL * period.seconds and (period.seconds > DAY or step < DAY / 10):
            yield Candidate(
                0.5 if start == last else 0.4, (), partial(_partial_period, axis.sql, period, start)
            )


def _partial_period(time: str, period: Period, start: datetime, runner: QueryRunner) -> PartialPeriod:
    where = f"{time} >= {literal(start)} AND {time} < {literal(period.after(start))}"
    query = lines(
        f'SELECT min({time}) AS start, max({time}) AS "end", count(*) AS rows',
        f"FROM {runner.relation} WHERE {where}",
    )
    evidence = runner.cite(f"The rows of {period.label(start)}", query, where)
    return PartialPeriod(evidence, period.label(start), period.unit, **first_row(evidence))


def _partial_groups(groups: Grouping, axis: TimeAxis) -> Iterator[Candidate]:
    seconds = axis.epochs.to_numpy()
    known = np.isfinite(seconds) & (groups.codes >= 0)
    times, codes = seconds[known], groups.codes[known]
    for code in np.flatnonzero(np.bincount(codes) >= _FEWEST_ROWS):
        own = times[codes == code]
        before, after, p = absence_at_ends(times, own)
        # A value that only holds for a while, such as a month's name, is no group that enters or leaves.
        has_company = len(own) < 0.9 * (1 - before - after) * len(times)
        if max(before, after) > 0.2 and min(before, after) < 0.1 and has_company:
            yield Candidate(
                weight=0.55 + min(len(own) / len(times), 0.4),
                columns=groups.field.columns,
                confirm=partial(_partial_group, axis, groups.field, groups.values[code], before > after),
                p=bonferroni(p, len(groups.values)),
                effect=("share", groups.field.name),
            )


def _partial_group(
    axis: TimeAxis, field: Field, value: object, is_late: bool, runner: QueryRunner
) -> PartialGroup:
    where = equals(field, value)
    query = lines(
        f"SELECT min({axis.sql}) AS first, max({axis.sql}) AS last, count(*) AS rows",
        f"FROM {runner.relation} WHERE {where}",
    )
    evidence = runner.cite(f"When {column_is(field.name, value)}", query, where)
    series = count_series(runner, axis, where)
    return PartialGroup(
        evidence, series.label, series.points, field.name, value, is_late, **first_row(evidence)
    )
