"""The record of one operation that a person asked for. It has no survey, and no model took part."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from rlm_frames.base.formatting import counted
from rlm_frames.claude.calls import Meter
from rlm_frames.evidence.ledger import Evidence, Finding, Statement
from rlm_frames.reading.dataset import Dataset
from rlm_frames.results import run_status
from rlm_frames.results.columns_read import ColumnsRead
from rlm_frames.results.reading_doubts import doubts_about
from rlm_frames.results.run import Frames, Run
from rlm_frames.supervisor.briefing import Earlier

_TEXT, _WHOLE, _NUMBER, _TIME = pl.String(), pl.Int64(), pl.Float64(), pl.Datetime("us")
_COUNTS = {"column": _TEXT, "value": _TEXT, "count": _WHOLE, "share": _NUMBER, "basis": _TEXT}
_COUNTS |= {"low": _WHOLE, "high": _WHOLE}
_SURVEY_COLUMNS: dict[str, dict[str, Any]] = {
    "frequencies": _COUNTS | {"label": _TEXT},
    "by_partition": {"partition": _TEXT, **_COUNTS},
    "distributions": {"column": _TEXT, "count": _WHOLE, "nulls": _WHOLE}
    | dict.fromkeys(("min", "p25", "median", "p75", "p95", "max", "mean", "std"), _NUMBER)
    | {"not_finite": _WHOLE},
    "anomalies": dict.fromkeys(("kind", "column", "group"), _TEXT)
    | {"at": _TIME, "start": _TIME, "end": _TIME, "row": _WHOLE}
    | {"observed": _NUMBER, "expected": _NUMBER, "score": _NUMBER, "explanation": _TEXT},
    "trends": {"column": _TEXT, "group": _TEXT, "kind": _TEXT, "change": _NUMBER, "q": _NUMBER},
    "associations": {"left": _TEXT, "right": _TEXT, "strength": _NUMBER, "q": _NUMBER},
    "partitions": {"label": _TEXT, "rows": _WHOLE, "rows_read": _WHOLE}
    | {"start": _TIME, "end": _TIME, "status": _TEXT},
}


def record_outcome(
    title: str,
    dataset: Dataset,
    ledger: Mapping[str, Evidence],
    findings: Sequence[Finding],
    exclusions: Sequence[str],
) -> Run:
    """Make the Run of one operation. Its value is the frame of the last piece of evidence."""
    main, filtered = list(ledger.values())[-1], run_status.filtering(dataset)
    run = Run(
        question=title,
        source=dataset.name,
        level="offline",
        warnings=(),
        remarks=tuple(filtered),
        summary=None,
        confidence=None,
        value=main.frame,
        overview=Statement((f"The result has {counted(main.frame.height, 'row')}.",), (main.id,)),
        key_findings=tuple(findings),
        sections={},
        survey_findings=(),
        coverage=(
            f"SQL covered all {counted(dataset.height, 'row')}.",
            *run_status.left_out(dataset),
            "No model read any row, and nothing left this machine.",
        ),
        reading=(*exclusions, *(note for note in dataset.notes if note not in filtered)),
        frames=Frames(**_empty_survey(), rejects=dataset.rejects, usage=Meter().frame),
        evidence=dict(ledger),
        calls=(),
        labels=(),
        history=(Earlier(title, tuple(finding.statement for finding in findings)),),
        charts=(),
        anomaly_conditions=(),
        partition_conditions=(),
    )
    return replace(run, doubts=doubts_about(run, ColumnsRead(dataset, ledger)))


def _empty_survey() -> dict[str, pl.DataFrame]:
    return {name: pl.DataFrame(schema=columns) for name, columns in _SURVEY_COLUMNS.items()}
