"""Describe how a run went: its level, its warnings, the rows that were covered and the cost."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from rlm_frames.analysts.team import Team
from rlm_frames.analysts.texts import text_coverage, text_source
from rlm_frames.base.formatting import counted, dollars, listed, percent
from rlm_frames.claude.calls import Call, Meter
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import NUMBERED
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.steps import Step
from rlm_frames.reading.dataset import Dataset, filter_notes
from rlm_frames.results.run import Level
from rlm_frames.supervisor.synthesis import Narrative
from rlm_frames.survey.partitions.partitioning import Partitioning
from rlm_frames.survey.study import Study

_MOST_LOST_SHARE, _MOST_FILTER_NOTES = 0.3, 4


@dataclass(frozen=True)
class ModelWork:
    """The output of the supervisor and the analysts, and any limit or failure that stopped them."""

    narrative: Narrative | None
    limit: str | None
    failure: str | None
    team: Team
    labels: tuple[Labels, ...]
    charts: tuple[tuple[str, Chart], ...]
    remarks: tuple[str, ...]
    steps: tuple[Step, ...]


def level(work: ModelWork | None) -> Level:
    if work is None:
        return "offline"
    if (narrative := work.narrative) is None:
        return "best_effort"
    if len(work.team.lost) > _MOST_LOST_SHARE * len(work.team.asked):
        return "supervisor_only"
    is_short = not narrative.summary or narrative.open_parts or narrative.lacks_value
    has_lost = work.team.lost or work.remarks or any(labels.failed for labels in work.labels)
    return "partial" if is_short or has_lost or work.limit else "full"


def filtering(dataset: Dataset) -> list[str]:
    """Say how many rows the filters keep, for the first few tables."""
    notes = filter_notes(dataset)
    if more := len(notes[_MOST_FILTER_NOTES:]):
        return [*notes[:_MOST_FILTER_NOTES], f"The notes list the filters of {counted(more, 'more table')}."]
    return notes


def warnings(work: ModelWork | None, is_offline_by_choice: bool) -> list[str]:
    """Only these stand above the answer."""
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
    elif not work.narrative.summary:
        said.append("The question was not answered, as no evidence supports the model's summary.")
    if lost := work.team.lost:
        reasons = "; ".join(reason.rstrip(".") for reason in list(dict.fromkeys(lost.values()))[:3])
        said.append(
            f"No analyst's report came for {len(lost)} of {counted(len(work.team.asked), 'partition')}:"
            f" {listed(list(lost), 20)} ({reasons}). SQL still covered their rows."
        )
    return said


def remarks(work: ModelWork | None) -> list[str]:
    if work is None:
        return []
    has_limit = work.narrative and work.limit
    said = [f"This is the best answer from the evidence so far: {work.limit}."] if has_limit else []
    said += dict.fromkeys([*work.remarks, *(labels.remark for labels in work.labels if labels.remark)])
    return said + (_shortfalls(work.narrative) if work.narrative else [])


def _shortfalls(narrative: Narrative) -> list[str]:
    said = []
    if narrative.withheld:
        said.append(f"Withheld: {counted(narrative.withheld, 'sentence')} that no evidence supports.")
    if narrative.unanswerable:
        said.append(
            f"Cannot be answered from this data with these tools: {'; '.join(narrative.unanswerable)}."
        )
    if narrative.open_parts:
        said.append(f"Left without evidence: {'; '.join(narrative.open_parts)}.")
    if narrative.lacks_value:
        said.append("No value of the type in output= could be made from the evidence, so the value is None.")
    return said


def coverage(
    work: ModelWork | None,
    partitioning: Partitioning,
    study: Study,
    other_tables: Sequence[str],
    calls: Sequence[Call],
) -> list[str]:
    dataset, rows = study.dataset, sum(part.rows for part in partitioning.parts)
    table = f" of {dataset.members[0].name}" if dataset.other_tables else ""
    said = [
        f"SQL covered all {counted(rows, 'row')}{table}, in {counted(len(partitioning.parts), 'partition')}"
        f" ({partitioning.description}).",
        *other_tables,
        *left_out(dataset),
    ]
    if work is None:
        return [*said, "No model read any row, and nothing left this machine."]
    said.append(
        f"{_reading(study, work.team)} The supervisor saw only the survey and the results of its tools."
    )
    for labels in work.labels:
        said.append(
            f"A model's answers for {listed(labels.rows.columns[1:])} cover"
            f" {counted(len(labels.read), 'row')}."
        )
    if prompts := sum(call.purpose == "llm_query" for call in calls):
        said.append(
            f"The supervisor's code sent {counted(prompts, 'prompt')}, which may hold rows, to a model."
        )
    if left_out_themes := work.team.themes_left_out:
        said.append(f"Not counted, as there was room for no more: {counted(left_out_themes, 'theme')}.")
    if work.team.dropped:
        said.append(
            f"Left out of analysts' reports, after failing validation: {counted(work.team.dropped, 'item')}."
        )
    return said + spending(calls)


def _reading(study: Study, team: Team) -> str:
    said = f"Analysts read {counted(len(team.rows_read), 'row')}"
    if not team.rows_read:
        return f"{said}."
    if not (source := text_source(study)):
        return f"{said}, which is {percent(len(team.rows_read) / study.dataset.height)} of the rows."
    read = text_coverage(study.dataset.database, source, pl.Series(list(team.rows_read)))
    texts, is_table = counted(read.texts, f"distinct {source.noun}"), study.dataset.kind == "table"
    said += (
        f": {percent(read.texts_read / max(read.texts, 1))} of the {texts}"
        + f" in {listed(source.columns)}" * is_table
        + f", which between them are in {percent(read.rows_read / max(read.rows, 1))}"
        + " of the rows that have text."
    )
    cut = f" Read only by their start and end, as they are very long: {counted(read.texts_cut, 'text')}."
    return said + cut * (is_table and bool(read.texts_cut))


def left_out(dataset: Dataset) -> list[str]:
    count = dataset.rejects.height
    said = f"Lines or cells left out while reading: {count:,}. The rejects list each with its reason."
    return [said] if count else []


def spending(calls: Sequence[Call]) -> list[str]:
    said = []
    for model, count, cost in Meter(calls).frame.select("model", "calls", "dollars").iter_rows():
        # A reply that was lost in transit is counted at its highest possible cost.
        bound = "at most " * any(c.model == model and c.dollars and not c.reply for c in calls)
        cost = "price not known" if cost is None else bound + dollars(cost)
        said.append(f"{model}: {counted(count, 'call')}, {cost}.")
    if cached := sum(call.is_cached for call in calls):
        said.append(f"From the cache, at no cost: {counted(cached, 'reply', 'replies')}.")
    return said


def partitions(work: ModelWork | None, partitioning: Partitioning, database: Database) -> pl.DataFrame:
    lost, read = work.team.lost if work else {}, dict[object, int]()
    if work:
        labelled = (one.read for one in work.labels if database.is_first(one.source))
        rows = pl.concat([pl.Series(list(work.team.rows_read), dtype=pl.Int64), *labelled]).unique()
        counts = f"SELECT {partitioning.key}, count(*) FROM {NUMBERED} GROUP BY 1"
        read = dict(database.only(rows).query(counts).iter_rows()) if len(rows) else {}
    parts = partitioning.parts
    return partitioning.frame.with_columns(
        rows_read=pl.Series([read.get(part.key, 0) for part in parts], dtype=pl.Int64),
        status=pl.Series(
            ["failed" if p.label in lost else "analysed" if p.key in read else "surveyed" for p in parts]
        ),
    ).select("label", "rows", "rows_read", "start", "end", "status")
