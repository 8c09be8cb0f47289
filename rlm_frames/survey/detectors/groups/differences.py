"""How a group differs from the rest: in size, in a measure's level or slope, and in its share over time."""

from collections.abc import Collection, Hashable, Iterator
from functools import partial

import numpy as np
import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.evidence.facts.groups import GroupGap, GroupTrend, Imbalance, NoDifference, ShareTrend
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.stats.group_tests import early_and_late_means, kruskal_wallis, lead_p, slope_gap
from rlm_frames.stats.rank_tests import Floats
from rlm_frames.survey.candidates import Association, Candidate, Trend
from rlm_frames.survey.detectors.groups.groupings import Grouping, value_counts
from rlm_frames.survey.detectors.groups.shares import LINE_POINTS, share_trend
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.question import Question
from rlm_frames.survey.roles import Field, equals
from rlm_frames.survey.runner import QueryRunner
from rlm_frames.survey.sql import MOST_LISTED, lines
from rlm_frames.survey.time_axis import TimeAxis
from rlm_frames.wording.captions import column_is

# Two leads in mean rank, a rank correlation with time, and a ratio of counts.
_SMALLEST_LEVEL, _SMALLEST_SHARE, _SMALLEST_SLOPE, _SMALLEST_RATIO = 0.1, 0.08, 0.25, 1.5
_MOST_IF_DISCRETE = 10


def group_differences(profile: Profile, groups: Grouping) -> Iterator[Candidate]:
    yield _size(groups)
    if profile.axis:
        yield from _share(groups, profile.axis)
    for measure in profile.measures:
        if groups.field.name not in measure.columns:
            values = profile.numbers[measure.name]
            yield from _level(groups, measure, values)
            if profile.axis:
                yield from _slope(groups, measure, values.to_numpy(), profile.axis)


def no_differences(
    profile: Profile, question: Question, effects: Collection[Hashable]
) -> Iterator[Candidate]:
    """Report a comparison that the question seems to ask for, and that is not among the `effects` found."""
    asked = [m for m in profile.measures if question.mentions(m.columns) or len(profile.measures) == 1]
    for field in (field for field in profile.categories if question.mentions(field.columns)):
        for measure in asked:
            if field.name not in measure.columns and frozenset([field.name, measure.name]) not in effects:
                yield Candidate(
                    0.3, (*field.columns, *measure.columns), partial(_no_difference, field, measure)
                )


def _size(groups: Grouping) -> Candidate:
    counts = np.bincount(groups.codes[groups.codes >= 0])
    second, first = np.sort(counts)[-2:]
    share = first / counts.sum()
    # Among two or three values, one being the commonest is seldom news.
    weight = 0.2 + min(len(counts) - 2, 3) * 0.1 * (1 + min(share * (1 - second / first) * 2, 1))
    return Candidate(
        weight=float(weight * (first >= _SMALLEST_RATIO * second) * (0.5 if share > 0.95 else 1)),
        columns=groups.field.columns,
        confirm=partial(_imbalance, groups.field),
        p=lead_p(int(first), int(second)),
        effect=("counts", groups.field.name),
    )


def _share(groups: Grouping, axis: TimeAxis) -> Iterator[Candidate]:
    field, seconds = groups.field, axis.epochs.to_numpy()
    if not (gap := kruskal_wallis(groups.codes, seconds)):
        return
    early, late = early_and_late_means(groups.codes == gap.group, seconds)
    value, change = groups.values[gap.group], late - early
    yield Candidate(
        weight=(0.4 + min(abs(change), 0.5)) * (abs(gap.lead) >= _SMALLEST_SHARE and change * gap.lead > 0),
        columns=field.columns,
        confirm=partial(share_trend, ShareTrend, axis, field.name, value, equals(field, value)),
        p=gap.p,
        record=Trend(field.name, str(value), "share", round(change, 4)),
        effect=("share", field.name),
    )


def _level(groups: Grouping, measure: Field, values: pl.Series) -> Iterator[Candidate]:
    if gap := kruskal_wallis(groups.codes, values.to_numpy()):
        yield Candidate(
            weight=(0.35 + min(abs(gap.lead), 0.4) * 1.1) * (abs(gap.lead) >= _SMALLEST_LEVEL),
            columns=(*groups.field.columns, *measure.columns),
            confirm=partial(_group_gap, groups.field, groups.values[gap.group], measure, values),
            p=gap.p,
            record=Association(groups.field.name, measure.name, round(gap.epsilon, 4)),
            effect=frozenset([groups.field.name, measure.name]),
        )


def _slope(groups: Grouping, measure: Field, values: Floats, axis: TimeAxis) -> Iterator[Candidate]:
    if not (gap := slope_gap(groups.codes, values, axis.epochs.to_numpy())):
        return
    own, apart = abs(gap.correlation), abs(gap.correlation - gap.correlation_of_others)
    is_large = own > abs(gap.correlation_of_others) and min(own, apart) >= _SMALLEST_SLOPE
    yield Candidate(
        weight=(0.45 + 0.45 * min(apart, 1)) * is_large,
        columns=(*groups.field.columns, *measure.columns),
        confirm=partial(_group_trend, groups.field, groups.values[gap.group], measure, axis),
        p=gap.p,
        record=Trend(measure.name, str(groups.values[gap.group]), "level", gap.change),
        effect=("slope", groups.field.name, measure.name),
    )


def _imbalance(field: Field, runner: QueryRunner) -> Imbalance:
    evidence = value_counts(runner, field)
    first, second = evidence.frame.drop_nulls("value").rows()[:2]
    return Imbalance(evidence, field.name, *first, *second[:2])


def _group_gap(
    field: Field, value: object, measure: Field, sample: pl.Series, runner: QueryRunner
) -> GroupGap:
    member = equals(field, value)
    query = lines(
        f"SELECT count({measure.sql}) FILTER ({member}) AS rows,",
        f"  avg({measure.sql}) FILTER ({member}) AS mean,",
        f"  avg({measure.sql}) FILTER ({field.sql} <> {literal(value)}) AS mean_of_others",
        f"FROM {runner.relation}",
    )
    evidence = runner.cite(f"{measure.name} where {column_is(field.name, value)}", query, member)
    # The quartiles of a flag or a grade show nothing.
    is_discrete = sample.n_unique() <= _MOST_IF_DISCRETE
    by_group = (_means if is_discrete else _quantiles)(runner, field, measure, member).frame
    rows, mean, mean_of_others = evidence.frame.row(0)
    return GroupGap(
        evidence,
        field.name,
        value,
        measure.name,
        measure.unit,
        rows,
        mean,
        mean_of_others,
        is_discrete,
        by_group,
    )


def _no_difference(field: Field, measure: Field, runner: QueryRunner) -> NoDifference:
    evidence = _quantiles(runner, field, measure, "false")
    medians = evidence.frame.select(low=pl.min("median"), high=pl.max("median")).row(0)
    return NoDifference(evidence, field.name, measure.name, measure.unit, *medians)


def _quantiles(runner: QueryRunner, field: Field, measure: Field, is_first: str) -> Evidence:
    query = lines(
        "SELECT label, rows, q[1] AS p5, q[2] AS p25, q[3] AS median, q[4] AS p75, q[5] AS p95 FROM (",
        f"  SELECT {field.sql}::VARCHAR AS label, count(*) AS rows, bool_or({is_first}) AS is_first,",
        f"    quantile_cont({measure.sql}, [0.05, 0.25, 0.5, 0.75, 0.95]) AS q",
        f"  FROM {runner.relation}",
        f"  WHERE {field.sql} IS NOT NULL AND {measure.sql} IS NOT NULL{runner.quantile_rows} GROUP BY 1",
        f") ORDER BY is_first DESC, rows DESC, label LIMIT {MOST_LISTED}",
    )
    return runner.cite(f"{measure.name} by {field.name}{runner.quantile_note}", query)


def _means(runner: QueryRunner, field: Field, measure: Field, is_first: str) -> Evidence:
    mean, margin = f"avg({measure.sql})", f"1.96 * stddev({measure.sql}) / sqrt(count(*))"
    query = lines(
        f"SELECT {field.sql}::VARCHAR AS label, count(*) AS rows, {mean} AS value,",
        f"  {mean} - {margin} AS low,",
        f"  {mean} + {margin} AS high",
        f"FROM {runner.relation} WHERE {field.sql} IS NOT NULL AND {measure.sql} IS NOT NULL",
        f"GROUP BY 1 ORDER BY bool_or({is_first}) DESC, 2 DESC, 1 LIMIT {MOST_LISTED}",
    )
    return runner.cite(f"Mean {measure.name} by {field.name}", query)


def _group_trend(
    field: Field, value: object, measure: Field, axis: TimeAxis, runner: QueryRunner
) -> GroupTrend:
    member, (early, late), mean = equals(field, value), axis.thirds(), f"avg({measure.sql})"
    query = lines(
        f"SELECT {member} AS is_member,",
        f"  {mean} FILTER ({early}) AS earliest_third,",
        f"  {mean} FILTER ({late}) AS latest_third",
        f"FROM {runner.relation} WHERE {field.sql} IS NOT NULL GROUP BY 1 ORDER BY 1 DESC",
    )
    title = f"{measure.name} early and late, where {column_is(field.name, value)} and elsewhere"
    evidence = runner.cite(title, query, member)
    by_period = lines(
        f"SELECT {axis.start_of(axis.counting_period(LINE_POINTS))} AS x, {member} AS is_member, {mean} AS y",
        f"FROM {runner.relation} WHERE {field.sql} IS NOT NULL AND {axis.is_usual}",
        "GROUP BY 1, 2 ORDER BY 2, 1",
    )
    (_, own_early, own_late), (_, others_early, others_late) = evidence.frame.rows()
    means, points = (own_early, own_late, others_early, others_late), runner.query(by_period).drop_nulls()
    return GroupTrend(evidence, field.name, value, measure.name, measure.unit, *means, points)
