"""Put the survey and the models' work together as a Run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from rlm_frames.claude.calls import Call, Meter
from rlm_frames.core.evidence import Finding, Statement
from rlm_frames.results import account
from rlm_frames.results.account import ModelWork
from rlm_frames.results.run import Frames, Run
from rlm_frames.survey.candidates import Anomaly
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey

FILTER = "(filter)"


def record(
    question: str,
    study: Study,
    survey: Survey,
    work: ModelWork | None,
    calls: Sequence[Call],
    is_offline_by_choice: bool,
) -> Run:
    narrative, dataset, usage = work and work.narrative, study.dataset, Meter(calls).frame
    key_findings, others = _with_charts(narrative.findings if narrative else (), survey.findings)
    return Run(
        question=question,
        source=dataset.name,
        level=account.level(work),
        warnings=tuple(account.warnings(work, survey.partitioning, is_offline_by_choice)),
        summary=narrative.summary if narrative else None,
        confidence=narrative.confidence if narrative else None,
        value=narrative.value if narrative else None,
        overview=survey.overview,
        key_findings=key_findings,
        sections={name: said for name, said in narrative.sections.items() if said} if narrative else {},
        survey_findings=others,
        coverage=tuple(account.coverage(work, survey.partitioning, dataset.rejects.height, usage)),
        reading=tuple(dataset.notes),
        frames=Frames(
            frequencies=_frequencies(survey.frequencies, work, dataset.height),
            by_partition=survey.by_partition.drop("number"),
            distributions=survey.distributions,
            anomalies=_anomalies([*survey.anomalies, *(work.anomalies if work else ())], study),
            trends=survey.trends,
            associations=survey.associations,
            partitions=account.partitions(work, survey.partitioning),
            rejects=dataset.rejects,
            usage=usage,
        ),
        evidence=dict(study.ledger),
        calls=tuple(sorted(calls, key=lambda call: call.started)),
    )


def _with_charts(
    said: Sequence[Statement], surveyed: Sequence[Finding]
) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
    """A key finding that rests on one of the survey's takes its chart and its place."""
    key_findings, others = [], list(surveyed)
    for statement in said:
        source = next((f for f in others if f.statement.evidence[0] in statement.evidence), None)
        key_findings.append(Finding("key", statement, source.chart if source else None))
        others = [finding for finding in others if finding is not source]
    return tuple(key_findings), tuple(others)


def _frequencies(surveyed: pl.DataFrame, work: ModelWork | None, height: int) -> pl.DataFrame:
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
        for words, (label, count) in (work.filters.items() if work else ())
    ]
    surveyed = surveyed.with_columns(label=pl.lit(None, pl.String))
    return pl.concat([surveyed, pl.DataFrame(rows, schema=surveyed.schema)])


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
