"""Look inside a pooled figure: the segment behind an anomaly, and whether a trend holds in groups."""

from __future__ import annotations

import polars as pl

from rlm_frames.evidence.ledger import Statement
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import Study, told

_MOST_TRIED, _SMALLEST_LEAD = 8, 0.3
_SAY_NOTHING_OF_A_CAUSE = ("level", "pid", "thread", "context", "tag", "prefix")


def accounting_segment(study: Study, series: Series, during: str, occasion: str) -> Statement | None:
    """Name the value that holds far more than its due of the excess in the rows that `during` selects."""
    if not series.period or series.group:
        return None
    fields = study.chosen([*study.roles.categories, *study.roles.labels])
    found = []
    for field in [field for field in fields if field.name not in _SAY_NOTHING_OF_A_CAUSE][:_MOST_TRIED]:
        query = _excess_query(study, series, field, during)
        top = study.query(query)
        if top.height and None not in top.row(0):
            lead = min(top["share"][0], 1) - top["usual_share"][0]
            found.append(
                (round(lead, 1), field.name == "template", field in study.categories, field.name, query, top)
            )
    if not found or (best := max(found, key=lambda one: one[:3]))[0] < _SMALLEST_LEAD:
        return None
    *_, name, query, top = best
    evidence = study.keep(f"{name} during {occasion} and otherwise", query, top, during)
    words = (
        "In {occasion}, {share:percent} had {column} {value:name}, against {usual_share:percent} at other"
        " times."
    )
    if series.measure:
        words = (
            "Rows whose {column} is {value:name} make {share:percent} of the difference in {occasion}, from"
            " {usual_share:percent} of its rows."
        )
    return told(evidence, words, occasion=occasion, column=name)


def _excess_query(study: Study, series: Series, field: Field, during: str) -> str:
    if series.measure:
        value = series.measure.sql
        usual = f"coalesce(avg({value}) FILTER (NOT ({during})), 0)"
        own = f"sum({value}) FILTER ({during}) - count({value}) FILTER ({during}) * {usual}"
        due = f"count({value}) FILTER ({during})"
    else:
        own, due = f"count(*) FILTER ({during})", f"count(*) FILTER (NOT ({during}))"
    return (
        "SELECT value, own / nullif(sum(own) OVER (), 0) AS share, due / nullif(sum(due) OVER (), 0) AS"
        f" usual_share\nFROM (SELECT {field.sql}::VARCHAR AS value, {own} AS own,\n  {due} AS due\n  FROM"
        f" {study.source} WHERE {series.where} GROUP BY 1)\nORDER BY round(share - usual_share, 9) DESC NULLS"
        " LAST, 1 LIMIT 5"
    )


def within_groups(study: Study, series: Series, early: str, late: str, change: float) -> Statement | None:
    """Say where a pooled change comes from a shift in the mix of groups, or from one group."""
    if not series.period or series.group or study.dataset.kind == "log" or not change:
        return None
    fields = [field for field in study.categories if field.name != series.name][:_MOST_TRIED]
    tried = [
        (field, query := _thirds_query(study, series, field, early, late), study.query(query))
        for field in fields
    ]
    for check in (_mix, _one_group):
        for field, query, groups in tried:
            if words := check(groups, series, change):
                evidence = study.keep(f"{series.subject} early and late, by {field.name}", query, groups)
                return told(evidence, words, series.unit, column=field.name)
    return None


def _thirds_query(study: Study, series: Series, field: Field, early: str, late: str) -> str:
    value = series.measure.sql if series.measure else "1"
    means = (
        f", avg({value}) FILTER ({early}) AS mean_early,\n  avg({value}) FILTER ({late}) AS mean_late"
        if series.measure
        else ""
    )
    change = (
        "(mean_late - mean_early) * (rows_early + rows_late)" if series.measure else "rows_late - rows_early"
    )
    return (
        f"FROM (SELECT {field.sql}::VARCHAR AS value, count({value}) FILTER ({early}) AS rows_early,\n"
        f"  count({value}) FILTER ({late}) AS rows_late{means}\nFROM {study.source} GROUP BY 1)\n"
        f"ORDER BY abs({change})::FLOAT DESC NULLS LAST, 1"
    )


def _parts(groups: pl.DataFrame, series: Series) -> tuple[pl.Series, pl.Series]:
    """Return each group's share of the rows, and what it adds to the change with the mix held still."""
    weights = groups["rows_early"] + groups["rows_late"]
    weights = weights / weights.sum()
    if series.measure:
        return weights, ((groups["mean_late"] - groups["mean_early"]) * weights).fill_null(0)
    return (
        groups["rows_early"] / max(groups["rows_early"].sum(), 1),
        groups["rows_late"] - groups["rows_early"],
    )


def _mix(groups: pl.DataFrame, series: Series, change: float) -> str | None:
    if not series.measure or (kept := float(_parts(groups, series)[1].sum()) / change) > 0.35:
        return None
    within = "the change goes the other way" if kept < -0.1 else "little of it remains"
    return f"That comes from a shift in the mix of {{column}}: within its groups {within}."


def _one_group(groups: pl.DataFrame, series: Series, change: float) -> str | None:
    weights, parts = _parts(groups, series)
    if (
        not parts.sum()
        or groups["value"][0] is None
        or parts[0] / parts.sum() < max(0.7, weights[0] + _SMALLEST_LEAD)
    ):
        return None
    moved = (
        "from {mean_early:unit} to {mean_late:unit}"
        if series.measure
        else "from {rows_early} rows to {rows_late}"
    )
    return f"Most of that is where {{column}} is {{value:name}}, which went {moved}."
