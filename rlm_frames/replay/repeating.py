"""Repeat the steps of a run on new data. Each piece of evidence keeps its id."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import polars as pl

from rlm_frames.base.errors import QueryError, UsageError, first_line
from rlm_frames.base.formatting import clipped
from rlm_frames.base.progress import progress
from rlm_frames.engine import guard
from rlm_frames.engine.tree import aggregate_names
from rlm_frames.evidence.caveats import is_about_a_join
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.evidence.steps import Step
from rlm_frames.operations.context import Context
from rlm_frames.operations.operation import Operation
from rlm_frames.operations.registry import build, operations
from rlm_frames.replay.grouping import grouping_columns
from rlm_frames.replay.inputs import ChangedColumns, require_tables
from rlm_frames.replay.recording import READ, SUBMIT, SURVEY
from rlm_frames.replay.templates import RENUMBERED, LogTemplates, TemplateGone
from rlm_frames.results.run import Run

EARLIER_SURVEY = "earlier_survey"
"""A survey's queries as a rerun repeated them. The next rerun drops them, so that they do not pile up."""
_OLD_IDS = " (template ids are the old log's, with new templates numbered after them)"
_NOT_ARGUMENTS = ("templates", "table_prefix")
_MISSING = re.compile(r'[Cc]olumn "([^"]+)" not found|column named "([^"]+)"')


class Repeater:
    """After `run`, the context's ledger has the new evidence, and `skipped` says why any old has none."""

    def __init__(self, old: Run, context: Context) -> None:
        self._old, self._context, self._templates = old, context, LogTemplates(context.database)
        require_tables(old, context.database)
        self._changed = ChangedColumns(old, context.database)
        self.steps: list[Step] = []
        self.facts: list[Fact] = []
        self.skipped: dict[str, str] = {}
        self.texts: set[str] = set()
        """The ids of evidence that holds rows to read rather than figures."""
        context.ledger.taken = set(old.evidence)

    def run(self) -> None:
        steps = [
            step for step in self._old.steps or self._inferred_steps() if step.operation not in (READ, SUBMIT)
        ]
        progress().begin("Repeating the steps", len(steps), "steps")
        for step in (step for step in steps if step.operation != EARLIER_SURVEY):
            self._context.rewrite = partial(self._fitted, step)
            if kind := operations().get(step.operation):
                self._repeat_operation(kind, step)
            else:
                self._repeat_queries(step)
            progress().advance(1, "steps")
        self._context.rewrite, self._context.table_prefix = str, ""
        self._mark_old_template_ids()

    def _mark_old_template_ids(self) -> None:
        """The title reaches the reader and any follow-up, who would look those ids up in the new log."""
        ledger = self._context.ledger
        for name, one in ledger.items():
            if RENUMBERED in one.query and "template_id" in one.frame.columns and _OLD_IDS not in one.title:
                ledger[name] = replace(one, title=one.title + _OLD_IDS)

    def grouping_columns(self, evidence: Evidence) -> list[str] | None:
        with self._context.database.store.cursor() as cursor:
            return grouping_columns(
                guard.parse(cursor, evidence.query), evidence.frame.columns, aggregate_names()
            )

    def _inferred_steps(self) -> list[Step]:
        """A result from before steps were saved still has its queries."""
        surveyed = tuple(name for name in self._old.evidence if name.startswith("s"))
        others = tuple(name for name in self._old.evidence if name not in surveyed)
        return [Step(SURVEY, {}, surveyed), Step("queries", {}, others)]

    def _fitted(self, step: Step, query: str) -> str:
        self._changed.require_unused_by(query)
        sources = {name: one.source for name, one in self._context.labels.items() if one.estimates is None}
        return self._templates.fitted(query, step.arguments.get("templates", {}), sources)

    def _repeat_operation(self, kind: type[Operation], step: Step) -> None:
        context, before = self._context, set(self._context.ledger)
        operation = build(kind, {n: v for n, v in step.arguments.items() if n not in _NOT_ARGUMENTS})
        context.table_prefix = step.arguments.get("table_prefix", "")
        context.ledger.next_ids = list(step.evidence)
        with self._explained(step.evidence, step.operation):
            self.facts += context.perform(operation).facts
        context.ledger.next_ids = []
        made = tuple(name for name in context.ledger if name not in before)
        self.texts.update(made if kind.shows_text else ())
        self.steps.append(replace(step, evidence=made))
        self.skipped |= {n: "it found nothing" for n in step.evidence if n not in {*made, *self.skipped}}

    def _repeat_queries(self, step: Step) -> None:
        written, made = dict(step.arguments.get("written", {})), []
        for old in (self._old.evidence[name] for name in step.evidence):
            query, rows_query = written.get(old.id) or (old.query, old.rows_query)
            if reason := self._why_not(old):
                self.skipped[old.id] = reason
                continue
            with self._explained([old.id], old.title, is_needed=self._is_needed(old, step)):
                made.append(self._repeated(old, query, rows_query))
                written |= {old.id: [query, rows_query]} if made[-1].query != query else {}
        name = EARLIER_SURVEY if step.operation == SURVEY else step.operation
        arguments = {**step.arguments, **({"written": written} if written else {})}
        self.steps.append(Step(name, arguments, tuple(evidence.id for evidence in made)))

    def _is_needed(self, evidence: Evidence, step: Step) -> bool:
        """Where a model answered, the survey's other findings are extras, and a rerun can do without them."""
        cited = self._old.answer_evidence
        return step.operation != SURVEY or not cited or evidence.id in cited

    def _why_not(self, old: Evidence) -> str | None:
        tables = {labels.table for labels in self._old.labels} - self._context.labels.keys()
        if any(table in old.query for table in tables):
            return "the labels that it counts cannot be made again"
        if not self._old.steps and re.search(r"(?i)template_(id|[0-9])", old.query):
            return "it names log templates by ids that hold only for the old log"
        if re.fullmatch(r"(d\d+)*a\d+", old.id) and old.method and "filter" not in old.frame.columns:
            return "it rests on what analysts read"
        if old.method and "filter" not in old.typed:
            return "it is not simply the result of a query"
        return None

    def _repeated(self, old: Evidence, query: str, rows_query: str | None) -> Evidence:
        context = self._context
        found = context.select(query, context.most_rows)
        # An analyst's filter is a definition, which holds for any data.
        words = old.frame.select(
            name for name in old.frame.columns if name in old.typed - {*found.frame.columns}
        )
        context.ledger[old.id] = replace(
            old,
            query=context.rewrite(query),
            rows_query=rows_query and context.rewrite(rows_query),
            frame=pl.DataFrame([*words, *found.frame]) if words.height == found.frame.height else found.frame,
            is_cut=found.is_cut,
            caveats=self._caveats(old, context.rewrite(query)),
        )
        return context.ledger[old.id]

    def _caveats(self, old: Evidence, query: str) -> tuple[str, ...]:
        """Whether a supervisor's join repeats rows depends on the data. Other caveats go with the query."""
        if not re.fullmatch(r"(d\d+)*q\d+", old.id):
            return old.caveats
        return (*self._context.join_caveats(query), *itertools.filterfalse(is_about_a_join, old.caveats))

    @contextmanager
    def _explained(self, names: Sequence[str], title: str, is_needed: bool = True) -> Iterator[None]:
        try:
            yield
        except TemplateGone as error:
            self.skipped |= dict.fromkeys(names, str(error))
        except (QueryError, UsageError) as error:
            missing = _MISSING.search(str(error))
            reason = (
                f"the new data has no column {missing[1] or missing[2]!r}" if missing else first_line(error)
            )
            if is_needed:
                what = f"{', '.join(names)} ({clipped(title, 80)})".strip()
                raise UsageError(f"Cannot repeat {what}: {reason.rstrip('.')}.") from None
            self.skipped |= dict.fromkeys(names, reason)
