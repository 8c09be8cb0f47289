"""Send analysts over partitions in parallel, and keep the account of what they read and found."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from rlm_frames.analysts.briefs import Brief, briefs
from rlm_frames.analysts.sizing import SHARE_OF_BUDGET, Means
from rlm_frames.analysts.texts import text_source
from rlm_frames.base.errors import BudgetError, ModelError, QueryError, UsageError
from rlm_frames.base.progress import progress
from rlm_frames.engine.sql import ROW
from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.survey.partitions.digests import numbering
from rlm_frames.wording.sentences import sentence_of
lazy from rlm_frames.analysts.analyst import report_on
lazy from rlm_frames.analysts.counting import free_name, labelled, theme_label
lazy from rlm_frames.analysts.merging import Merger
lazy from rlm_frames.analysts.theme_queries import ThemeQueries
lazy from rlm_frames.analysts.theme_tests import tested_themes
lazy from rlm_frames.analysts.themes import MOST_THEMES, Theme, by_name, merged

if TYPE_CHECKING:
    from rlm_frames.analysts.analyst import Outcome
    from rlm_frames.analysts.theme_tests import ThemeFindings
    from rlm_frames.claude.gateway import Gateway
    from rlm_frames.operations.context import Context
    from rlm_frames.survey.study import Study
    from rlm_frames.survey.survey import Survey

_ONLY_SOME_ROWS = (
    "These themes are counted only in the rows that the analysts were sent to, and are not tested."
)
_TOO_DEAR = "their share of the caps does not pay for it; budget= and max_calls= raise it"


@dataclass(frozen=True)
class Errand:
    """What a round of analysts is to read, and what for. `numbers` are those of the survey's partitions."""

    study: Study
    survey: Survey
    numbers: Sequence[int]
    question: str
    meanings: str | None
    where: str = ""
    """The condition that chose the rows, if one did."""


@dataclass
class Round:
    """What one round of analysts brought, for the supervisor."""

    evidence: list[Evidence] = field(default_factory=list)
    facts: Sequence[Fact] = ()
    remarks: list[str] = field(default_factory=list)


@dataclass
class Team:
    """The analysts of one run. Partitions are known by their labels."""

    rows_read: set[int] = field(default_factory=set)
    asked: set[str] = field(default_factory=set)
    lost: dict[str, str] = field(default_factory=dict)
    """Why an analyst of the last round over a partition brought no report."""
    dropped: int = 0
    anomalies: dict[str, Anomaly] = field(default_factory=dict)
    filters: dict[str, tuple[str, int]] = field(default_factory=dict)
    """For each filter in words, the analyst's label and the count over all rows."""
    themes: list[ThemeFindings] = field(default_factory=list)
    themes_left_out: int = 0
    troubles: list[str] = field(default_factory=list)

    def ask(self, errand: Errand, context: Context, gateway: Gateway) -> Round:
        study, before, result = errand.study, set(context.ledger), Round()
        outcomes = [outcome for outcome in self._read(errand, context, gateway) if outcome.report]
        has_themes = self._count_themes(errand, outcomes, context, gateway, result)
        merger = Merger(study, errand.survey.partitioning.key)
        merger.add(outcomes, with_named_rows=not has_themes)
        self.anomalies, self.filters = merger.anomalies | self.anomalies, self.filters | merger.frequencies
        result.evidence = [evidence for name, evidence in context.ledger.items() if name not in before]
        return result

    def _read(self, errand: Errand, context: Context, gateway: Gateway) -> list[Outcome]:
        def read(brief: Brief) -> Outcome:
            outcome = report_on(brief, errand.study, gateway, errand.question)
            if outcome.report and (said := outcome.report.anomalies[:1] or outcome.report.frequencies[:1]):
                progress().found(f"{brief.digest.partition.label}: {said[0].text}")
            progress().advance(1, noun)
            return outcome

        assert context.model
        allowance = context.model[1]
        means = Means.within(gateway.settings, allowance)
        written = briefs(errand.study, errand.survey, errand.numbers, errand.question, errand.meanings, means)
        allowance.spend(means.cost_of(brief.text for brief in written), len(written))
        sent = len({brief.digest.number for brief in written})
        noun = "partitions" if sent == len(written) else "parts of partitions"
        progress().begin("Analysts are reading", len(written), noun, is_slow=True)
        outcomes = gateway.in_parallel(read, written)
        labels = [outcome.brief.digest.partition.label for outcome in outcomes]
        if sent < len(errand.numbers):
            self.troubles.append(
                f"Analysts were sent to {sent:,} of {len(errand.numbers):,} partitions, which is what"
                " their share of the caps pays for; budget= and max_calls= raise it."
            )
        self.asked.update(labels)
        self.lost = {label: reason for label, reason in self.lost.items() if label not in labels}
        for label, outcome in zip(labels, outcomes, strict=True):
            if outcome.report:
                self.rows_read.update(outcome.brief.shown[ROW])
                self.dropped += outcome.dropped
            else:
                self.lost[label] = outcome.failure or "no reply"
        return outcomes

    def _count_themes(
        self, errand: Errand, outcomes: Sequence[Outcome], context: Context, gateway: Gateway, result: Round
    ) -> bool:
        """Merge the themes, label the rows with them and test them. Return whether that was done."""
        study, partitioning, source = errand.study, errand.survey.partitioning, text_source(errand.study)
        items = (item for outcome in outcomes if outcome.report for item in outcome.report.frequencies)
        themes = by_name(Theme(item.text, item.meaning, frozenset(item.rows)) for item in items if item.rows)
        if not themes or not source or study.dataset.kind == "text":
            return False
        progress().begin("Merging the analysts' themes")
        kept = merged(themes, gateway, errand.question) if outcomes[1:] else themes[:MOST_THEMES]
        self.themes_left_out += sum(not any(theme.rows <= one.rows for one in kept) for theme in themes)
        is_all = len(errand.numbers) == len(partitioning.parts)
        where = "" if is_all else errand.where or numbering(partitioning, errand.numbers)[1]
        step, before = theme_label(kept, source, free_name(context), where), set(context.ledger)
        try:
            labels, remark = labelled(context, step, SHARE_OF_BUDGET * gateway.settings.budget)
        except (BudgetError, ModelError, QueryError, UsageError) as error:
            reason = _TOO_DEAR if isinstance(error, UsageError) else str(error).rstrip(".")
            self.troubles.append(f"The analysts' themes were not counted: {reason}.")
            result.remarks.append(self.troubles[-1])
            return False
        result.remarks.append(remark)
        if where:
            # Among some of the rows, a theme would seem to start and stop where those rows do.
            for name in context.ledger.keys() - before:
                context.ledger[name] = replace(context.ledger[name], caveats=(_ONLY_SOME_ROWS,))
            return True
        self.themes.append(found := tested_themes(study, ThemeQueries(study, labels, source)))
        for fact in found.facts[:3]:
            progress().found(sentence_of(fact).text)
        result.facts = found.facts
        return True

    def absorb(self, other: Team, name: str) -> None:
        """Take in the account of a slice's analysts. Their filters were counted in the slice alone."""
        self.rows_read |= other.rows_read
        self.asked |= {f"{label} ({name})" for label in other.asked}
        self.lost |= {f"{label} ({name})": reason for label, reason in other.lost.items()}
        self.dropped += other.dropped
        self.themes_left_out += other.themes_left_out
        self.anomalies = other.anomalies | self.anomalies
        self.troubles += other.troubles
