"""Count how the share of some rows changes over time, for the detectors that find such a change."""

from rlm_frames.evidence.facts.groups import ShareTrend
from rlm_frames.survey.runner import QueryRunner, first_row
from rlm_frames.survey.sql import lines
from rlm_frames.survey.time_axis import TimeAxis
from rlm_frames.wording.captions import share_members

LINE_POINTS = 30


def share_trend(
    kind: type[ShareTrend], axis: TimeAxis, column: str, value: object, member: str, runner: QueryRunner
) -> ShareTrend:
    """`member` is the condition for the rows whose share is counted."""
    (early, late), share = axis.thirds(), f"avg(coalesce({member}, false)::INT)"
    query = lines(
        f"SELECT {share} FILTER ({early}) AS earliest_third,",
        f"  {share} FILTER ({late}) AS latest_third",
        f"FROM {runner.relation}",
    )
    evidence = runner.cite(
        f"Share of rows {share_members(kind, column, value)}, early and late", query, member
    )
    points = runner.query(share_by_period(axis, share, runner.relation))
    return kind(evidence, column, value, points=points, **first_row(evidence))


def share_by_period(axis: TimeAxis, share: str, relation: str) -> str:
    """Write the query for the `x, y` of a share's line."""
    return lines(
        f"SELECT {axis.start_of(axis.counting_period(LINE_POINTS))} AS x, {share} AS y",
        f"FROM {relation} WHERE {axis.is_usual} GROUP BY 1 ORDER BY 1",
    )
