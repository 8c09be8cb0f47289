"""The record of a run, from which a result is displayed and saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from rlm_frames.claude.calls import Call
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Evidence, Finding, Statement
from rlm_frames.evidence.steps import Step
from rlm_frames.supervisor.briefing import Earlier

Level = Literal["full", "partial", "supervisor_only", "best_effort", "offline", "rerun"]


@dataclass(frozen=True)
class Frames:
    """The tables of a result."""

    frequencies: pl.DataFrame
    by_partition: pl.DataFrame
    distributions: pl.DataFrame
    anomalies: pl.DataFrame
    trends: pl.DataFrame
    associations: pl.DataFrame
    partitions: pl.DataFrame
    rejects: pl.DataFrame
    usage: pl.DataFrame


@dataclass(frozen=True)
class Run:
    """Everything that a result shows, without the data."""

    question: str
    source: str
    level: Level
    warnings: tuple[str, ...]
    """What stands above the answer: that there is none from a model, or that analysts were lost."""
    summary: Statement | None
    confidence: float | None
    value: Any
    overview: Statement
    key_findings: tuple[Finding, ...]
    sections: Mapping[str, tuple[Statement, ...]]
    survey_findings: tuple[Finding, ...]
    coverage: tuple[str, ...]
    """How many rows SQL covered and models read, and what that cost."""
    reading: tuple[str, ...]
    frames: Frames
    evidence: Mapping[str, Evidence]
    calls: tuple[Call, ...]
    labels: tuple[Labels, ...]
    history: tuple[Earlier, ...]
    """This question and the earlier ones with their answers, which a follow-up is shown."""
    charts: tuple[Chart, ...]
    """The supervisor's charts that stand beside no finding."""
    anomaly_conditions: tuple[str, ...]
    partition_conditions: tuple[str, ...]
    """The SQL that selects the rows of each anomaly, and of each partition."""
    steps: tuple[Step, ...] = ()
    """What was done, in order, beginning with the steps of any run that this one follows on."""
    changes: pl.DataFrame | None = None
    """For a rerun, each old figure beside the new."""
    checks: tuple[str, ...] = ()
    """Sentences about how the answer was checked. They do not lower the level."""
    remarks: tuple[str, ...] = ()
    """What limits the answer, such as a filter, a cap that was reached or a part that was left open."""
    doubts: tuple[str, ...] = ()
    """The losses and guesses in reading that could change the answer."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.key_findings + self.survey_findings

    @property
    def shown_survey_findings(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.survey_findings if not finding.is_aside)

    @property
    def evidence_caveats(self) -> list[str]:
        cited = (self.evidence[name] for statement in self.statements for name in statement.evidence)
        return list(dict.fromkeys(caveat for evidence in cited for caveat in evidence.caveats))

    @property
    def caveats(self) -> list[str]:
        """Everything that is said directly after the answer."""
        return list(dict.fromkeys([*self.evidence_caveats, *self.doubts, *self.remarks, *self.checks]))

    @property
    def answer_evidence(self) -> list[str]:
        """The ids of the evidence that the answer cites, apart from the survey's own findings."""
        said = [self.summary, *(finding.statement for finding in self.key_findings)]
        said += [statement for section in self.sections.values() for statement in section]
        return list(dict.fromkeys(name for statement in said if statement for name in statement.evidence))

    @property
    def statements(self) -> list[Statement]:
        """Every statement that is shown, in the order of the report."""
        sections = (statement for said in self.sections.values() for statement in said)
        key = (finding.statement for finding in self.key_findings)
        surveyed = (finding.statement for finding in self.shown_survey_findings)
        return [*filter(None, [self.summary]), self.overview, *key, *sections, *surveyed]
