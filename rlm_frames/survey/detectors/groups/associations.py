"""Columns that vary together: two measures, or two categories."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Finding
from rlm_frames.stats.rank_tests import chi_square_p, rank_correlation
from rlm_frames.survey.candidates import Association, Candidate
from rlm_frames.survey.detectors.groups.group_findings import MOST_BARS
from rlm_frames.survey.detectors.groups.groups import Grouping, crossed
from rlm_frames.survey.roles import Field, equals
from rlm_frames.survey.study import Study, named, told

_FEWEST_ROWS, _SMALLEST_CORRELATION, _SMALLEST_V, _SCATTER_POINTS = 20, 0.3, 0.15, 500


def correlations(study: Study) -> Iterator[Candidate]:
    for left, right in itertools.combinations(study.measures, 2):
        pairs = pl.DataFrame({"x": study.numbers[left.name], "y": study.numbers[right.name]}).drop_nulls()
        if pairs.height < _FEWEST_ROWS:
            continue
        rho, p = rank_correlation(pairs["x"].to_numpy(), pairs["y"].to_numpy(), in_time_order=True)
        # A near-perfect correlation is mostly one column computed from another.
        weight = 0.2 if abs(rho) > 0.98 else 0.2 + 0.4 * abs(rho)
        yield Candidate(
            weight=weight * (abs(rho) >= _SMALLEST_CORRELATION),
            columns=(*left.columns, *right.columns),
            tell=partial(_correlation_finding, study, left, right, pairs, rho),
            p=p,
            record=Association(left.name, right.name, round(rho, 4)),
            effect=frozenset([left.name, right.name]),
        )


def _correlation_finding(study: Study, left: Field, right: Field, pairs: pl.DataFrame, rho: float) -> Finding:
    query = f"SELECT {left.sql} AS x, {right.sql} AS y FROM {study.source} WHERE {study.screened}"
    cells = pl.DataFrame({"rank_correlation": [round(rho, 4)], "rows": [pairs.height]})
    evidence = study.keep(
        f"{right.name} against {left.name}", query, cells, method="Spearman's correlation of these rows."
    )
    verb, sampled = "rises" if rho > 0 else "falls", "" if study.screened == "true" else "a random "
    words = (
        "{right} {verb} as {left} rises: their rank correlation is {rank_correlation:2} over {sampled}{rows}"
        " rows."
    )
    statement = told(evidence, words, left=left.name, right=right.name, verb=verb, sampled=sampled)
    points = pairs.gather_every(math.ceil(pairs.height / _SCATTER_POINTS))
    chart = Chart(
        "scatter", f"{right.name} {verb} as {left.name} rises", points, left.name, right.name, right.unit
    )
    return Finding("association", statement, chart)


def dependences(study: Study, groups: list[Grouping]) -> Iterator[Candidate]:
    for left, right in itertools.combinations(groups, 2):
        table = crossed(left, right)
        # Values too rare for the chi-square test are left out.
        enough = math.sqrt(2 * table.sum()) or 1
        rows, columns = (
            np.flatnonzero(table.sum(axis=1) >= enough),
            np.flatnonzero(table.sum(axis=0) >= enough),
        )
        table = table[np.ix_(rows, columns)]
        if min(table.shape) < 2 or not (table.sum(axis=0).all() and table.sum(axis=1).all()):
            continue
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        excess = (table - expected) / np.sqrt(expected)
        statistic, freedom = float((excess**2).sum()), (len(rows) - 1) * (len(columns) - 1)
        strength = math.sqrt(max(statistic - freedom, 0) / table.sum() / (min(table.shape) - 1))
        row, column = np.unravel_index(excess.round(9).argmax(), table.shape)
        yield Candidate(
            # A near-perfect dependence is mostly a hierarchy, such as city and country.
            weight=(0.2 if strength > 0.9 else 0.25 + 0.4 * strength) * (strength >= _SMALLEST_V),
            columns=(left.field.name, right.field.name),
            tell=partial(
                _dependence_finding,
                study,
                left.field,
                left.values[rows[row]],
                right.field,
                right.values[columns[column]],
            ),
            p=chi_square_p(statistic, freedom),
            record=Association(left.field.name, right.field.name, round(strength, 4)),
            effect=frozenset([left.field.name, right.field.name]),
        )


def _dependence_finding(study: Study, left: Field, cause: object, right: Field, effect: object) -> Finding:
    member, share = equals(left, cause), f"avg(({equals(right, effect)})::INT)"
    query = (
        f"SELECT {share} FILTER ({member}) AS share, {share} FILTER ({left.sql} <> {literal(cause)}) AS"
        f" share_of_others\nFROM {study.source}"
    )
    title = f"{right.name} is more often {named(effect, 40)} where {left.name} is {named(cause, 40)}"
    evidence = study.cite(title, query, f"{member} AND {equals(right, effect)}")
    words = (
        "Where {left} is {cause:name}, {right} is {effect:name} in {share:percent} of rows, against"
        " {share_of_others:percent} for the other values."
    )
    shares = study.query(
        f"SELECT {left.sql}::VARCHAR AS label, {share} AS value FROM {study.source} WHERE {left.sql} IS NOT"
        f" NULL GROUP BY 1 ORDER BY bool_or({member}) DESC, count(*) DESC, 1 LIMIT {MOST_BARS}"
    )
    frame = shares.drop_nulls().sort("value", "label", descending=True)
    chart = Chart(
        "bars",
        title,
        frame,
        f"share with {right.name} {named(effect, 40)}",
        left.name,
        "percent",
        shares["label"][0],
    )
    return Finding(
        "association",
        told(evidence, words, left=left.name, cause=cause, right=right.name, effect=effect),
        chart,
    )
