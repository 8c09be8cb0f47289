"""Kinds of message that are new, that vanish, that come in one burst, or that are rare."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import polars as pl

from rlm_frames.base.formatting import listed
from rlm_frames.engine.sql import ROW
from rlm_frames.evidence.ledger import Finding
from rlm_frames.survey.candidates import Anomaly, Candidate
from rlm_frames.survey.detectors.series.timelines import count_series
from rlm_frames.survey.study import FIRST_LINE, IS_ERROR, IS_PROBLEM, IS_WARNING, Study, named, told

_MOST_TEMPLATES, _FEWEST_EVENTS, _MOST_IF_RARE, _FEWEST_FOR_RARE = 2_000, 10, 3, 300
_WORDS = {
    "new": "A new kind of message starts at {start} and has come {events} times since: {template:name}.",
    "vanished": "A kind of message that had come {events} times stops at {end}: {template:name}.",
    "burst": "One kind of message comes only in a burst, {events} times {start:span}: {template:name}.",
}


def template_changes(study: Study, told_already: Collection[int]) -> Iterator[Candidate]:
    templates = study.query(
        f"SELECT template_id, any_value(template) AS template, count(*) AS events, min(timestamp) AS start,"
        f' max(timestamp) AS "end",'
        f" epoch(min(timestamp)) AS first, epoch(max(timestamp)) AS last, min({ROW}) AS first_row, max({ROW})"
        " AS last_row,"
        f" bool_or({IS_PROBLEM}) AS is_problem FROM {study.source} WHERE template_id"
        " IS NOT NULL"
        f" GROUP BY 1 HAVING count(timestamp) >= {_FEWEST_EVENTS} ORDER BY 3 DESC, 1 LIMIT {_MOST_TEMPLATES}"
    )
    if study.extent:
        seconds = study.numbers["timestamp"].drop_nulls().sort()
        # Time is measured in the share of all records passed, so that a silent night is no absence.
        before = seconds.search_sorted(templates["first"], "left") / len(seconds)
        until = seconds.search_sorted(templates["last"], "right") / len(seconds)
        for template in templates.with_columns(before=before, after=1 - until).iter_rows(named=True):
            yield from () if template["template_id"] in told_already else _change(study, template)
    if study.dataset.height >= _FEWEST_FOR_RARE and (rare := study.query(_rare_query(study))).height:
        yield Candidate(
            0.55 if rare["level"][0] in ("ERROR", "FATAL") else 0.4,
            ("rare",),
            partial(_rare_finding, study, rare),
        )


def _change(study: Study, template: dict[str, Any]) -> Iterator[Candidate]:
    before, after, events = template["before"], template["after"], template["events"]
    active = max(1 - before - after, 1e-6)
    # The longest wait that is usual between two of its messages.
    wait = max(5 * active / events, 0.01)
    if before > 0.2 and after <= wait and active > 0.1:
        kind = "new"
    elif after > 0.2 and before <= wait and active > 0.1:
        kind = "vanished"
    elif active < 0.1 and min(before, after) > 0.05 and not template["is_problem"]:
        kind = "burst"
    else:
        return
    at, row = (
        (template["end"], template["last_row"])
        if kind == "vanished"
        else (template["start"], template["first_row"])
    )
    where = f"template_id = {template['template_id']}"
    said = f"{kind.capitalize()}: {named(template['template'])}"
    yield Candidate(
        weight=0.42 + 0.15 * bool(template["is_problem"]) + 0.15 * min(10 * events / study.dataset.height, 1),
        columns=(kind,),
        tell=partial(_finding, study, kind, where),
        p=min(events * active ** (events - 1), 1.0),
        record=Anomaly(
            kind=kind,
            column="template",
            group=template["template"],
            at=at,
            start=template["start"],
            end=template["end"],
            row=row,
            observed=float(events),
            explanation=said,
            where=where,
        ),
        # Messages that start or stop together have one cause.
        effect=(kind, round(after if kind == "vanished" else before, 1)),
    )


def _finding(study: Study, kind: str, where: str) -> Finding:
    query = (
        'SELECT template, count(*) AS events, min(timestamp) AS start, max(timestamp) AS "end"\n'
        f"FROM {study.source} WHERE {where} GROUP BY 1"
    )
    evidence = study.cite(f"When a kind of message comes ({kind})", query, where)
    title = f"{kind.capitalize()}: {named(evidence.frame['template'][0], 60)}"
    return Finding(
        "template", told(evidence, _WORDS[kind]), count_series(study, "events", where).chart(title)
    )


def _rare_query(study: Study) -> str:
    return (
        f"SELECT arg_min({FIRST_LINE}, {ROW})[:300] AS message, arg_min(level, {ROW}) AS"
        " level,\n  min(timestamp) AS first, count(*) AS events, count(*) OVER () AS kinds,"
        f" template_id\nFROM {study.source} WHERE template <> '' GROUP BY template_id HAVING count(*) <="
        f" {_MOST_IF_RARE}\nORDER BY bool_or({IS_ERROR}) DESC, bool_or({IS_WARNING}) DESC, events,"
        f" min({ROW}) LIMIT 20"
    )


def _rare_finding(study: Study, rare: pl.DataFrame) -> Finding:
    where = f"template_id IN ({', '.join(map(str, rare['template_id']))})"
    evidence = study.keep(
        f"Kinds of message that come at most {_MOST_IF_RARE} times", _rare_query(study), rare, where
    )
    examples = listed([f"{{message[{i}]:name}}" for i in range(min(rare.height, 2))])
    words = (
        "One kind of message is rare: " if rare.height == 1 else "{kinds} kinds of message are rare, such as "
    )
    return Finding("template", told(evidence, f"{words}{examples}."))
