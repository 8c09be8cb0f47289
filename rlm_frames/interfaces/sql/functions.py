"""The Python functions that the macros call. Their first argument, `job`, names the query."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rlm_frames.base.errors import Error, UsageError
from rlm_frames.base.settings import current_settings
from rlm_frames.claude.calls import Meter
from rlm_frames.engine.hypothesis_tests import RESULT, run_test
from rlm_frames.interfaces.sql.answers import QueryAnswers
from rlm_frames.interfaces.sql.gathering import Gathering
from rlm_frames.operations.rows.job import RowJob

_MOST_QUERIES = 64


class _Functions:
    """DuckDB calls these from several threads, with up to 2,048 rows at a time."""

    def __init__(self) -> None:
        self._queries: dict[str, tuple[int, QueryAnswers]] = {}
        self._gatherings: dict[str, Gathering] = {}
        self._meters: dict[str, Meter] = defaultdict(Meter)
        self._lock = threading.Lock()

    @contextmanager
    def gathering(self, owner: str, budget: float | None) -> Iterator[Gathering]:
        """Meanwhile, this answers the calls of that connection."""
        self._gatherings[owner] = Gathering(self._row_job(owner, budget))
        try:
            yield self._gatherings[owner]
        finally:
            del self._gatherings[owner]

    def _row_job(self, owner: str, budget: float | None) -> RowJob:
        return RowJob(current_settings().overridden(budget=budget), meter=self._meters[owner])

    def _answers(self, job: dict[str, Any]) -> QueryAnswers:
        owner = job["owner"]
        if gathering := self._gatherings.get(owner):
            return gathering
        with self._lock:
            query = self._queries.pop(owner, None)
            if query is None or query[0] != job["query"]:
                query = job["query"], QueryAnswers(self._row_job(owner, job["budget"]))
            # DuckDB does not say when a query ends, so the longest idle are let go.
            self._queries = dict([*self._queries.items(), (owner, query)][-_MOST_QUERIES:])
        return query[1]

    def _within(self, job: Any, work: Callable[[QueryAnswers, int], Any]) -> Any:
        named = job[0].as_py()
        answers = self._answers(named)
        # One call at a time, so that two threads never pay for the same value.
        with answers.row_job.lock:
            try:
                if answers.error is None:
                    return work(answers, named["site"])
            except Error as error:
                answers.error = error
            # An error inside DuckDB would abort the user's transaction, so `rlm.sql` raises it afterwards.
            if isinstance(answers, Gathering) and answers.spares_transaction:
                return pa.nulls(len(job), pa.string())
            raise answers.error

    def rows(self, job: Any, operator: Any, text: Any, argument: Any) -> Any:
        def work(answers: QueryAnswers, site: int) -> Any:
            def answered(texts: Any, given: str) -> Any:
                own = texts.combine_chunks().dictionary_encode()
                written = answers.rows(site, (operator[0].as_py(), given), own.dictionary.to_pylist())
                return pa.array(written, pa.string()).take(own.indices)

            arguments = argument.unique().to_pylist()
            if len(arguments) == 1 and arguments != [None]:
                return answered(text, arguments[0])
            cells = pa.nulls(len(text), pa.string())
            for given in filter(None, arguments):
                is_own = pc.equal(argument, given)
                cells = pc.if_else(is_own, answered(pc.if_else(is_own, text, None), given), cells)
            return cells

        return self._within(job, work)

    def summarize(self, job: Any, counts: Any, question: Any) -> Any:
        groups = [
            (tuple(group or ()), asked)
            for group, asked in zip(counts.to_pylist(), question.to_pylist(), strict=True)
        ]
        return self._within(job, lambda answers, site: pa.array(answers.summaries(site, groups), pa.string()))

    def spool(self, job: Any, name: Any, question: Any, row: Any) -> Any:
        self._within(job, lambda answers, _: answers.spool((name[0].as_py(), question[0].as_py()), row))
        return pa.repeat(True, len(row))

    def analyze(self, job: Any, name: Any, question: Any, height: Any) -> Any:
        def work(answers: QueryAnswers, _: int) -> Any:
            if len(question) > 1:
                raise UsageError("rlm_analyze takes a constant question.")
            lines = answers.analysis((name[0].as_py(), question[0].as_py()), height[0].as_py())
            return pa.array([lines], pa.string())

        return self._within(job, work)

    def operate(self, job: Any, name: Any, request: Any, height: Any) -> Any:
        def work(answers: QueryAnswers, _: int) -> Any:
            if len(request) > 1:
                raise UsageError("A table function takes constant arguments.")
            return pa.array([answers.operation((name[0].as_py(), request[0].as_py()), height[0].as_py())])

        return self._within(job, work)

    def usage(self, job: Any) -> Any:
        return pa.array([self._meters[job[0].as_py()["owner"]].frame.write_json()])

    def tally(self, job: Any, wave: Any, is_kept: Any) -> Any:
        gathering = self._gatherings[job[0].as_py()["owner"]]
        with gathering.row_job.lock:
            gathering.tally(wave[0].as_py(), len(is_kept), pc.sum(is_kept).as_py() or 0)
        return is_kept


# These must outlive every connection: DuckDB lets go of a function when the one that added it closes,
# and then crashes if another calls it.
_SHARED = _Functions()
gathering_for = _SHARED.gathering
# Each has its return type, and whether every call counts. The others are as volatile as their `job`.
FUNCTIONS = {
    "rows": (_SHARED.rows, "VARCHAR", False),
    "summarize": (_SHARED.summarize, "VARCHAR", False),
    "spool": (_SHARED.spool, "BOOLEAN", True),
    "analyze": (_SHARED.analyze, "VARCHAR", True),
    "operate": (_SHARED.operate, "VARCHAR", True),
    "test": (run_test, RESULT, False),
    "usage": (_SHARED.usage, "VARCHAR", True),
    "tally": (_SHARED.tally, "BOOLEAN", True),
}
