"""Columns that vary together: two measures, or two categories."""

import itertools
from collections.abc import Iterator
from functools import partial

import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.evidence.facts.columns import CategoryLink, Correlation
from rlm_frames.stats.contingency import crosstab, dependence
from rlm_frames.stats.rank_tests import rank_correlation
from rlm_frames.survey.candidates import Association, Candidate
from rlm_frames.survey.detectors.groups.groupings import Grouping
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.roles import Field, equals
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import MOST_LISTED, all_of, lines
from rlm_frames.wording.captions import link_title

_FEWEST_ROWS, _SMALLEST_CORRELATION, _SMALLEST_V = 20, 0.3, 0.15


def correlations(profile: Profile) -> Iterator[Candidate]:
    for left, right in itertools.combinations(profile.measures, 2):
        pairs = pl.DataFrame({"x": profile.numbers[left.name], "y": profile.numbers[right.name]}).drop_nulls()
        if pairs.height < _FEWEST_ROWS:
            continue
        rho, p = rank_correlation(pairs["x"].to_numpy(), pairs["y"].to_numpy(), in_time_order=True)
        # A near-perfect correlation is mostly one column computed from another.
        weight = 0.2 if abs(rho) > 0.98 else 0.2 + 0.4 * abs(rho)
        yield Candidate(
            weight=weight * (abs(rho) >= _SMALLEST_CORRELATION),
            columns=(*left.columns, *right.columns),
            confirm=partial(_correlation, left, right, pairs, round(rho, 4), profile.in_sample),
            p=p,
            record=Association(left.name, right.name, round(rho, 4)),
            effect=frozenset([left.name, right.name]),
        )


def _correlation(
    left: Field, right: Field, pairs: pl.DataFrame, rho: float, in_sample: str, runner: QueryRunner
) -> Correlation:
    query = lines(
        "WITH pairs AS (",
        f"  SELECT {left.sql} AS x, {right.sql} AS y FROM {runner.relation}",
        f"  WHERE {all_of(in_sample, f'{left.sql} IS NOT NULL', f'{right.sql} IS NOT NULL')}",
        "), ranks AS (",
        "  -- Ties share their mean rank, as Spearman's correlation requires.",
        "  SELECT rank() OVER (ORDER BY x) + (count(*) OVER (PARTITION BY x) - 1) / 2 AS x_rank,",
        "    rank() OVER (ORDER BY y) + (count(*) OVER (PARTITION BY y) - 1) / 2 AS y_rank",
        "  FROM pairs",
        ")",
        "SELECT round(corr(x_rank, y_rank), 4) AS rank_correlation, count(*) AS rows FROM ranks",
    )
    figures = pl.DataFrame({"rank_correlation": [rho], "rows": [pairs.height]})
    evidence = runner.record(f"{right.name} against {left.name}", query, figures)
    return Correlation(
        evidence, left.name, right.name, right.unit, rho, pairs.height, in_sample != "true", pairs
    )


def dependences(groups: list[Grouping]) -> Iterator[Candidate]:
    for left, right in itertools.combinations(groups, 2):
        if not (test := dependence(crosstab(left.codes, right.codes))):
            continue
        strength, names = test.cramers_v, (left.field.name, right.field.name)
        left_value, right_value = left.values[test.row], right.values[test.column]
        yield Candidate(
            # A near-perfect dependence is mostly a hierarchy, such as city and country.
            weight=(0.2 if strength > 0.9 else 0.25 + 0.4 * strength) * (strength >= _SMALLEST_V),
            columns=names,
            confirm=partial(_category_link, left.field, left_value, right.field, right_value),
            p=test.p,
            record=Association(*names, round(strength, 4)),
            effect=frozenset(names),
        )


def _category_link(
    left: Field, left_value: object, right: Field, right_value: object, runner: QueryRunner
) -> CategoryLink:
    member, outcome = equals(left, left_value), equals(right, right_value)
    share, link = f"avg(({outcome})::INT)", (left.name, left_value, right.name, right_value)
    query = lines(
        f"SELECT {share} FILTER ({member}) AS share,",
        f"  {share} FILTER ({left.sql} <> {literal(left_value)}) AS share_of_others",
        f"FROM {runner.relation}",
    )
    evidence = runner.cite(link_title(*link), query, f"{member} AND {outcome}")
    by_group = lines(
        f"SELECT {left.sql}::VARCHAR AS label, {share} AS value",
        f"FROM {runner.relation} WHERE {left.sql} IS NOT NULL",
        f"GROUP BY 1 ORDER BY bool_or({member}) DESC, count(*) DESC, 1 LIMIT {MOST_LISTED}",
    )
    return CategoryLink(evidence, *link, by_group=runner.query(by_group), **first_row(evidence))
