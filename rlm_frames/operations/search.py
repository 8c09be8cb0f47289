"""The `search` operation."""

from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from rlm_frames.base.formatting import clipped
from rlm_frames.engine.sql import TABLE
from rlm_frames.engine.text_search import searching, spellings
from rlm_frames.operations.context import Context
from rlm_frames.operations.operation import AnyCase, Operation, Outcome

_MOST_FOUND, _MOST_SPELLINGS, _LONGEST_CONDITION = 15, 30, 10_000
_SHOWN_BESIDE = {"log": ["timestamp", "template_id"], "text": ["source", "line", "section"]}


class Search(Operation):
    """Find text in every field, stack traces included. Gives two results: the count, and the best rows."""

    query: str
    mode: Annotated[Literal["words", "literal", "regex", "spellings"], AnyCase] = Field(
        default="words",
        description=(
            "words: rows with any of them, ranked by BM25. literal: the exact text, in any case. regex: RE2."
            " spellings: the values in any column that are written like this one, with their counts."
        ),
    )
    table: str = TABLE

    def run(self, context: Context) -> Outcome:
        types, sought = context.column_types(self.table), f"“{clipped(self.query, 80)}”"
        cite = partial(context.cite_own, is_modest=True)
        if self.mode == "spellings":
            query = spellings(self.table, types, self.query, _MOST_SPELLINGS)
            return Outcome([cite(f"Values written like {sought}", query)])
        kind, time = context.table(self.table).kind, context.roles(self.table).time
        search = searching(self.table, types, kind, self.query, self.mode)
        rows = context.rows_of(self.table, search.where)
        found = [cite(f"Rows that hold {sought}", search.counts(time.sql if time else None), rows)]
        if found[0].frame["rows_found"][0]:
            best = search.best(
                "template_id" if kind == "log" else None, _SHOWN_BESIDE.get(kind, []), _MOST_FOUND
            )
            found.append(cite(f"The best matches for {sought}", best, rows))
        return Outcome(
            found, remark=f"As a condition: {search.where}" * (len(search.where) < _LONGEST_CONDITION)
        )
