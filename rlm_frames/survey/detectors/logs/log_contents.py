"""What a log holds: its levels, its kinds of message over time, and for a web server who asked for what."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from rlm_frames.engine.sql import ROW, literal, quote
from rlm_frames.evidence.facts.logs import CommonMessages, CommonProblems, TopTraffic
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.detectors.series.extraction import all_periods
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import FIRST_LINE, IS_ERROR, IS_WARNING, MOST_LISTED, lines
from rlm_frames.survey.time_axis import TimeAxis

_MOST_PERIODS = 80
_ACCESS_COLUMNS = {"status": 0.6, "path": 0.5, "client": 0.5, "agent": 0.35}


def is_access_log(schema: pl.Schema) -> bool:
    return {"status", "path", "client"} <= schema.keys()


def log_contents(profile: Profile, runner: QueryRunner) -> Iterator[Candidate]:
    counts = f"count(*) FILTER ({IS_ERROR}), count(*) FILTER ({IS_WARNING}), count(template)"
    errors, warnings, messages = runner.query(f"SELECT {counts} FROM {runner.relation}").row(0)
    is_requests = is_access_log(profile.schema)
    if errors:
        yield Candidate(0.75, ("errors", "level"), partial(_common_problems, IS_ERROR, "error", is_requests))
    if warnings:
        yield Candidate(
            0.5, ("warnings", "level"), partial(_common_problems, IS_WARNING, "warning", is_requests)
        )
    if is_requests:
        yield from _traffic(profile)
    elif messages:
        yield Candidate(0.45, ("template", "message"), partial(_common_messages, profile.axis))


def _kinds_query(kind: str, where: str, relation: str) -> str:
    return lines(
        f"SELECT {kind} AS kind, count(*) AS events, count(*) / sum(count(*)) OVER () AS share,",
        "  sum(count(*)) OVER () AS all_events, count(*) OVER () AS kinds,",
        f"  min(timestamp) AS first, max(timestamp) AS last, arg_min({FIRST_LINE}, {ROW})[:300] AS example",
        f"FROM {relation} WHERE {where} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MOST_LISTED}",
    )


def _commonest(kinds: Evidence) -> dict[str, Any]:
    return first_row(kinds, "example", "events", "share", "all_events", "kinds", template="kind")


def _common_problems(where: str, severity: str, is_requests: bool, runner: QueryRunner) -> CommonProblems:
    query = _kinds_query(
        "concat_ws(' ', status, path)" if is_requests else "template", where, runner.relation
    )
    evidence = runner.cite(f"The commonest {severity}s", query, where)
    return CommonProblems(evidence, severity=severity, is_requests=is_requests, **_commonest(evidence))


def _common_messages(axis: TimeAxis | None, runner: QueryRunner) -> CommonMessages:
    query = _kinds_query("template", "template IS NOT NULL", runner.relation)
    evidence = runner.cite("The commonest kinds of message", query)
    if not axis or not axis.extent.seconds:
        return CommonMessages(evidence, period=None, counts=None, **_commonest(evidence))
    period, kinds = axis.counting_period(_MOST_PERIODS), evidence.frame.select(label="kind")
    by_period = lines(
        f"SELECT {period.start_of('timestamp', axis.extent.first)} AS x,",
        "  template AS label, count(*) AS value",
        f"FROM {runner.relation} WHERE template IN ({', '.join(map(literal, kinds['label']))})",
        "GROUP BY 1, 2",
    )
    periods = all_periods(runner, axis, period).select(x="at")
    counts = (
        kinds.join(periods, how="cross", maintain_order="left_right")
        .join(runner.query(by_period), on=["x", "label"], how="left", maintain_order="left")
        .with_columns(pl.col("value").fill_null(0))
    )
    return CommonMessages(evidence, period=str(period), counts=counts, **_commonest(evidence))


def _traffic(profile: Profile) -> Iterator[Candidate]:
    has_bytes = profile.schema.get("bytes", pl.String).is_numeric() and profile.sample["bytes"].sum()
    for name, weight in _ACCESS_COLUMNS.items():
        if name in profile.schema and profile.sample[name].n_unique() > 1:
            yield Candidate(weight, (name,), partial(_top_traffic, name, "requests"))
            if has_bytes and name != "status":
                yield Candidate(weight - 0.1, (name, "bytes"), partial(_top_traffic, name, "bytes"))


def _top_traffic(column: str, measure: str, runner: QueryRunner) -> TopTraffic:
    total, unit = ("sum(bytes)", "bytes") if measure == "bytes" else ("count(*)", None)
    query = lines(
        f"SELECT {quote(column)}::VARCHAR AS value, {total} AS {measure},",
        f"  {total} / sum({total}) OVER () AS share",
        f"FROM {runner.relation} GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1 LIMIT {MOST_LISTED}",
    )
    evidence = runner.cite(f"{measure.capitalize()} by {column}", query)
    return TopTraffic(evidence, column, measure, unit, **first_row(evidence, "value", "share", total=measure))
