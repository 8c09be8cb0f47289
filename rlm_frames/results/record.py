"""Put the survey and the models' work together as a Run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from rlm_frames.base.formatting import clipped, counted
from rlm_frames.claude.calls import Call, Meter
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import TABLE
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Finding, Statement
from rlm_frames.results import run_status
from rlm_frames.results.columns_read import ColumnsRead
from rlm_frames.results.items import MOST_LISTED
from rlm_frames.results.reading_doubts import doubts_about
from rlm_frames.results.relevance import with_asides
from rlm_frames.results.run import Frames, Run
from rlm_frames.results.run_status import ModelWork
from rlm_frames.supervisor.briefing import Earlier
from rlm_frames.survey.all_tables import DatasetSurvey
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey

FILTER = "(filter)"


def record(
    question: str,
    study: Study,
    survey: Survey,
    tables: DatasetSurvey,
    work: ModelWork | None,
    calls: Sequence[Call],
    is_offline_by_choice: bool,
    exclusions: Sequence[str],
    before: Run | None,
) -> Run:
    narrative, dataset = work and work.narrative, study.dataset
    drawn = list(work.charts if work else ())
    key_findings, others = with_charts(narrative.findings if narrative else (), tables.findings, drawn)
    labels = work.labels if work else before.labels if before else ()
    anomalies = [*survey.anomalies, *(work.team.anomalies.values() if work else ())]
    filtered, more = run_status.filtering(dataset), len(dataset.other_tables)
    run = Run(
        question=question,
        source=dataset.name + (f" and {counted(more, 'other table')}" if more else ""),
        level=run_status.level(work),
        warnings=tuple(run_status.warnings(work, is_offline_by_choice)),
        remarks=(*filtered, *run_status.remarks(work)),
        checks=narrative.checks if narrative else (),
        summary=narrative.summary if narrative else None,
        confidence=narrative.confidence if narrative else None,
        value=narrative.value if narrative else None,
        overview=tables.overview,
        key_findings=key_findings,
        sections={name: said for name, said in narrative.sections.items() if said} if narrative else {},
        survey_findings=others,
        coverage=tuple(run_status.coverage(work, survey.partitioning, study, tables.coverage, calls)),
        reading=(*exclusions, *(note for note in dataset.notes if note not in filtered)),
        frames=Frames(
            frequencies=_frequencies(survey.frequencies, work, labels, dataset.height),
            by_partition=_by_partition(survey, labels, dataset.database),
            distributions=survey.distributions,
            anomalies=_anomalies(anomalies, study),
            trends=survey.trends,
            associations=survey.associations,
            partitions=run_status.partitions(work, survey.partitioning, dataset.database),
            rejects=dataset.rejects,
            usage=Meter(calls).frame,
        ),
        evidence=dict(study.ledger),
        calls=tuple(sorted(calls, key=lambda call: call.started)),
        labels=labels,
        history=(
            *(before.history if before else ()),
            Earlier(question, tuple(narrative.statements if narrative else ())),
        ),
        charts=tuple(chart for _, chart in drawn),
        anomaly_conditions=tuple(anomaly.where for anomaly in anomalies),
        partition_conditions=tuple(part.where for part in survey.partitioning.parts[:MOST_LISTED]),
    )
    read = ColumnsRead(dataset, run.evidence, labels)
    run = with_asides(run, read)
    return replace(run, doubts=doubts_about(run, read, is_survey=not run.summary))


def with_charts(
    said: Sequence[Statement], surveyed: Sequence[Finding], drawn: list[tuple[str, Chart]]
) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
    """Return the key findings with their charts, and the survey's findings that remain.

    A key finding takes a chart of its evidence out of `drawn`. Failing that, it replaces the survey's finding
    on the same evidence, and takes that one's chart.
    """
    key_findings, others = [], list(surveyed)
    for statement in said:
        own = next((i for i, (name, _) in enumerate(drawn) if name in statement.evidence), None)
        source = next(
            (f for f in others if own is None and f.statement.evidence[0] in statement.evidence), None
        )
        chart = drawn.pop(own)[1] if own is not None else source.chart if source else None
        key_findings.append(Finding("key", statement, chart))
        others = [finding for finding in others if finding is not source]
    return tuple(key_findings), tuple(others)


def _column_of(labels: Labels) -> str:
    """Name a column of labels, adding the condition if only some rows were labelled."""
    name = labels.rows.columns[1] if labels.source == TABLE else f"{labels.source}.{labels.rows.columns[1]}"
    return f"{name} (where {clipped(' '.join(labels.chosen.split()), 300)})" if labels.chosen else name


def _by_partition(survey: Survey, labels: Sequence[Labels], database: Database) -> pl.DataFrame:
    found, parts = [survey.by_partition.drop("number")], survey.partitioning.parts
    for one in labels:
        if one.counts is not None and one.estimates is None and database.is_first(one.source):
            query = one.counts_query([f"{survey.partitioning.key} AS key"], ["key"])
            counts = one.added_to(database).query(query).rename({one.rows.columns[1]: "value"})
            named = {part.key: part.label for part in parts}
            partition = pl.Series("partition", [named[key] for key in counts["key"]], pl.String)
            counts = counts.with_columns(
                partition, column=pl.lit(_column_of(one)), basis=pl.lit("labelled"), low="count", high="count"
            )
            found.append(counts.select(found[0].columns))
    return pl.concat(found, how="vertical_relaxed")


def _frequencies(
    surveyed: pl.DataFrame, work: ModelWork | None, labels: Sequence[Labels], height: int
) -> pl.DataFrame:
    rows = [
        {
            "column": FILTER,
            "value": words,
            "count": count,
            "share": count / height,
            "basis": "exact",
            "low": count,
            "high": count,
            "label": label,
        }
        for words, (label, count) in (work.team.filters.items() if work else ())
    ]
    surveyed = surveyed.with_columns(label=pl.lit(None, pl.String))
    counts = (
        one.counts.with_columns(column=pl.lit(_column_of(one))) for one in labels if one.counts is not None
    )
    return pl.concat([surveyed, *counts, pl.DataFrame(rows, schema=surveyed.schema)], how="diagonal_relaxed")


def _anomalies(anomalies: Sequence[Anomaly], study: Study) -> pl.DataFrame:
    zone = study.extent and study.extent.first.tzinfo
    time = pl.Datetime("us", str(zone) if zone else None)
    schema: dict[str, Any] = dict.fromkeys(("kind", "column", "group"), pl.String) | dict.fromkeys(
        ("at", "start", "end"), time
    )
    schema |= {
        "row": pl.Int64,
        **dict.fromkeys(("observed", "expected", "score"), pl.Float64),
        "explanation": pl.String,
    }
    return pl.DataFrame(
        {name: [getattr(anomaly, name) for anomaly in anomalies] for name in schema}, schema=schema
    )
