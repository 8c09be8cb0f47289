"""Rows whose value of a measure is far from all others."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from rlm_frames.engine.sql import NUMBERED, ROW, literal
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.columns import Outliers
from rlm_frames.stats.outliers import tail_gap
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import lines

_TAIL, _FEWEST_ROWS = 30, 50


def outliers(profile: Profile, runner: QueryRunner) -> Iterator[Candidate]:
    measures = [m for m in profile.measures if profile.numbers[m.name].count() >= _FEWEST_ROWS]
    if not measures or profile.kind == "timeseries":
        return
    ends = list(itertools.product(measures, ("max", "min")))
    cells = ", ".join(f"{end}({measure.sql}, {_TAIL})" for measure, end in ends)
    tails = runner.database.query(f"SELECT {cells} FROM {NUMBERED}").row(0)
    for (measure, end), tail in zip(ends, tails, strict=True):
        usual = profile.numbers[measure.name].drop_nulls().sort()
        middle, spread = usual[len(usual) // 2], usual[len(usual) * 9 // 10] - usual[len(usual) // 10]
        if not (gap := tail_gap(np.array(tail[: len(usual) // 3]), middle, spread)):
            continue
        where = f"{measure.sql} {'>=' if end == 'max' else '<='} {literal(tail[gap.count - 1])}"
        confirm, effect = partial(_outliers, measure, where, end), ("outliers", measure.name)
        if not gap.is_far:
            yield Candidate(0, measure.columns, confirm, gap.p)
            continue
        for anomaly in _anomalies(runner, measure, profile.roles.time, where, middle, spread):
            yield Candidate(0.62, measure.columns, confirm, gap.p, anomaly, effect)


def _anomalies(
    runner: QueryRunner, measure: Field, time: Field | None, where: str, middle: float, spread: float
) -> Iterator[Anomaly]:
    query = lines(
        f"SELECT {ROW}, {measure.sql}, {time.sql if time else 'NULL'}",
        f"FROM {NUMBERED} WHERE {where} ORDER BY 1",
    )
    for row, value, at in runner.database.query(query).iter_rows():
        yield Anomaly(
            kind="outlier",
            column=measure.name,
            group=None,
            at=at,
            start=at,
            end=at,
            row=row,
            observed=value,
            expected=middle,
            score=round(abs(value - middle) / spread, 2),
            where=f"{ROW} = {row}",
            unit=measure.unit,
        )


def _outliers(measure: Field, where: str, end: str, runner: QueryRunner) -> Outliers:
    query = lines(
        f"SELECT count(*) FILTER ({where}) AS rows,",
        f"  {end}({measure.sql}) AS furthest,",
        f"  {end}({measure.sql}) FILTER (NOT {where}) AS furthest_other,",
        f"  avg({measure.sql}) AS mean,",
        f"  avg({measure.sql}) FILTER (NOT {where}) AS mean_of_others",
        f"FROM {NUMBERED}",
    )
    evidence = runner.cite(f"Outlying values of {measure.name}", query, where)
    return Outliers(evidence, measure.name, measure.unit, **first_row(evidence))
