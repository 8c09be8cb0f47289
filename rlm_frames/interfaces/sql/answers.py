"""The answers that one SQL query asks for, paid for as DuckDB passes the rows in."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from rlm_frames.base.errors import Error, UsageError
from rlm_frames.interfaces.operators import warn_of_failures
from rlm_frames.interfaces.sql.table_spool import TableSpool
from rlm_frames.operations.context import Context
from rlm_frames.operations.registry import build, operations
from rlm_frames.operations.rows import tasks
from rlm_frames.operations.rows.extraction import extracting
from rlm_frames.operations.rows.job import RowJob, texts_of
from rlm_frames.operations.rows.summaries import summaries

Question = tuple[str, str]
"""An operator, and its argument as JSON."""
Group = tuple[tuple[tuple[str, int], ...], str]
"""Distinct texts with their counts, and what to say of them."""
TableQuestion = tuple[str, str]
"""The name of a table, and what is asked of it."""

_TASKS: dict[str, Callable[[Any], tasks.Task]] = {
    "classify": tasks.classifying,
    "matches": tasks.matching,
    "score": tasks.scoring,
    "extract": extracting,
}


@dataclass
class KnownAnswers:
    """A task, and the answer to each text so far, written as DuckDB is given it."""

    task: tasks.Task
    cells: dict[str, str | None] = field(default_factory=dict)


class QueryAnswers:
    """`site` tells apart the calls that are written in one query."""

    def __init__(self, row_job: RowJob) -> None:
        self.row_job = row_job
        self.error: Error | None = None
        self._known: dict[Question, KnownAnswers] = {}
        self._summaries: dict[Group, str | None] = {}
        self._spools: dict[TableQuestion, TableSpool] = defaultdict(TableSpool)
        self._has_warned = False

    def rows(self, site: int, question: Question, texts: list[str]) -> list[str | None]:
        known = self._known_for(question)
        # Most calls of a long query bring no new value.
        self._label(known, [text for text in texts if text not in known.cells])
        return [known.cells[text] for text in texts]

    def summaries(self, site: int, groups: Sequence[Group]) -> list[str | None]:
        self._summarize([group for group in dict.fromkeys(groups) if group not in self._summaries])
        return [self._summaries[group] for group in groups]

    def spool(self, asked: TableQuestion, rows: Any) -> None:
        self._spools[asked].append(rows)

    def analysis(self, asked: TableQuestion, height: int) -> str | None:
        return self._whole_spool(asked, height).analysed(asked[1], self.row_job)

    def operation(self, asked: TableQuestion, height: int) -> str:
        """The question is the operation's name and arguments as JSON. So is the result, as a list of rows."""
        request, dataset = json.loads(asked[1]), self._whole_spool(asked, height).dataset()
        operation = build(operations()[request.pop("operation")], request)
        return operation.run(Context(dataset, most_rows=None)).evidence[-1].frame.write_json()

    def _known_for(self, question: Question) -> KnownAnswers:
        if question not in self._known:
            operator, argument = question
            self._known[question] = KnownAnswers(_TASKS[operator](json.loads(argument)))
        return self._known[question]

    def _label(self, known: KnownAnswers, texts: list[str]) -> None:
        if not texts:
            return
        value, reason = self.row_job.answers(known.task, texts_of(pl.Series(texts)))
        self._report(reason)
        is_struct = value.dtype == pl.Struct
        cells = value.struct.json_encode().set(value.is_null(), None) if is_struct else value.cast(pl.String)
        known.cells.update(zip(texts, cells, strict=True))

    def _report(self, reasons: pl.Series) -> None:
        if not self._has_warned and reasons.count():
            self._has_warned = True
            warn_of_failures(reasons, "They are NULL, as are any later ones in this query.")

    def _summarize(self, groups: Sequence[Group]) -> None:
        said = summaries(self.row_job, [(dict(counts), question) for counts, question in groups])
        self._summaries.update(zip(groups, said, strict=True))

    def _whole_spool(self, asked: TableQuestion, height: int) -> TableSpool:
        spool = self._spools.pop(asked, None) or TableSpool()
        if spool.height != height:
            raise UsageError("A table function takes constant arguments, and each only once in a query.")
        return spool
