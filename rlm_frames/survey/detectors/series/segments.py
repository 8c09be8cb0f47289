"""Look inside a pooled figure: the segment behind an anomaly, and whether a trend holds in groups."""

import polars as pl

from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.series import LeadingGroup, MixShift, Segment
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.roles import Field
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import lines
from rlm_frames.wording.captions import anomaly_reference, series_subject

_MOST_TRIED, _SMALLEST_LEAD, _MOST_REMAINING = 8, 0.3, 0.35
_SAY_NOTHING_OF_A_CAUSE = ("level", "pid", "thread", "context", "tag", "prefix")


def segment_behind(
    profile: Profile, runner: QueryRunner, series: Series, anomaly: Anomaly, has_repeats: bool
) -> Segment | None:
    """Find the value that holds far more than its usual share of an anomaly's excess."""
    if not series.period or series.group:
        return None
    fields = profile.shortlist([*profile.roles.categories, *profile.roles.labels])
    found = []
    for field in [field for field in fields if field.name not in _SAY_NOTHING_OF_A_CAUSE][:_MOST_TRIED]:
        query = _excess_query(series, field, anomaly.where, runner.relation)
        top = runner.query(query)
        if top.height and None not in top.row(0):
            lead = round(min(top["share"][0], 1) - top["usual_share"][0], 1)
            found.append(
                (lead, field.name == "template", field in profile.categories, field.name, query, top)
            )
    if not found or (best := max(found, key=lambda one: one[:3]))[0] < _SMALLEST_LEAD:
        return None
    *_, name, query, top = best
    title = f"{name} during {anomaly_reference(anomaly.kind, has_repeats)} and otherwise"
    evidence = runner.record(title, query, top, anomaly.where)
    return Segment(
        evidence,
        name,
        is_count=not series.measure,
        shape=anomaly.kind,
        has_repeats=has_repeats,
        **first_row(evidence),
    )


def _excess_query(series: Series, field: Field, during: str, relation: str) -> str:
    if series.measure:
        value = series.measure.sql
        usual = f"coalesce(avg({value}) FILTER (NOT ({during})), 0)"
        due = f"count({value}) FILTER ({during})"
        own = f"sum({value}) FILTER ({during}) - {due} * {usual}"
    else:
        own, due = f"count(*) FILTER ({during})", f"count(*) FILTER (NOT ({during}))"
    return lines(
        "SELECT value, own / nullif(sum(own) OVER (), 0) AS share,",
        "  due / nullif(sum(due) OVER (), 0) AS usual_share",
        "FROM (",
        f"  SELECT {field.sql}::VARCHAR AS value,",
        f"    {own} AS own,",
        f"    {due} AS due",
        f"  FROM {relation} WHERE {series.where} GROUP BY 1",
        ") ORDER BY round(share - usual_share, 9) DESC NULLS LAST, 1 LIMIT 5",
    )


def cause_of_trend(
    profile: Profile, runner: QueryRunner, series: Series, thirds: tuple[str, str], change: float
) -> MixShift | LeadingGroup | None:
    """Find whether a pooled change comes from a shift in the mix of groups, or else from one group."""
    if not series.period or series.group or profile.kind == "log" or not change:
        return None
    fields = [field for field in profile.categories if field.name != series.name][:_MOST_TRIED]
    queries = {field.name: _thirds_query(series, field, *thirds, runner.relation) for field in fields}
    tables = {name: runner.query(query) for name, query in queries.items()}

    def record(name: str) -> Evidence:
        title = f"{series_subject(series.label)} early and late, by {name}"
        return runner.record(title, queries[name], tables[name])

    for name, groups in tables.items():
        if series.measure and (remaining := float(_parts(groups)[1].sum()) / change) <= _MOST_REMAINING:
            return MixShift(record(name), name, remaining)
    for name, groups in tables.items():
        if _is_led_by_first(groups):
            evidence, figure = record(name), "mean" if series.measure else "rows"
            cells = first_row(evidence, "value", early=f"{figure}_early", late=f"{figure}_late")
            return LeadingGroup(evidence, name, is_count=not series.measure, unit=series.unit, **cells)
    return None


def _thirds_query(series: Series, field: Field, early: str, late: str, relation: str) -> str:
    value, change = "1", "rows_late - rows_early"
    if series.measure:
        value, change = series.measure.sql, "(mean_late - mean_early) * (rows_early + rows_late)"
    aggregates = {"rows": "count", "mean": "avg"} if series.measure else {"rows": "count"}
    cells = (
        f"    {aggregate}({value}) FILTER ({where}) AS {name}_{third}"
        for name, aggregate in aggregates.items()
        for third, where in (("early", early), ("late", late))
    )
    return lines(
        "FROM (",
        f"  SELECT {field.sql}::VARCHAR AS value,",
        ",\n".join(cells),
        f"  FROM {relation} GROUP BY 1",
        f") ORDER BY abs({change})::FLOAT DESC NULLS LAST, 1",
    )


def _parts(groups: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Return each group's share of the rows, and what it adds to the change with the mix held still."""
    early, late = groups["rows_early"], groups["rows_late"]
    if "mean_early" not in groups.columns:
        return early / max(early.sum(), 1), late - early
    weights = (early + late) / (early + late).sum()
    return weights, ((groups["mean_late"] - groups["mean_early"]) * weights).fill_null(0)


def _is_led_by_first(groups: pl.DataFrame) -> bool:
    weights, parts = _parts(groups)
    if not parts.sum() or groups["value"][0] is None:
        return False
    return bool(parts[0] / parts.sum() >= max(0.7, weights[0] + _SMALLEST_LEAD))
