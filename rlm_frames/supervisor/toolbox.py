"""What each of the supervisor's tools does, and what it answers."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from rlm_frames.analysts.team import Errand, Team
from rlm_frames.base.errors import UsageError
from rlm_frames.claude.prompting import as_text
from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import TABLE
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.claims.sentences import ColumnFacts, SentenceWriter
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.evidence.steps import Step
from rlm_frames.operations.context import Context
from rlm_frames.operations.operation import Arguments, Operation
from rlm_frames.operations.registry import operations
from rlm_frames.supervisor import tools
from rlm_frames.supervisor.briefing import analysts_round, partition_list, shown_together, shown_whole
from rlm_frames.supervisor.charting import charted
from rlm_frames.supervisor.review import Reviewer
from rlm_frames.supervisor.synthesis import Narrative, synthesise
from rlm_frames.supervisor.values import Output
from rlm_frames.survey.partitions.partitioning import by_condition, partition
from rlm_frames.survey.partitions.specs import parse_partition_spec
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey, repartitioned

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway
    from rlm_frames.supervisor.repl import Repl

MOST_FAN_OUTS, MOST_CHARTS, MOST_DEPTH = 3, 8, 2


@dataclass(frozen=True)
class Assignment:
    """What one supervisor is asked. `depth` is 0 for the user's own question."""

    question: str
    context: str | None = None
    output: Output | None = None
    repl: bool = False
    depth: int = 0
    has_analysts: bool = True
    starts_with_analysts: bool = False

    def tools(self, database: Database | None = None) -> list[str]:
        """Return the names of its tools.

        Without `database`, operations that suit only some data are offered too.
        """
        unused = {"python": not self.repl, "delegate": self.depth == MOST_DEPTH, "chart": self.depth > 0}
        unused["ask_analysts"] = not self.has_analysts
        unused |= {name: not kind.suits(database) for name, kind in operations().items() if database}
        return [name for name in tools.all_tools() if not unused.get(name)]


class Toolbox(ExitStack):
    """The state of one supervisor's work. Leaving it ends the sandbox, if there is one."""

    def __init__(
        self,
        assignment: Assignment,
        context: Context,
        study: Study,
        survey: Survey,
        gateway: Gateway,
        delegate: Callable[[Toolbox, tools.Delegate], str],
    ) -> None:
        super().__init__()
        self.assignment, self.context, self.gateway = assignment, context, gateway
        self.study, self.survey, self.team = study, survey, Team()
        self.names = assignment.tools(context.database)
        self.charts: list[tuple[str, Chart]] = []
        """Each with the id of its evidence."""
        self.remarks: list[str] = []
        """What went wrong in a step or in delegated work."""
        self._delegate, self._fan_outs = delegate, 0
        self._reviewer = Reviewer(gateway, context.ledger, [assignment.question, assignment.context or ""])

    def run(self, use: Arguments) -> str | tools.Submit:
        """Return what to tell the model, or the answer that it gave."""
        match use:
            case Operation():
                outcome = self.context.perform(use)
                if use.shows_text and self.context.dataset.kind == "text":
                    return "\n".join(map(shown_whole, outcome.evidence))
                return _told(outcome.evidence, outcome.remark)
            case tools.AskAnalysts():
                return self.ask_analysts(use)
            case tools.Draw():
                return self._draw(use)
            case tools.Delegate():
                return self._delegate(self, use)
            case tools.Python():
                return self._repl.run(use.code)
        assert isinstance(use, tools.Submit)
        return use

    def narrative(self, use: tools.Submit) -> Narrative:
        """Check an answer by code and then by a second model. A slice's answer reaches no reader."""
        writer, reviewer = (
            SentenceWriter(self.context.ledger, self.context.given, self._columns),
            self._reviewer,
        )
        draft = synthesise(use, writer, self.assignment.output, reviewer.problems)
        if self.assignment.depth:
            return draft
        reviewer.read(draft.sentences)
        if any(map(reviewer.problems.get, draft.sentences)):
            draft = synthesise(use, writer, self.assignment.output, reviewer.problems)
        return replace(draft, checks=reviewer.checks(draft.sentences))

    @cached_property
    def _columns(self) -> ColumnFacts:
        ranges = self.survey.distributions.select("column", "min", "max").drop_nulls()
        sizes = {name.lower(): max(-low, high) for name, low, high in ranges.iter_rows()}
        return ColumnFacts(self.survey.frequencies.select("column", "value").rows(), sizes)

    @property
    def can_fan_out(self) -> bool:
        return self.assignment.has_analysts and self._fan_outs < MOST_FAN_OUTS

    @cached_property
    def _repl(self) -> Repl:
        from rlm_frames.supervisor.repl import Repl

        return self.enter_context(Repl(self.context, self.gateway))

    def _draw(self, use: tools.Draw) -> str:
        if not (evidence := self.context.ledger.get(use.evidence)):
            raise UsageError(f"There is no evidence {use.evidence}.")
        if len(self.charts) == MOST_CHARTS:
            raise UsageError(f"{MOST_CHARTS} charts have been drawn, which is the limit.")
        values = (
            str(value)
            for name in (use.x, use.group)
            if name in evidence.frame.columns
            for value in evidence.frame[name].head(100)
        )
        title = self.context.checked_title(use.title, evidence.lineage.conditions, evidence.title, values)
        self.charts.append((evidence.id, charted(use, evidence, title)))
        return "Drawn."

    def _partitioned(self, use: tools.AskAnalysts) -> Survey:
        study, scheme = self.study, parse_partition_spec(use.partition.strip() or "auto")
        if use.where.strip():
            if scheme != "auto" or use.partitions:
                raise UsageError("With where, leave partition as auto and partitions empty.")
            where = study.dataset.database.plain_condition(TABLE, use.where)
            return repartitioned(
                study, self.survey, by_condition(study, where, "the rows that meet the condition")
            )
        return (
            self.survey if scheme == "auto" else repartitioned(study, self.survey, partition(study, scheme))
        )

    def ask_analysts(self, use: tools.AskAnalysts) -> str:
        if not self.can_fan_out:
            raise UsageError(f"Analysts have been sent {MOST_FAN_OUTS} times, which is the limit.")
        survey = self._partitioned(use)
        parts, numbers = survey.partitioning.parts, sorted(set(use.partitions)) or survey.partitioning.wanted
        if not numbers or numbers[0] < 1 or numbers[-1] > len(parts):
            raise UsageError(
                f"Choose partition numbers from 1 to {len(parts)}:"
                f" {' '.join(partition_list(survey.partitioning))}"
            )
        self._fan_outs += 1
        steps, meanings = self.context.steps, self.assignment.context
        errand = Errand(self.study, survey, numbers, use.question, meanings, use.where.strip())
        found = self.team.ask(errand, self.context, self.gateway)
        counted = {name for step in steps for name in step.evidence}
        own = tuple(one.id for one in found.evidence if one.id not in counted)
        steps.append(Step("ask_analysts", use.model_dump(), own))
        lost = {n: reason for n in numbers if (reason := self.team.lost.get(parts[n - 1].label))}
        return analysts_round(found, lost)


def _told(evidence: Iterable[Evidence], remark: str) -> str:
    return "\n".join(filter(None, [*shown_together(list(evidence)), as_text(remark)]))
