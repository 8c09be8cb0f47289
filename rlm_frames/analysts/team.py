"""Send analysts over partitions in parallel, and keep the account of what they read and found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rlm_frames.analysts.briefs import Brief, briefs
from rlm_frames.base.progress import progress
from rlm_frames.engine.sql import ROW
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.ledger import Evidence

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway
    from rlm_frames.survey.study import Study
    from rlm_frames.survey.survey import Survey


@dataclass
class Team:
    """The analysts of one run. Partitions are known by their labels."""

    rows_read: set[int] = field(default_factory=set)
    asked: set[str] = field(default_factory=set)
    lost: dict[str, str] = field(default_factory=dict)
    """Why the last analyst sent to a partition brought no report."""
    dropped: int = 0
    anomalies: dict[str, Anomaly] = field(default_factory=dict)
    filters: dict[str, tuple[str, int]] = field(default_factory=dict)
    """For each filter in words, the analyst's label and the count over all rows."""

    def ask(
        self,
        study: Study,
        survey: Survey,
        gateway: Gateway,
        numbers: Sequence[int],
        question: str,
        context: str | None,
    ) -> list[Evidence]:
        # pandera is slow to import, and a question that SQL answers never needs it.
        from rlm_frames.analysts.analyst import Outcome, report_on
        from rlm_frames.analysts.merging import Merger

        def read(brief: Brief) -> Outcome:
            outcome = report_on(brief, study, gateway, question)
            if outcome.report and (said := outcome.report.anomalies[:1] or outcome.report.frequencies[:1]):
                progress().found(f"{brief.digest.partition.label}: {said[0].text}")
            progress().advance(1, "partitions")
            return outcome

        written = briefs(study, survey, numbers, question, context)
        progress().begin("Analysts are reading", len(numbers), "partitions", is_slow=True)
        outcomes = gateway.in_parallel(read, written)
        for outcome in outcomes:
            self.asked.add(label := outcome.brief.digest.partition.label)
            self.lost.pop(label, None)
            if outcome.report:
                self.rows_read.update(outcome.brief.shown[ROW])
                self.dropped += outcome.dropped
            else:
                self.lost[label] = outcome.failure or "no reply"
        merger = Merger(study.dataset, study.profile, study.runner, survey.partitioning.key)
        evidence = merger.add([outcome for outcome in outcomes if outcome.report])
        self.anomalies, self.filters = merger.anomalies | self.anomalies, self.filters | merger.frequencies
        return evidence

    def absorb(self, other: Team, name: str) -> None:
        """Take in the account of a slice's analysts. Their filters were counted in the slice alone."""
        self.rows_read |= other.rows_read
        self.asked |= {f"{label} ({name})" for label in other.asked}
        self.lost |= {f"{label} ({name})": reason for label, reason in other.lost.items()}
        self.dropped += other.dropped
        self.anomalies = other.anomalies | self.anomalies
