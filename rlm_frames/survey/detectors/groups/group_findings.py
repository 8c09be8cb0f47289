"""Count a group's difference over all rows, and put it into words and a chart."""

from __future__ import annotations

import polars as pl

from rlm_frames.engine.sql import literal
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Evidence, Finding
from rlm_frames.survey.detectors.series.timelines import counting_period
from rlm_frames.survey.roles import Field, equals
from rlm_frames.survey.study import Study, named, told

MOST_BARS = 12
_LINE_POINTS = 30
_FEW_VALUES = 10


def value_counts(study: Study, field: Field, where: str = "true") -> Evidence:
    query = (
        f"SELECT {field.sql}::VARCHAR AS value, count(*) AS {study.noun}s, count(*) / sum(count(*)) OVER ()"
        f" AS share\nFROM {study.source}{'' if where == 'true' else f' WHERE {where}'} GROUP BY 1 ORDER BY 2"
        f" DESC, 1 LIMIT {MOST_BARS}"
    )
    return study.cite(f"{study.noun.capitalize()}s by {field.name}", query)


def bars(evidence: Evidence, title: str, label: str, unit: str | None = None) -> Chart:
    """Chart the second column of the evidence by its first."""
    frame = evidence.frame.select(label=pl.nth(0).cast(pl.String).fill_null("(missing)"), value=pl.nth(1))
    return Chart("bars", title, frame, evidence.frame.columns[1], label, unit, frame["label"][0])


def commonest(counts: Evidence, what: str) -> str:
    """Write the title of a chart of counts, whose first row has the most."""
    values, sizes = counts.frame[:, 0], counts.frame[:, 1]
    if len(sizes) > 1 and sizes[0] == sizes[1]:
        return f"No single {what} is the commonest"
    return (
        f"{what} is most often missing"
        if values[0] is None
        else f"{named(values[0], 60)} is the commonest {what}"
    )


def imbalance(study: Study, field: Field) -> Finding:
    evidence = value_counts(study, field)
    first, second = [i for i, value in enumerate(evidence.frame["value"]) if value is not None][:2]
    words = (
        f"{{value[{first}]:name}} is the commonest {{column}}, with {{{study.noun}s[{first}]}} {study.noun}s"
    )
    words += (
        f" ({{share[{first}]:percent}}); next is {{value[{second}]:name}} with {{{study.noun}s[{second}]}}."
    )
    title = commonest(evidence, field.name)
    return Finding("group", told(evidence, words, column=field.name), bars(evidence, title, field.name))


def _boxes(study: Study, field: Field, measure: Field, first: str) -> Evidence:
    shares = {"p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
    cells = ", ".join(f"q[{i}] AS {name}" for i, name in enumerate(shares, 1))
    query = (
        f"SELECT label, rows, {cells} FROM (\n  SELECT {field.sql}::VARCHAR AS label, count(*) AS rows,"
        f" bool_or({first}) AS is_first, quantile_cont({measure.sql}, {list(shares.values())}) AS q\n  FROM"
        f" {study.source} WHERE {field.sql} IS NOT NULL AND {measure.sql} IS NOT NULL{study.quantile_rows}"
        f" GROUP BY 1\n) ORDER BY is_first DESC, rows DESC, label LIMIT {MOST_BARS}"
    )
    return study.cite(f"{measure.name} by {field.name}{study.quantile_note}", query)


def _box_chart(title: str, boxes: Evidence, field: Field, measure: Field, highlight: str | None) -> Chart:
    return Chart(
        "boxes",
        title,
        boxes.frame.sort("median", "label", descending=True),
        measure.name,
        field.name,
        measure.unit,
        highlight,
    )


def level(study: Study, field: Field, value: object, measure: Field) -> Finding:
    member, rest = equals(field, value), f"{field.sql} <> {literal(value)}"
    query = (
        f"SELECT count({measure.sql}) FILTER ({member}) AS rows,\n  avg({measure.sql}) FILTER ({member}) AS"
        f" mean, avg({measure.sql}) FILTER ({rest}) AS mean_of_others\nFROM {study.source}"
    )
    evidence = study.cite(f"{measure.name} where {field.name} is {named(value, 40)}", query, member)
    words = (
        "{measure} averages {mean:unit} where {column} is {value:name} ({rows} rows), against"
        " {mean_of_others:unit} for the other values."
    )
    statement = told(evidence, words, measure.unit, measure=measure.name, column=field.name, value=value)
    direction = "higher" if evidence.frame["mean"][0] > evidence.frame["mean_of_others"][0] else "lower"
    title = f"{measure.name} is {direction} where {field.name} is {named(value, 40)}"
    # The quartiles of a flag or a grade show nothing.
    if study.numbers[measure.name].n_unique() <= _FEW_VALUES:
        return Finding("group", statement, _means_chart(title, study, field, measure, member))
    boxes = _boxes(study, field, measure, member)
    return Finding("group", statement, _box_chart(title, boxes, field, measure, boxes.frame["label"][0]))


def _means_chart(title: str, study: Study, field: Field, measure: Field, first: str) -> Chart:
    reach = f"1.96 * stddev({measure.sql}) / sqrt(count(*))"
    query = (
        f"SELECT {field.sql}::VARCHAR AS label, count(*) AS rows, avg({measure.sql}) AS value,\n  value -"
        f" {reach} AS low, value + {reach} AS high\nFROM {study.source} WHERE {field.sql} IS NOT NULL AND"
        f" {measure.sql} IS NOT NULL GROUP BY 1 ORDER BY bool_or({first}) DESC, 2 DESC, 1 LIMIT {MOST_BARS}"
    )
    means = study.cite(f"Mean {measure.name} by {field.name}", query).frame
    ranked = means.sort("value", "label", descending=True)
    return Chart("bars", title, ranked, f"mean {measure.name}", field.name, measure.unit, means["label"][0])


def no_difference(study: Study, field: Field, measure: Field) -> Finding:
    boxes = _boxes(study, field, measure, "false")
    low, high = boxes.frame["median"].arg_min(), boxes.frame["median"].arg_max()
    words = "Tested, no clear difference: {measure} by {column}."
    if low is not None:
        words += f" Medians run from {{median[{low}]:unit}} to {{median[{high}]:unit}}."
    statement = told(boxes, words, measure.unit, measure=measure.name, column=field.name)
    chart = _box_chart(f"{measure.name} does not clearly differ by {field.name}", boxes, field, measure, None)
    return Finding("no difference", statement, chart)


def _early_and_late(study: Study) -> tuple[str, str]:
    assert study.roles.time
    early, late = (study.numbers[study.roles.time.name].quantile(share) for share in (1 / 3, 2 / 3))
    return f"epoch({study.roles.time.sql}) <= {early}", f"epoch({study.roles.time.sql}) >= {late}"


def _lines(study: Study, value: str, group: str, where: str) -> pl.DataFrame:
    assert study.roles.time and study.extent
    time, extent = study.roles.time.sql, study.extent
    start = counting_period(study, _LINE_POINTS).start_of(time, extent.first)
    return study.query(
        f'SELECT {start} AS x, {group} AS "group", {value} AS y FROM {study.source} WHERE {where} AND {time}'
        f" {extent.between_usual} GROUP BY 1, 2 ORDER BY 2, 1"
    ).drop_nulls()


def share_over_time(study: Study, member: str, subject: str) -> Finding:
    """`subject` says in words which rows `member` selects."""
    (early, late), share = _early_and_late(study), f"avg(coalesce({member}, false)::INT)"
    query = (
        f"SELECT {share} FILTER ({early}) AS earliest_third,\n  {share} FILTER ({late}) AS latest_third\nFROM"
        f" {study.source}"
    )
    evidence = study.cite(f"Share of rows {subject}, early and late", query, member)
    verb = "rose" if evidence.frame["latest_third"][0] > evidence.frame["earliest_third"][0] else "fell"
    title = f"The share of rows {subject} {verb}"
    words = (
        "{title} from {earliest_third:percent} of the earliest third of rows to {latest_third:percent} of the"
        " latest."
    )
    chart = Chart(
        "series", title, _lines(study, share, "''", "true").drop("group"), "", "share of rows", "percent"
    )
    return Finding("trend", told(evidence, words, title=title), chart)


def slope(study: Study, field: Field, value: object, measure: Field) -> Finding:
    member, (early, late) = equals(field, value), _early_and_late(study)
    name, mean = named(value, 40), f"avg({measure.sql})"
    query = (
        f"SELECT {member} AS is_member, {mean} FILTER ({early}) AS earliest_third,\n  {mean} FILTER ({late})"
        f" AS latest_third\nFROM {study.source} WHERE {field.sql} IS NOT NULL GROUP BY 1 ORDER BY 1 DESC"
    )
    evidence = study.cite(
        f"{measure.name} early and late, where {field.name} is {name} and elsewhere", query, member
    )
    words = (
        "Where {column} is {value:name}, {measure} went from {earliest_third:unit} on average in the earliest"
        " third of rows"
    )
    words += (
        " to {latest_third:unit} in the latest; for the other values, from {earliest_third[1]:unit} to"
        " {latest_third[1]:unit}."
    )
    statement = told(evidence, words, measure.unit, column=field.name, value=value, measure=measure.name)
    lines = _lines(study, mean, f"if({member}, {literal(name)}, 'the others')", f"{field.sql} IS NOT NULL")
    title = f"{measure.name} moves differently where {field.name} is {name}"
    return Finding(
        "trend", statement, Chart("series", title, lines, "", f"mean {measure.name}", measure.unit, name)
    )
