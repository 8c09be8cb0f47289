"""The few that matter most: values that hold most of a measure, and rows far from all others."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from rlm_frames.base.formatting import figure
from rlm_frames.engine.sql import NUMBERED, ROW
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Finding
from rlm_frames.survey.candidates import Anomaly, Candidate
from rlm_frames.survey.detectors.groups.group_findings import MOST_BARS, bars
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import Study, named, told

_MOST_LABELS, _MOST_MEASURES, _FEWEST_VALUES = 4, 4, 20
_TAIL, _MOST_OUTLIERS, _FEWEST_ROWS, _FAR = 30, 10, 50, 5.0


def concentrations(study: Study) -> Iterator[Candidate]:
    """Find labels of which a handful hold most of a measure that can be added up."""
    labels = [
        field for field in (*study.roles.labels, *study.roles.categories) if field not in study.roles.texts
    ]
    labels = [field for field in labels if study.rows[field.name].n_unique() >= _FEWEST_VALUES]
    amounts = [
        m for m in study.measures if (values := study.numbers[m.name]).count() and not (values < 0).any()
    ]
    for label in study.chosen(labels)[:_MOST_LABELS]:
        for measure in (m for m in amounts[:_MOST_MEASURES] if m.name != label.name):
            rows = pl.DataFrame(
                {"label": study.rows[label.name], "amount": study.numbers[measure.name]}
            ).drop_nulls()
            totals = rows.group_by("label").sum()["amount"].sort(descending=True)
            few = min(math.ceil(len(totals) / 10), 5)
            if (
                few
                and totals.sum()
                and (share := round(float(totals[:few].sum()) / float(totals.sum()), 6)) >= 0.5
            ):
                tell = partial(_concentration_finding, study, label, measure, few)
                yield Candidate(
                    0.3 + 0.35 * share, (label.name, *measure.columns), tell, effect=("few", label.name)
                )


def _concentration_finding(study: Study, label: Field, measure: Field, few: int) -> Finding:
    query = (
        "SELECT value, total, total / sum(total) OVER () AS share, count(*) OVER () AS kinds,\n  sum(total)"
        " OVER (ORDER BY total DESC, value) / sum(total) OVER () AS share_so_far\nFROM (SELECT"
        f" {label.sql}::VARCHAR AS value, fsum({measure.sql}) AS total FROM {study.source} GROUP BY 1)\nORDER"
        f" BY total DESC NULLS LAST, value LIMIT {MOST_BARS}"
    )
    evidence = study.cite(f"Total {measure.name} by {label.name}", query)
    words = (
        f"The top {few} of {{kinds}} values of {{label}} hold {{share_so_far[{few - 1}]:percent}} of all"
        " {measure};"
    )
    words += " {value:name} alone has {total:unit} ({share:percent})."
    statement = told(evidence, words, measure.unit, label=label.name, measure=measure.name)
    title = (
        f"{named(evidence.frame['value'][0], 40)} alone has {figure(evidence.frame['share'][0], 'percent')}"
        f" of all {measure.name}"
    )
    return Finding("group", statement, bars(evidence, title, label.name, measure.unit))


def outlying_rows(study: Study) -> Iterator[Candidate]:
    """Find values that lie beyond a gap which even the column's own long tail does not explain."""
    measures = [m for m in study.measures if study.numbers[m.name].count() >= _FEWEST_ROWS]
    if not measures or study.dataset.kind == "timeseries":
        return
    ends = [(measure, end) for measure in measures for end in ("max", "min")]
    tails = ", ".join(f"{end}({measure.sql}, {_TAIL})" for measure, end in ends)
    for (measure, end), tail in zip(
        ends, study.dataset.database.query(f"SELECT {tails} FROM {NUMBERED}").row(0), strict=True
    ):
        usual = study.numbers[measure.name].drop_nulls().sort()
        middle, spread = usual[len(usual) // 2], usual[len(usual) * 9 // 10] - usual[len(usual) // 10]
        distances = np.abs(np.array(tail[: len(usual) // 3]) - middle) + spread
        if not 0 < spread < math.inf or not np.isfinite(distances).all():
            continue
        # In a power-law tail, these scaled gaps are alike and exponential (Hill, 1975).
        ratios = distances[:-1] / distances[1:]
        gaps = np.log(ratios) * np.arange(1, len(distances))
        count = int(np.where(ratios >= 2, gaps, 0)[:_MOST_OUTLIERS].argmax()) + 1
        rest = gaps[count:]
        p = (1 + gaps[count - 1] / max(rest.sum(), 1e-9)) ** -len(rest) * _MOST_OUTLIERS
        is_far = ratios[count - 1] >= 2 and distances[count - 1] > _FAR * spread
        where = f"{measure.sql} {'>=' if end == 'max' else '<='} '{tail[count - 1]!r}'::DOUBLE"
        tell = partial(_outlier_finding, study, measure, where, end)
        records = _records(study, measure, where, middle, spread) if is_far else [None]
        for record in records:
            yield Candidate(
                0.62 * bool(is_far), measure.columns, tell, min(float(p), 1.0), record, ("far", measure.name)
            )


def _records(study: Study, measure: Field, where: str, middle: float, spread: float) -> list[Anomaly | None]:
    time = study.roles.time.sql if study.roles.time else "NULL"
    rows = study.dataset.database.query(
        f"SELECT {ROW}, {measure.sql}, {time} FROM {NUMBERED} WHERE {where} ORDER BY 1"
    )
    return [
        Anomaly(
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
            explanation=(
                f"{measure.name} is {figure(value, measure.unit)} in row {row:,}, far from all other rows."
            ),
            where=f"{ROW} = {row}",
        )
        for row, value, at in rows.iter_rows()
    ]


def _outlier_finding(study: Study, measure: Field, where: str, end: str) -> Finding:
    query = (
        f"SELECT count(*) FILTER ({where}) AS rows, {end}({measure.sql}) AS furthest,\n"
        f"  {end}({measure.sql}) FILTER (NOT {where}) AS furthest_other, avg({measure.sql}) AS mean,\n"
        f"  avg({measure.sql}) FILTER (NOT {where}) AS mean_of_others FROM {NUMBERED}"
    )
    evidence = study.cite(f"Outlying values of {measure.name}", query, where)
    words = (
        "One row has {column} {furthest:unit}"
        if evidence.frame["rows"][0] == 1
        else "{rows} rows have {column} as far out as {furthest:unit}"
    )
    words += (
        ", while no other goes past {furthest_other:unit}. The mean is {mean:unit}, or {mean_of_others:unit}"
        " for the others."
    )
    names = {
        "furthest": "the furthest",
        "furthest_other": "furthest of the rest",
        "mean_of_others": "mean of the rest",
    }
    values = pl.DataFrame({"label": list(names.values()), "value": evidence.frame.select(*names).row(0)})
    title = f"{measure.name} has values far from all others"
    chart = Chart("bars", title, values, measure.name, "", measure.unit, names["furthest"])
    return Finding("anomaly", told(evidence, words, measure.unit, column=measure.name), chart)
