"""What an operation runs in: the tables, the ledger of evidence and, for some, a model."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from rlm_frames.base.errors import QueryError, UsageError
from rlm_frames.base.formatting import clipped, listed
from rlm_frames.base.settings import current_settings
from rlm_frames.engine.lineage.conditions import Condition
from rlm_frames.engine.lineage.repeats import probes
from rlm_frames.engine.sql import TABLE, numbered, quote
from rlm_frames.evidence.caveats import (
    UNCHECKED_JOIN,
    basis_of_formulas,
    formula_caveats,
    pooling_caveats,
    repeated_rows,
)
from rlm_frames.evidence.claims.known_figures import KnownFigures
from rlm_frames.evidence.ledger import BASES, Basis, Evidence, Ledger
from rlm_frames.evidence.steps import Step
from rlm_frames.operations.query_cache import cached_selection
from rlm_frames.reading.rejects import database_with_rejects

if TYPE_CHECKING:
    from collections.abc import Callable

    from rlm_frames.claude.cache import Cache
    from rlm_frames.engine.database import Database, Selection
    from rlm_frames.evidence.labels import Labels
    from rlm_frames.operations.operation import Operation, Outcome
    from rlm_frames.operations.rows.job import RowJob
    from rlm_frames.operations.rows.row_selection import Allowance
    from rlm_frames.reading.dataset import Dataset
    from rlm_frames.survey.roles import Roles

MOST_RESULT_ROWS = 10_000


@dataclass(eq=False)
class Context:
    """The state of one line of work on a dataset. Each result is kept as evidence, and each step noted."""

    dataset: Dataset
    ledger: Ledger = field(default_factory=Ledger)
    given: Sequence[str] = ()
    """The text whose figures need no evidence, such as the question."""
    timeout: float = field(default_factory=lambda: current_settings().query_timeout)
    cache: Cache | None = None
    basis: Basis = "exact"
    """The firmest that a result can be."""
    most_rows: int | None = MOST_RESULT_ROWS
    """A longer result is cut, and says so. A person who asks for one gets all of it."""
    model: tuple[RowJob, Allowance] | None = None
    """What reads rows, and what it may spend."""
    rewrite: Callable[[str], str] = str
    """Fits a query that was written for other data to this."""
    table_prefix: str = ""
    """Goes before the name of each table of labels that is made."""
    known_roles: dict[str, Roles] = field(default_factory=dict)
    """The roles of each table's columns, where a survey has found them already."""
    labels: dict[str, Labels] = field(default_factory=dict, init=False)
    steps: list[Step] = field(default_factory=list, init=False)

    @cached_property
    def database(self) -> Database:
        """The dataset's tables, its rejects, and the tables of labels that have been added."""
        return database_with_rejects(self.dataset)

    def perform(self, operation: Operation) -> Outcome:
        outcome = operation.run(self)
        replay, made = outcome.replay or operation, tuple(evidence.id for evidence in outcome.evidence)
        self.steps.append(Step(replay.called(), replay.model_dump(mode="json"), made))
        return outcome

    def add(self, labels: Labels) -> None:
        self.labels[labels.table] = labels
        self.database = labels.added_to(self.database)

    def table(self, name: str) -> Dataset:
        if name not in self.database.tables:
            raise UsageError(f"table is one of {listed(list(self.database.tables), 30)}.")
        return self.dataset if self.database.is_first(name) else self.dataset.tables[name]

    def roles(self, table: str) -> Roles:
        """Tell what each column is for, such as the time or a measure."""
        table = TABLE if self.database.is_first(table) else table
        if table not in self.known_roles:
            # The survey is slow to import, and plain queries do not need it.
            from rlm_frames.survey.study import Study

            self.known_roles[table] = Study(self.table(table), "", Ledger()).roles
        return self.known_roles[table]

    def column_types(self, table: str) -> dict[str, str]:
        self.table(table)
        return self.database.column_types(table)

    def rows_of(self, table: str, where: str) -> str:
        """Write the FROM and WHERE for the numbered rows that a caller chose."""
        self.table(table)
        # On a line of its own, in case it ends in a comment.
        return f"FROM {quote(numbered(table))}" + (f" WHERE (\n{where}\n)" if where.strip() else "")

    def select(self, query: str, limit: int | None = None) -> Selection:
        """Run a query under the guard, without keeping it as evidence."""
        return self.database.select(self.rewrite(query), timeout=self.timeout, limit=limit)

    def frame(self, query: str) -> pl.DataFrame:
        return self.select(query).frame

    def cite(self, title: str, query: str, rows_query: str | None = None) -> Evidence:
        """Run a query that a person or a model wrote, and keep it with what a reader must know of it."""
        earlier, evidence = list(self.ledger.values()), self.cite_own("", query, rows_query)
        frame, lineage = evidence.frame, evidence.lineage
        self.ledger[evidence.id] = replace(
            evidence,
            title=self.checked_title(title, lineage.conditions, "A query by a model"),
            basis=max(evidence.basis, basis_of_formulas(lineage), key=BASES.index),
            typed=lineage.typed_columns(frame),
            terms=tuple(dict.fromkeys(condition.text for condition in lineage.conditions)),
            caveats=(
                *self.join_caveats(evidence.query),
                *self._pooling_caveats(evidence),
                *formula_caveats(lineage, frame, self.given, earlier),
            ),
        )
        return self.ledger[evidence.id]

    def cite_own(
        self, title: str, query: str, rows_query: str | None = None, *, is_modest: bool = False
    ) -> Evidence:
        """Cite a query that this package wrote. Its constants are only workings, and support no claim."""
        found = self._cached(query := self.rewrite(query), is_modest=is_modest)
        return self.ledger.add(
            "q",
            title,
            query,
            found.frame,
            basis=self.basis_of(found),
            rows_query=self.rewrite(rows_query) if rows_query else found.rows_query,
            is_cut=found.is_cut,
            provenance=tuple(self.labels[name].provenance for name in sorted(found.tables & {*self.labels})),
        )

    def _cached(self, query: str, *, is_modest: bool = False) -> Selection:
        def run() -> Selection:
            return self.database.select(
                query, timeout=self.timeout, limit=self.most_rows, is_modest=is_modest
            )

        return cached_selection(self.cache, self.database, query, run)

    def _pooling_caveats(self, evidence: Evidence) -> Iterable[str]:
        read = (one for one in self.labels.values() if one.provenance in evidence.provenance)
        is_by_group = any(one.is_estimated_by_group for one in read)
        return dict.fromkeys(pooling_caveats(evidence.query)) if is_by_group else ()

    def join_caveats(self, query: str) -> Iterator[str]:
        """Ask the data whether the query's joins make an aggregate read a row more than once."""
        for probe in probes(query, self._columns_of):
            try:
                repeats = self._cached(probe.query).frame.row(0)
            except QueryError:
                yield UNCHECKED_JOIN
                continue
            for aggregate, tables in itertools.compress(
                zip(probe.aggregates, probe.tables, strict=True), repeats
            ):
                yield repeated_rows(aggregate, tables)

    def _columns_of(self, table: str) -> list[str]:
        return self.database.select(f"FROM {quote(table)} LIMIT 0", timeout=self.timeout).frame.columns

    def basis_of(self, found: Selection) -> Basis:
        bases = [self.basis, *(self.labels[name].basis for name in found.tables if name in self.labels)]
        if found.picks_rows:
            bases.append("labelled")
        return max(bases, key=BASES.index)

    def checked_title(
        self, words: str, conditions: Iterable[Condition], otherwise: str, values: Iterable[str] = ()
    ) -> str:
        """A title reaches the reader too, so it is held to the same rule as the narrative."""
        (known := KnownFigures(values, given=self.given)).add_conditions(conditions)
        is_plain = words.strip() and (words in self.given or not known.unsupported(words))
        return clipped(words.strip(), 120) if is_plain else otherwise
