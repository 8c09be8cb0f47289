"""Episodes of each kind of error in a log: start, end, relapse, and the rare lines at the edges."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import polars as pl

from rlm_frames.base.formatting import counted, span
from rlm_frames.engine.sql import NUMBERED, ROW, literal
from rlm_frames.evidence.ledger import Finding, Statement
from rlm_frames.survey.candidates import Anomaly, Candidate
from rlm_frames.survey.detectors.series.timelines import count_series
from rlm_frames.survey.study import FIRST_LINE, IS_ERROR, IS_PROBLEM, Study, joined, named, told

_MOST_KINDS, _MOST_TOLD, _FEWEST_EVENTS = 8, 4, 5


def episodes(study: Study) -> Iterator[Candidate]:
    if not study.extent or not study.extent.seconds:
        return
    exception = "exception" if "exception" in study.dataset.schema else "NULL"
    kinds = study.query(
        f"SELECT template_id, {exception}, bool_or({IS_ERROR}), count(*) FROM {study.source}"
        f" WHERE {IS_PROBLEM} AND timestamp IS NOT NULL AND template_id IS NOT NULL GROUP BY 1, 2"
        f" HAVING count(*) >= {_FEWEST_EVENTS} ORDER BY 3 DESC, 4 DESC, 1, 2 LIMIT {_MOST_KINDS}"
    )
    for template_id, thrown, is_error, total in kinds.iter_rows():
        where = f"{IS_PROBLEM} AND template_id = {template_id}"
        where += f" AND exception IS NOT DISTINCT FROM {literal(thrown)}" if exception != "NULL" else ""
        gap = _gap(study, where)
        query = _runs_query(study, where, gap)
        runs = study.query(query)
        lasting = int((runs["end"] - runs["start"]).dt.total_seconds().sum()) / study.extent.seconds
        inside = int(runs["events"].sum()) / total
        # An error that goes on all the time has no episodes.
        if not ((lasting < 0.25 and inside >= max(0.3, 4 * lasting)) or (lasting < 0.7 and inside > 0.97)):
            continue
        weight = 0.55 + 0.25 * is_error + 0.15 * int(runs["events"].sum()) / int(kinds[:, 3].sum())
        tell = partial(_finding, study, where, thrown, gap, query, runs)
        for run in runs.iter_rows(named=True):
            yield Candidate(
                weight, ("errors",), tell, record=_anomaly(where, run), effect=(template_id, thrown)
            )


def _gap(study: Study, where: str) -> float:
    """Return the seconds of quiet that end an episode."""
    assert study.extent
    steps = (
        f"SELECT epoch(timestamp - lag(timestamp) OVER (ORDER BY timestamp)) AS step FROM {study.source}"
        f" WHERE {where}"
    )
    usual = study.query(
        f"SELECT median(step) FROM ({steps} ORDER BY timestamp LIMIT 100000) WHERE step >= 1"
    ).item()
    longest = study.extent.seconds / 20
    return float(round(min(max(10 * (usual or 0), 300), longest), 3))


def _runs_query(study: Study, where: str, gap: float) -> str:
    # Messages are looked up last, since carrying them through the sort takes ten times as long.
    return f"""SELECT runs.*, {FIRST_LINE}[:300] AS first_message FROM (
  SELECT min(timestamp) AS start, max(timestamp) AS "end", count(*) AS events, min({ROW}) AS first_row FROM (
    SELECT *, sum(is_new::INT) OVER (ORDER BY timestamp, {ROW} ROWS UNBOUNDED PRECEDING) AS episode FROM (
      SELECT {ROW}, timestamp,
        coalesce(epoch(timestamp - lag(timestamp) OVER (ORDER BY timestamp, {ROW})) > {gap}, true) AS is_new
      FROM {study.source} WHERE {where} AND timestamp IS NOT NULL))
  GROUP BY episode HAVING events >= {_FEWEST_EVENTS} ORDER BY events DESC, start LIMIT 10
) AS runs JOIN {NUMBERED} ON {ROW} = first_row ORDER BY start"""


def _anomaly(where: str, run: dict[str, Any]) -> Anomaly:
    start, end = run["start"], run["end"]
    return Anomaly(
        kind="episode",
        column="message",
        group=run["first_message"],
        at=start,
        start=start,
        end=end,
        row=run["first_row"],
        observed=float(run["events"]),
        expected=None,
        score=float(run["events"]),
        explanation=(
            f"{counted(run['events'], 'event')} like {named(run['first_message'])}, {span(start, end)}."
        ),
        where=f"{where} AND timestamp BETWEEN {literal(start)} AND {literal(end)}",
    )


def _finding(
    study: Study, where: str, thrown: str | None, gap: float, query: str, runs: pl.DataFrame
) -> Finding:
    message = runs["first_message"][0]
    evidence = study.keep(f"Episodes of {named(message, 60)}", query, runs, where)
    told_runs = (
        sorted(runs["events"].arg_sort(descending=True)[:_MOST_TOLD])
        if runs.height > _MOST_TOLD
        else range(runs.height)
    )
    periods = [f"{{events[{i}]}} times {{start[{i}]:span}}" for i in told_runs]
    words = "Messages like {message:name}{origin} came " + periods[0] + "."
    words += f" They came back {'; and '.join(periods[1:])}." if periods[1:] else ""
    statement = told(
        evidence,
        words,
        message=message,
        origin=_origin(study, runs["first_row"][0], None if thrown and thrown in message else thrown),
    )
    start, end = runs["start"][told_runs[0]], runs["end"][told_runs[0]]
    reach = timedelta(seconds=gap)
    edges = [
        _rare_line(study, start - reach, start, "Just before they began", "DESC"),
        _rare_line(study, end, end + reach, "Just after they first stopped", "ASC"),
    ]
    # The chart shows the episodes near the first, since on a scale of days one of minutes is a line.
    near = runs.filter(pl.col("start").is_between(start, start + 12 * (end - start + reach)))
    margin = (near["end"][-1] - start + reach) / 2
    series = count_series(study, "events", where, (start - margin, near["end"][-1] + margin))
    chart = series.chart(
        f"{evidence.title.removeprefix('Episodes of ')} came in"
        f" {counted(runs.height, 'burst') if runs.height > 1 else 'a burst'}",
        tuple(near.select("start", "end").iter_rows()),
    )
    return Finding("episode", joined(statement, *edges), chart)


def _origin(study: Study, row: int, thrown: str | None) -> str:
    """Name the exception, and the part of the program that wrote the line."""
    names = [name for name in ("logger", "program", "exception_message") if name in study.dataset.schema]
    found = study.query(f"SELECT {', '.join([ROW, *names])} FROM {study.source} WHERE {ROW} = {row}").row(
        0, named=True
    )
    writer, said = found.get("logger") or found.get("program"), found.get("exception_message")
    parts = [
        writer and f"from {writer}",
        thrown and f"with {named(f'{thrown}: {said}' if said else thrown, 120)}",
    ]
    return f" ({', '.join(filter(None, parts))})" if any(parts) else ""


def _rare_line(study: Study, start: datetime, end: datetime, lead: str, order: str) -> Statement | None:
    within = f"timestamp BETWEEN {literal(start)} AND {literal(end)}"
    rare = (
        f"SELECT template_id FROM {study.source} GROUP BY 1 HAVING count(*) <= greatest(5,"
        f" {study.dataset.height // 1000})"
    )
    query = (
        f"SELECT timestamp, {FIRST_LINE}[:300] AS message, line FROM {study.source}\n"
        f"WHERE {within} AND NOT coalesce({IS_ERROR}, false) AND template_id IN ({rare})\n"
        f"ORDER BY timestamp {order}, {ROW} {order} LIMIT 5"
    )
    if (lines := study.query(query)).is_empty():
        return None
    evidence = study.keep(f"Rare lines, {span(start, end)}", query, lines, within)
    return told(
        evidence,
        "{lead}, at {timestamp}, comes the rare line {line}.",
        lead=lead,
        line=named(lines["message"][0], 110),
    )
