"""Kinds of message that are new, that vanish, that come in one burst, or that are rare."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import polars as pl

from rlm_frames.engine.sql import ROW
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.logs import RareTemplates, TemplateChange
from rlm_frames.stats.group_tests import clustering_p
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.detectors.series.extraction import count_series
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import FIRST_LINE, IS_ERROR, IS_PROBLEM, IS_WARNING, lines
from rlm_frames.survey.time_axis import TimeAxis

_MOST_TEMPLATES, _FEWEST_EVENTS, _MOST_IF_RARE, _FEWEST_FOR_RARE = 2_000, 10, 3, 300


def template_changes(profile: Profile, runner: QueryRunner, reported: Collection[int]) -> Iterator[Candidate]:
    """Test each common template, except those whose ids are `reported` as episodes."""
    if not (axis := profile.axis):
        return
    query = lines(
        "SELECT template_id, any_value(template) AS template, count(*) AS events,",
        '  min(timestamp) AS start, max(timestamp) AS "end",',
        "  epoch(min(timestamp)) AS first, epoch(max(timestamp)) AS last,",
        f"  min({ROW}) AS first_row, max({ROW}) AS last_row, bool_or({IS_PROBLEM}) AS is_problem",
        f"FROM {runner.relation} WHERE template_id IS NOT NULL",
        f"GROUP BY 1 HAVING count(timestamp) >= {_FEWEST_EVENTS} ORDER BY 3 DESC, 1 LIMIT {_MOST_TEMPLATES}",
    )
    templates, seconds = runner.query(query), axis.epochs.drop_nulls().sort()
    # Time is measured in the share of all records passed, so that a silent night is no absence.
    before = seconds.search_sorted(templates["first"], "left") / len(seconds)
    until = seconds.search_sorted(templates["last"], "right") / len(seconds)
    for template in templates.with_columns(before=before, after=1 - until).iter_rows(named=True):
        if template["template_id"] not in reported:
            yield from _change(template, axis, profile.height)


def _change(template: dict[str, Any], axis: TimeAxis, height: int) -> Iterator[Candidate]:
    before, after, events = template["before"], template["after"], template["events"]
    active = max(1 - before - after, 1e-6)
    # The longest wait that is usual between two of its messages.
    wait = max(5 * active / events, 0.01)
    if before > 0.2 and after <= wait and active > 0.1:
        change = "new"
    elif after > 0.2 and before <= wait and active > 0.1:
        change = "vanished"
    elif active < 0.1 and min(before, after) > 0.05 and not template["is_problem"]:
        change = "burst"
    else:
        return
    at, row = ("end", "last_row") if change == "vanished" else ("start", "first_row")
    where = f"template_id = {template['template_id']}"
    yield Candidate(
        weight=0.42 + 0.15 * bool(template["is_problem"]) + 0.15 * min(10 * events / height, 1),
        columns=(change,),
        confirm=partial(_template_change, axis, change, where),
        p=clustering_p(events, active),
        record=Anomaly(
            kind=change,
            column="template",
            group=template["template"],
            at=template[at],
            start=template["start"],
            end=template["end"],
            row=template[row],
            observed=float(events),
            where=where,
        ),
        # Messages that start or stop together have one cause.
        effect=(change, round(after if change == "vanished" else before, 1)),
    )


def _template_change(axis: TimeAxis, change: str, where: str, runner: QueryRunner) -> TemplateChange:
    query = lines(
        'SELECT template, count(*) AS events, min(timestamp) AS start, max(timestamp) AS "end"',
        f"FROM {runner.relation} WHERE {where} GROUP BY 1",
    )
    evidence = runner.cite(f"When a kind of message comes ({change})", query, where)
    series = count_series(runner, axis, where)
    return TemplateChange(evidence, series.label, series.points, change, **first_row(evidence))


def rare_templates(runner: QueryRunner, height: int) -> Iterator[Candidate]:
    query = lines(
        f"SELECT arg_min({FIRST_LINE}, {ROW})[:300] AS message, arg_min(level, {ROW}) AS level,",
        "  min(timestamp) AS first, count(*) AS events, count(*) OVER () AS kinds, template_id",
        f"FROM {runner.relation} WHERE template <> ''",
        f"GROUP BY template_id HAVING count(*) <= {_MOST_IF_RARE}",
        f"ORDER BY bool_or({IS_ERROR}) DESC, bool_or({IS_WARNING}) DESC, events, min({ROW}) LIMIT 20",
    )
    if height >= _FEWEST_FOR_RARE and (rare := runner.query(query)).height:
        weight = 0.55 if rare["level"][0] in ("ERROR", "FATAL") else 0.4
        yield Candidate(weight, ("rare",), partial(_rare_templates, query, rare))


def _rare_templates(query: str, rare: pl.DataFrame, runner: QueryRunner) -> RareTemplates:
    where = f"template_id IN ({', '.join(map(str, rare['template_id']))})"
    evidence = runner.record(f"Kinds of message that come at most {_MOST_IF_RARE} times", query, rare, where)
    return RareTemplates(evidence, **first_row(evidence, "kinds", "message"))
