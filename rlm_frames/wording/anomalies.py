"""The explanation beside each row of `Analysis.anomalies`."""

from datetime import UTC, datetime

from rlm_frames.base.formatting import counted, duration, figure, span
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.wording.captions import ANOMALY_VERBS, series_title
from rlm_frames.wording.templates import quoted


def explanation_of(anomaly: Anomaly) -> str:
    kind, observed = anomaly.kind, figure(anomaly.observed, anomaly.unit)
    if kind == "outlier":
        return f"{anomaly.column} is {observed} in row {anomaly.row:,}, far from all other rows."
    assert anomaly.start and anomaly.end
    when = span(anomaly.start, anomaly.end)
    if kind == "gap":
        length = _absolute(anomaly.end) - _absolute(anomaly.start)
        return f"There are no {anomaly.column} for about {duration(length.total_seconds())}, {when}."
    if kind == "episode":
        return f"{counted(int(anomaly.observed or 0), 'event')} like {quoted(anomaly.group)}, {when}."
    if anomaly.series:
        return (
            f"{series_title(anomaly.series)} {ANOMALY_VERBS[kind]}, {when}: {observed}"
            f" at {figure(anomaly.at)}, against a usual {figure(anomaly.expected, anomaly.unit)}."
        )
    return f"{kind.capitalize()}: {quoted(anomaly.group)}"


def _absolute(time: datetime) -> datetime:
    """Python subtracts times of one zone by the clock on the wall, which jumps in spring and autumn."""
    return time.astimezone(UTC) if time.tzinfo else time
