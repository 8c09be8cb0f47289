"""The steps of an analysis, or of one operation, in order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from rlm_frames.analysts.texts import text_source
from rlm_frames.base.errors import UsageError, require_extra
from rlm_frames.base.executors import Cluster, Executor
from rlm_frames.base.progress import progress
from rlm_frames.base.settings import Settings
from rlm_frames.claude.budget import Budget, budget_for
from rlm_frames.claude.calls import Call
from rlm_frames.claude.credentials import find_client
from rlm_frames.display.charts.dispatch import finding_of
from rlm_frames.engine.masking import masked
from rlm_frames.evidence.ledger import Ledger
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.exclusion import without
from rlm_frames.replay.recording import all_steps, submit_step
from rlm_frames.results.outcomes import record_outcome
from rlm_frames.results.record import record
from rlm_frames.results.run import Run
from rlm_frames.results.run_status import ModelWork
from rlm_frames.supervisor.values import Output
from rlm_frames.survey.all_tables import DatasetSurvey, TableSurvey, survey_tables
from rlm_frames.survey.partitions.partitioning import require_partition_spec
from rlm_frames.survey.partitions.specs import PartitionSpec
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey, survey
lazy from rlm_frames.analysts.theme_tests import ThemeFindings, tested_again
lazy from rlm_frames.claude.gateway import Gateway
lazy from rlm_frames.operations.context import Context
lazy from rlm_frames.operations.rows.row_selection import Allowance
lazy from rlm_frames.supervisor.inquiry import inquire
lazy from rlm_frames.supervisor.toolbox import Assignment

if TYPE_CHECKING:
    from rlm_frames.operations.operation import Operation

MOST_QUESTION_CHARS = 20_000
# With less, the supervisor needs all that there is.
_LEAST_BUDGET, _FEWEST_CALLS = 0.12, 8


@dataclass(frozen=True)
class Job:
    """A question and how to go about it. It is checked before any data is read."""

    question: str
    context: str | None
    scheme: PartitionSpec | str
    settings: Settings
    exclude: tuple[str, ...] = ()
    output: Output | None = None
    repl: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.question, str) or not self.question.strip():
            raise UsageError(
                "The question is empty or is not text. Ask one in words, such as 'What stands out?'."
            )
        if not isinstance(self.context, str | None):
            raise UsageError("context takes text that says what the columns mean.")
        if len(self.question) + len(self.context or "") > MOST_QUESTION_CHARS:
            raise UsageError(
                f"The question and context are over {MOST_QUESTION_CHARS:,} characters. Pass long text as"
                " data."
            )
        require_partition_spec(self.scheme)
        object.__setattr__(self, "question", masked(self.question))
        object.__setattr__(self, "context", self.context and masked(self.context))


def run(dataset: Dataset, job: Job, budget: Budget | None = None, before: Run | None = None) -> Run:
    """`budget` is that of a larger job, and `before` the run that this one follows on."""
    if job.repl:
        require_extra("repl=True", "pydantic_monty", "repl")
    client, (visible, exclusions) = find_client(job.settings), without(dataset, job.exclude)
    study = Study(
        visible,
        job.question,
        Ledger.following(before.evidence if before else {}),
        _executor(visible, job.settings),
    )
    surveyed, tables = survey_dataset(study, job.question, job.scheme)
    for finding in tables.findings[:3]:
        progress().found(finding.statement.text)
    if before and before.labels:
        surveyed, tables = _with_themes(surveyed, tables, tested_again(study, before.labels))
    work, calls = _ask_models(client, budget, study, surveyed, tables, job, before) if client else (None, [])
    if work:
        surveyed, tables = _with_themes(surveyed, tables, work.team.themes)
    recorded = record(
        job.question, study, surveyed, tables, work, calls, job.settings.offline, exclusions, before
    )
    earlier, performed = before.steps if before else (), work.steps if work else ()
    return replace(recorded, steps=all_steps(visible, bool(exclusions), study.ledger, earlier, performed))


def perform(dataset: Dataset, job: Job, operation: Operation) -> Run:
    """Run one operation for a person, who gets its whole result."""
    visible, exclusions = without(dataset, job.exclude)
    context = Context(visible, given=list(map(str, operation.model_dump().values())), most_rows=None)
    findings = list(map(finding_of, context.perform(operation).facts))
    recorded = record_outcome(job.question, visible, context.ledger, findings, exclusions)
    return replace(recorded, steps=all_steps(visible, bool(exclusions), context.ledger, (), context.steps))


def survey_dataset(
    study: Study, question: str, scheme: PartitionSpec | str = "auto"
) -> tuple[Survey, DatasetSurvey]:
    """Return the survey of the first table, which has the frames, and what is said of all tables."""
    if not study.dataset.height:
        raise UsageError(f"There is nothing to analyze. {study.dataset.members[0].filter_note}")
    first = survey(study, scheme)
    return first, survey_tables(
        study, question, _told(study, first), lambda own: _told(own, survey(own, "auto"))
    )


def _told(study: Study, surveyed: Survey) -> TableSurvey:
    return TableSurvey(study.dataset.members[0], surveyed.overview, tuple(map(finding_of, surveyed.facts)))


def _executor(dataset: Dataset, settings: Settings) -> Executor:
    """Only rows that workers can reach are digested by them, and a follow-up may outlive its cluster."""
    cluster = (
        Cluster(settings.cluster)
        if settings.cluster is not None and dataset.database.store.is_shared
        else None
    )
    return cluster if cluster and cluster.is_running else Executor()


def _with_themes(
    surveyed: Survey, tables: DatasetSurvey, themes: Sequence[ThemeFindings]
) -> tuple[Survey, DatasetSurvey]:
    """Put what the tests of themes found before the survey's own findings."""
    facts = tuple(fact for one in themes for fact in one.facts)
    trends = pl.DataFrame([vars(trend) for one in themes for trend in one.trends], surveyed.trends.schema)
    surveyed = replace(
        surveyed,
        facts=(*facts, *surveyed.facts),
        anomalies=(*surveyed.anomalies, *(anomaly for one in themes for anomaly in one.anomalies)),
        trends=pl.concat([surveyed.trends, trends]),
    )
    return surveyed, replace(tables, findings=(*map(finding_of, facts), *tables.findings))


def starts_with_analysts(study: Study, job: Job, before: Run | None = None) -> bool:
    """By default they go where the question is open and the data has text that SQL cannot judge.

    A follow-up has what they found before, and its supervisor can send them again.
    """
    if job.settings.analysts != "auto":
        return job.settings.analysts
    if before and any(step.operation == "ask_analysts" for step in before.steps):
        return False
    if job.scheme != "auto" and not before:
        return True
    is_affordable = (
        job.settings.budget >= _LEAST_BUDGET and (job.settings.max_calls or math.inf) >= _FEWEST_CALLS
    )
    return is_affordable and study.is_open and text_source(study) is not None


def _ask_models(
    client: Any,
    budget: Budget | None,
    study: Study,
    surveyed: Survey,
    tables: DatasetSurvey,
    job: Job,
    before: Run | None,
) -> tuple[ModelWork, list[Call]]:
    settings = job.settings
    gateway = Gateway(client, settings, budget or budget_for(settings, settings.supervisor, settings.analyst))
    ending, toolbox = inquire(
        Assignment(
            job.question,
            job.context,
            job.output,
            job.repl,
            has_analysts=settings.analysts is not False,
            starts_with_analysts=starts_with_analysts(study, job, before),
        ),
        study,
        surveyed,
        gateway,
        Allowance.under(settings, gateway.budget.calls),
        before.labels if before else (),
        before.history if before else (),
        others=tables.others,
    )
    work = ModelWork(
        narrative=ending.narrative,
        limit=ending.limit,
        failure=ending.failure,
        team=toolbox.team,
        labels=tuple(toolbox.context.labels.values()),
        charts=tuple(toolbox.charts),
        remarks=(*toolbox.team.troubles, *toolbox.remarks),
        steps=(*toolbox.context.steps, *submit_step(ending.narrative)),
    )
    return work, gateway.calls
