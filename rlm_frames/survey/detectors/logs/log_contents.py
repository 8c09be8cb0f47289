"""What a log holds: its levels, its kinds of message over time, and for a web server who asked for what."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import polars as pl

from rlm_frames.base.formatting import counted, percent
from rlm_frames.engine.sql import ROW, literal, quote
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Finding
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.detectors.groups.group_findings import MOST_BARS, bars
from rlm_frames.survey.detectors.series.timelines import all_periods, counting_period
from rlm_frames.survey.study import FIRST_LINE, IS_ERROR, IS_WARNING, Study, named, told

_HEATMAP_PERIODS = 80
_ACCESS_COLUMNS = {"status": 0.6, "path": 0.5, "client": 0.5, "agent": 0.35}


def is_access_log(study: Study) -> bool:
    return {"status", "path", "client"} <= study.dataset.schema.keys()


def log_contents(study: Study) -> Iterator[Candidate]:
    counts = study.query(
        f"SELECT count(*) FILTER ({IS_ERROR}), count(*) FILTER ({IS_WARNING}), count(template) FROM"
        f" {study.source}"
    )
    errors, warnings, messages = counts.row(0)
    what = "request" if is_access_log(study) else "message"
    if errors:
        yield Candidate(0.75, ("errors", "level"), partial(_commonest, study, IS_ERROR, "error", what))
    if warnings:
        yield Candidate(0.5, ("warnings", "level"), partial(_commonest, study, IS_WARNING, "warning", what))
    if is_access_log(study):
        yield from _traffic(study)
    elif messages:
        yield Candidate(0.45, ("template", "message"), partial(_templates, study))


def _kinds(study: Study, where: str, kind: str) -> str:
    return (
        f"SELECT {kind} AS kind, count(*) AS events, count(*) / sum(count(*)) OVER () AS share,\n "
        " sum(count(*)) OVER () AS all_events, count(*) OVER () AS kinds, min(timestamp) AS first,"
        f" max(timestamp) AS last,\n  arg_min({FIRST_LINE}, {ROW})[:300] AS example\nFROM"
        f" {study.source} WHERE {where} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MOST_BARS}"
    )


def _commonest(study: Study, where: str, noun: str, what: str) -> Finding:
    kind = "concat_ws(' ', status, path)" if what == "request" else "template"
    evidence = study.cite(f"The commonest {noun}s", _kinds(study, where, kind), where)
    if evidence.frame["kinds"][0] == 1:
        one = evidence.frame["events"][0] == 1
        words = (
            "The only {noun} is {example:name}."
            if one
            else "All {events} {noun}s are of one kind: {kind:name}."
        )
        return Finding("log", told(evidence, words, noun=noun))
    words = (
        "The {all_events} {noun}s are of {kinds} kinds. The commonest, with {events} ({share:percent}), is"
        " {kind:name}."
    )
    title = f"One kind makes {percent(evidence.frame['share'][0])} of the {noun}s"
    return Finding("log", told(evidence, words, noun=noun), bars(evidence, title, what))


def _templates(study: Study) -> Finding:
    evidence = study.cite("The commonest kinds of message", _kinds(study, "template IS NOT NULL", "template"))
    words = (
        "There are {kinds} kinds of message. The commonest, with {events} ({share:percent}), is {kind:name}."
    )
    words = words if evidence.frame["kinds"][0] > 1 else "All messages are of one kind: {kind:name}."
    statement, extent = told(evidence, words), study.extent
    title = (
        f"The {counted(evidence.frame.height, 'commonest kind')} of message make"
        f" {percent(float(evidence.frame['share'].sum()))} of events"
    )
    title = title if evidence.frame.height > 1 else "All messages are of one kind"
    if not extent or not extent.seconds:
        return Finding("log", statement, bars(evidence, title, "message"))
    period, kinds = counting_period(study, _HEATMAP_PERIODS), evidence.frame.select(label="kind")
    counts = study.query(
        f"SELECT {period.start_of('timestamp', extent.first)} AS x, template AS label, count(*) AS value FROM"
        f" {study.source} WHERE template IN ({', '.join(map(literal, kinds['label']))}) GROUP BY 1, 2"
    )
    cells = kinds.join(all_periods(study, period).select(x="at"), how="cross", maintain_order="left_right")
    cells = cells.join(counts, on=["x", "label"], how="left", maintain_order="left").with_columns(
        pl.col("value").fill_null(0)
    )
    return Finding("log", statement, Chart("heatmap", title, cells, "", f"events per {period}"))


def _traffic(study: Study) -> Iterator[Candidate]:
    has_bytes = study.dataset.schema.get("bytes", pl.String).is_numeric()
    for name, weight in _ACCESS_COLUMNS.items():
        if name in study.dataset.schema and study.rows[name].n_unique() > 1:
            yield Candidate(weight, (name,), partial(_busiest, study, name, "count(*)", "requests"))
            if has_bytes and name != "status" and study.rows["bytes"].sum():
                yield Candidate(
                    weight - 0.1, (name, "bytes"), partial(_busiest, study, name, "sum(bytes)", "bytes")
                )


def _busiest(study: Study, name: str, total: str, of: str) -> Finding:
    query = (
        f"SELECT {quote(name)}::VARCHAR AS value, {total} AS {of}, {total} / sum({total}) OVER () AS share\n"
        f"FROM {study.source} GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1 LIMIT {MOST_BARS}"
    )
    evidence = study.cite(f"{of.capitalize()} by {name}", query)
    unit = "bytes" if of == "bytes" else None
    words = f"The {name} with the most {of} is {{value:name}}, with {{{of}:unit}} ({{share:percent}});"
    words += " next is {value[1]:name} ({share[1]:percent})."
    title = f"{named(evidence.frame['value'][0], 40)} is the {name} with the most {of}"
    return Finding("log", told(evidence, words, unit), bars(evidence, title, name, unit))
