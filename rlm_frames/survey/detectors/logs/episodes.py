"""Episodes of each kind of error in a log: start, end, relapse, and the rare lines at the edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import polars as pl

from rlm_frames.base.formatting import span
from rlm_frames.engine.sql import NUMBERED, ROW, literal
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.logs import Episodes, RareLine
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.detectors.series.extraction import count_series
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import FIRST_LINE, IS_ERROR, IS_PROBLEM, lines
from rlm_frames.survey.time_axis import TimeAxis
from rlm_frames.wording.templates import quoted

_MOST_KINDS, _MOST_REPORTED, _FEWEST_EVENTS = 8, 4, 5


@dataclass(frozen=True)
class _Problem:
    """One kind of error or warning, which `where` selects. `gap` seconds of quiet end an episode of it."""

    where: str
    exception: str | None
    gap: float


def episodes(profile: Profile, runner: QueryRunner) -> Iterator[Candidate]:
    if not (axis := profile.axis) or not axis.extent.seconds:
        return
    has_exceptions = "exception" in profile.schema
    commonest = lines(
        f"SELECT template_id, {'exception' if has_exceptions else 'NULL'}, bool_or({IS_ERROR}), count(*)",
        f"FROM {runner.relation} WHERE {IS_PROBLEM} AND timestamp IS NOT NULL AND template_id IS NOT NULL",
        f"GROUP BY 1, 2 HAVING count(*) >= {_FEWEST_EVENTS}",
        f"ORDER BY 3 DESC, 4 DESC, 1, 2 LIMIT {_MOST_KINDS}",
    )
    kinds = runner.query(commonest)
    for template_id, exception, is_error, total in kinds.iter_rows():
        where = f"{IS_PROBLEM} AND template_id = {template_id}"
        where += f" AND exception IS NOT DISTINCT FROM {literal(exception)}" if has_exceptions else ""
        problem = _Problem(where, exception, _gap(runner, where, axis.extent.seconds))
        runs = runner.query(_runs_query(problem, runner.relation))
        lasting = int((runs["end"] - runs["start"]).dt.total_seconds().sum()) / axis.extent.seconds
        inside = int(runs["events"].sum()) / total
        # An error that goes on all the time has no episodes.
        if not ((lasting < 0.25 and inside >= max(0.3, 4 * lasting)) or (lasting < 0.7 and inside > 0.97)):
            continue
        weight = 0.55 + 0.25 * is_error + 0.15 * int(runs["events"].sum()) / int(kinds[:, 3].sum())
        confirm = partial(_episodes, profile, axis, problem, runs)
        for anomaly in _anomalies(where, runs):
            yield Candidate(weight, ("errors",), confirm, record=anomaly, effect=(template_id, exception))


def _gap(runner: QueryRunner, where: str, log_seconds: float) -> float:
    query = lines(
        "SELECT median(step) FROM (",
        "  SELECT epoch(timestamp - lag(timestamp) OVER (ORDER BY timestamp)) AS step",
        f"  FROM {runner.relation} WHERE {where} ORDER BY timestamp LIMIT 100000",
        ") WHERE step >= 1",
    )
    usual = runner.query(query).item() or 0
    return float(round(min(max(10 * usual, 300), log_seconds / 20), 3))


def _runs_query(problem: _Problem, relation: str) -> str:
    # Messages are looked up last, since carrying them through the sort takes ten times as long.
    return lines(
        "WITH steps AS (",
        f"  SELECT {ROW}, timestamp,",
        f"    epoch(timestamp - lag(timestamp) OVER (ORDER BY timestamp, {ROW})) AS step",
        f"  FROM {relation} WHERE {problem.where} AND timestamp IS NOT NULL",
        "), numbered AS (",
        f"  SELECT *, sum(coalesce(step > {problem.gap}, true)::INT) OVER so_far AS episode",
        f"  FROM steps WINDOW so_far AS (ORDER BY timestamp, {ROW} ROWS UNBOUNDED PRECEDING)",
        "), runs AS (",
        '  SELECT min(timestamp) AS start, max(timestamp) AS "end",',
        f"    count(*) AS events, min({ROW}) AS first_row",
        f"  FROM numbered GROUP BY episode HAVING events >= {_FEWEST_EVENTS}",
        "  ORDER BY events DESC, start LIMIT 10",
        ")",
        f"SELECT runs.*, {FIRST_LINE}[:300] AS first_message",
        f"FROM runs JOIN {NUMBERED} ON {ROW} = first_row ORDER BY start",
    )


def _anomalies(where: str, runs: pl.DataFrame) -> Iterator[Anomaly]:
    for start, end, events, row, message in runs.iter_rows():
        yield Anomaly(
            kind="episode",
            column="message",
            group=message,
            at=start,
            start=start,
            end=end,
            row=row,
            observed=float(events),
            score=float(events),
            where=f"{where} AND timestamp BETWEEN {literal(start)} AND {literal(end)}",
        )


def _episodes(
    profile: Profile, axis: TimeAxis, problem: _Problem, runs: pl.DataFrame, runner: QueryRunner
) -> Episodes:
    message, query = runs["first_message"][0], _runs_query(problem, runner.relation)
    evidence = runner.record(f"Episodes of {quoted(message, 60)}", query, runs, problem.where)
    largest = sorted(runs["events"].arg_sort(descending=True)[:_MOST_REPORTED])
    start, end, reach = runs["start"][largest[0]], runs["end"][largest[0]], timedelta(seconds=problem.gap)
    names = ", ".join([ROW, *(n for n in ("logger", "program", "exception_message") if n in profile.schema)])
    origin = runner.query(f"SELECT {names} FROM {NUMBERED} WHERE {ROW} = {runs['first_row'][0]}").row(
        0, named=True
    )
    rare_lines = (
        _rare_line(runner, profile.height, start - reach, start, is_before=True),
        _rare_line(runner, profile.height, end, end + reach, is_before=False),
    )
    # Only the episodes near the first are counted by period, since on a scale of days one of minutes is lost.
    near = runs.filter(pl.col("start").is_between(start, start + 12 * (end - start + reach)))
    margin = (near["end"][-1] - start + reach) / 2
    series = count_series(runner, axis, problem.where, (start - margin, near["end"][-1] + margin))
    return Episodes(
        evidence,
        series.label,
        series.points,
        message=message,
        episodes=runs.height,
        events=int(runs["events"].sum()),
        largest=tuple(largest),
        logger=origin.get("logger") or origin.get("program"),
        exception=problem.exception,
        exception_message=origin.get("exception_message"),
        rare_lines=tuple(filter(None, rare_lines)),
        periods=tuple(near.select("start", "end").iter_rows()),
    )


def _rare_line(
    runner: QueryRunner, height: int, start: datetime, end: datetime, is_before: bool
) -> RareLine | None:
    """Find the rare message that is nearest to the episode, among those from `start` to `end`."""
    within, order = f"timestamp BETWEEN {literal(start)} AND {literal(end)}", "DESC" if is_before else "ASC"
    query = lines(
        f"SELECT timestamp, {FIRST_LINE}[:300] AS message, line FROM {runner.relation}",
        f"WHERE {within} AND NOT coalesce({IS_ERROR}, false) AND template_id IN (",
        f"  SELECT template_id FROM {runner.relation} GROUP BY 1 HAVING count(*) <= {max(5, height // 1000)}",
        f") ORDER BY timestamp {order}, {ROW} {order} LIMIT 5",
    )
    if (found := runner.query(query)).is_empty():
        return None
    evidence = runner.record(f"Rare lines, {span(start, end)}", query, found, within)
    return RareLine(evidence, is_before, **first_row(evidence))
