"""Say how a run went: its level, what it lost, and what was read at what cost."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from rlm_frames.core.figures import counted, dollars, listed
from rlm_frames.results.run import Level
from rlm_frames.supervisor.synthesis import Narrative
from rlm_frames.survey.candidates import Anomaly
from rlm_frames.survey.partitions import Partitioning

_MOST_LOST_SHARE = 0.3


@dataclass(frozen=True)
class ModelWork:
    """What the models did. Partitions are known by their numbers, from 1."""

    narrative: Narrative | None
    limit: str | None
    failure: str | None
    rows_read: Mapping[int, int]
    lost: Mapping[int, str]
    dropped: int
    anomalies: tuple[Anomaly, ...]
    filters: Mapping[str, tuple[str, int]] = field(default_factory=dict)


def level(work: ModelWork | None) -> Level:
    if work is None:
        return "offline"
    if work.narrative is None:
        return "best_effort"
    if len(work.lost) > _MOST_LOST_SHARE * len({*work.rows_read, *work.lost}):
        return "supervisor_only"
    return "partial" if work.lost or work.limit or not work.narrative.summary else "full"


def warnings(work: ModelWork | None, partitioning: Partitioning, is_offline_by_choice: bool) -> list[str]:
    if work is None:
        reason = (
            "as offline was asked for"
            if is_offline_by_choice
            else "as there are no credentials (set ANTHROPIC_API_KEY)"
        )
        return [f"No model read the question, {reason}. This is a survey of the data, not an answer."]
    said = []
    if work.narrative is None:
        said.append(
            f"The question was not answered: {str(work.failure).rstrip('.')}. This is the survey, with what"
            " was gathered until then."
        )
    elif work.limit:
        said.append(f"This is the best answer from the evidence so far: {work.limit}.")
    if work.lost:
        labels = listed([partitioning.parts[number - 1].label for number in work.lost], 20)
        reasons = "; ".join(reason.rstrip(".") for reason in list(dict.fromkeys(work.lost.values()))[:3])
        asked = counted(len({*work.rows_read, *work.lost}), "partition")
        said.append(
            f"No analyst's report came for {len(work.lost)} of {asked}: {labels} ({reasons}). SQL still"
            " covered their rows."
        )
    if work.narrative and work.narrative.withheld:
        said.append(
            f"Withheld: {counted(work.narrative.withheld, 'sentence')} with a figure that no evidence"
            " supports."
        )
    return said


def coverage(
    work: ModelWork | None, partitioning: Partitioning, rejects: int, usage: pl.DataFrame
) -> list[str]:
    rows, read = sum(part.rows for part in partitioning.parts), sum(work.rows_read.values()) if work else 0
    said = [
        f"SQL covered all {counted(rows, 'row')}, in {counted(len(partitioning.parts), 'partition')}"
        f" ({partitioning.description})."
    ]
    if rejects:
        said.append(
            f"Lines or cells left out while reading: {rejects:,}. The rejects list each with its reason."
        )
    if work is None:
        return [*said, "No model read any row, and nothing left this machine."]
    said.append(
        f"Analysts read {counted(read, 'row')}. The supervisor saw only the survey and the results of"
        " queries."
    )
    if work.dropped:
        said.append(
            f"Left out of analysts' reports, after failing validation: {counted(work.dropped, 'item')}."
        )
    for model, calls, cost in usage.select("model", "calls", "dollars").iter_rows():
        said.append(
            f"{model}: {counted(calls, 'call')}, {'price not known' if cost is None else dollars(cost)}."
        )
    return said


def partitions(work: ModelWork | None, partitioning: Partitioning) -> pl.DataFrame:
    read, lost = (work.rows_read, work.lost) if work else ({}, {})
    numbers = range(1, len(partitioning.parts) + 1)
    return partitioning.frame.with_columns(
        rows_read=pl.Series([read.get(number, 0) for number in numbers], dtype=pl.Int64),
        status=pl.Series(
            ["failed" if n in lost else "analysed" if n in read else "surveyed" for n in numbers]
        ),
    ).select("label", "rows", "rows_read", "start", "end", "status")
