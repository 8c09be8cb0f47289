"""The tools that need no model: `sql`, `peek` and `search`. Each result is kept as evidence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import clipped, listed
from rlm_frames.claude.cache import Cache
from rlm_frames.engine.database import Selection
from rlm_frames.engine.sql import ROW, TABLE, numbered, quote
from rlm_frames.engine.text_search import excerpt, searching, spellings
from rlm_frames.evidence.claims import KnownFigures
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import BASES, SHOWN_ROWS, Basis, Evidence
from rlm_frames.operations.query_cache import cached_selection
from rlm_frames.supervisor.tools import Peek, Search, Sql
from rlm_frames.survey.study import Study

MOST_RESULT_ROWS = 10_000
_MOST_FOUND, _MOST_SPELLINGS, _MOST_LINES, _LINES_TO_A_ROW, _PEEK_CHARS = 15, 30, 300, 10, 2_500


class Queries:
    """`given` is the text whose figures need no evidence. `basis` is the firmest that a result can be."""

    def __init__(
        self, study: Study, given: Sequence[str], timeout: float, cache: Cache | None, basis: Basis = "exact"
    ) -> None:
        self.study, self.given, self.basis, self.timeout = study, list(given), basis, timeout
        self.database, self._cache = study.dataset.database, cache
        self.labels: dict[str, Labels] = {}

    def add(self, labels: Labels) -> None:
        self.labels[labels.table] = labels
        self.database = labels.added_to(self.database)

    def select(self, query: str, limit: int | None = None, *, is_modest: bool = False) -> Selection:
        return self.database.select(query, timeout=self.timeout, limit=limit, is_modest=is_modest)

    def basis_of(self, found: Selection) -> Basis:
        bases = [self.basis, *(self.labels[name].basis for name in found.tables if name in self.labels)]
        if found.picks_rows:
            bases.append("labelled")
        return max(bases, key=BASES.index)

    def titled(self, words: str, terms: Iterable[str], otherwise: str) -> str:
        """A title reaches the reader too, so it is held to the same rule as the narrative."""
        is_plain = words.strip() and not KnownFigures([*self.given, *terms]).unsupported(words)
        return clipped(words.strip(), 120) if is_plain else otherwise

    def cite(
        self, title: str, query: str, rows_query: str | None = None, *, is_modest: bool = False
    ) -> Evidence:
        found = cached_selection(
            self._cache,
            self.database,
            query,
            lambda: self.select(query, MOST_RESULT_ROWS, is_modest=is_modest),
        )
        return self.study.ledger.add(
            "q",
            self.titled(title, found.terms, "A query by a model"),
            query,
            found.frame,
            basis=self.basis_of(found),
            rows_query=rows_query or found.rows_query,
            is_cut=found.is_cut,
            typed=found.typed,
            terms=found.terms,
            provenance=tuple(self.labels[name].provenance for name in sorted(found.tables & {*self.labels})),
        )

    def cite_own(
        self, title: str, query: str, rows_query: str | None = None, *, is_modest: bool = False
    ) -> Evidence:
        """The constants of a query written here are its workings, which prove and disprove nothing."""
        evidence = replace(
            self.cite("", query, rows_query, is_modest=is_modest), title=title, typed=frozenset(), terms=()
        )
        self.study.ledger[evidence.id] = evidence
        return evidence

    def _require_table(self, table: str) -> None:
        if table not in self.database.tables:
            raise UsageError(f"table is one of {listed(list(self.database.tables), 30)}.")

    def column_types(self, table: str) -> dict[str, str]:
        self._require_table(table)
        return self.database.column_types(table)

    def rows_of(self, table: str, where: str) -> str:
        """Write the FROM and WHERE for the numbered rows that a model chose."""
        self._require_table(table)
        # On a line of its own, in case it ends in a comment.
        return f"FROM {quote(numbered(table))}" + (f" WHERE (\n{where}\n)" if where.strip() else "")

    def sql(self, use: Sql) -> Evidence:
        return self.cite(use.title, use.query)

    def peek(self, use: Peek) -> Evidence:
        chosen = f"({use.where}\n) AND " * bool(use.where.strip()) + f"{ROW} >= {use.first_row}"
        is_text = use.table == TABLE and self.study.dataset.kind == "text"
        count = min(max(use.rows, 1), _MOST_LINES if is_text else SHOWN_ROWS)
        query = rows = f"{self.rows_of(use.table, chosen)} ORDER BY {ROW} LIMIT {count}"
        if use.from_char > 0:
            texts = [
                name for name, kind in self.database.column_types(use.table).items() if kind == "VARCHAR"
            ]
            cells = "".join(
                f", {excerpt(quote(t), str(use.from_char), _PEEK_CHARS)} AS {quote(t)}" for t in texts
            )
            query = f"SELECT {ROW}{cells} {rows}"
        elif is_text:
            query = (
                f"SELECT min({ROW}) AS {ROW}, source, min(line) AS line, string_agg(line || '| ' || text,"
                f" chr(10) ORDER BY {ROW}) AS text FROM ({rows}) GROUP BY source, line // {_LINES_TO_A_ROW}"
                " ORDER BY 1"
            )
        return self.cite_own("A look at some rows", query, rows)

    def search(self, use: Search) -> tuple[list[Evidence], str | None]:
        """Return the evidence, and the condition for the rows found."""
        types, sought = self.column_types(use.table), f"“{clipped(use.query, 80)}”"
        cite = partial(self.cite_own, is_modest=True)
        if use.mode == "spellings":
            query = spellings(use.table, types, use.query, _MOST_SPELLINGS)
            return [cite(f"Values written like {sought}", query)], None
        is_first = self.database.is_first(use.table)
        kind, time = (self.study.dataset.kind, self.study.roles.time) if is_first else ("table", None)
        search = searching(use.table, types, kind, use.query, use.mode)
        rows = self.rows_of(use.table, search.where)
        found = [cite(f"Rows that hold {sought}", search.counts(time.sql if time else None), rows)]
        if found[0].frame["rows_found"][0]:
            beside = {"log": ["timestamp", "template_id"], "text": ["source", "line", "section"]}.get(
                kind, []
            )
            best = search.best("template_id" if kind == "log" else None, beside, _MOST_FOUND)
            found.append(cite(f"The best matches for {sought}", best, rows))
        return found, search.where

    def frame(self, query: str) -> pl.DataFrame:
        return self.select(query).frame
