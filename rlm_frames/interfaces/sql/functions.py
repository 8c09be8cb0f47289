"""The row operators, summaries and analyses as functions in a user's DuckDB connection."""

from __future__ import annotations

import json
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from rlm_frames.analysts.rows import tasks
from rlm_frames.analysts.rows.extraction import extracting
from rlm_frames.analysts.rows.session import Session, texts_of
from rlm_frames.analysts.rows.summaries import summaries
from rlm_frames.claude.calls import Meter
from rlm_frames.core.errors import Error, UsageError
from rlm_frames.core.settings import current_settings
from rlm_frames.core.sql import literal
from rlm_frames.interfaces.operators import warn_of_failures
from rlm_frames.interfaces.sql.table_spool import TableSpool

_MOST_QUERIES = 64
_TASKS: dict[str, Callable[[Any], tasks.Task]] = {
    "classify": tasks.classifying,
    "matches": tasks.matching,
    "score": tasks.scoring,
    "extract": extracting,
}


def register(connection: duckdb.DuckDBPyConnection, *, budget: float | None = None) -> None:
    """Add the `rlm_` functions to a DuckDB connection. Nothing is stored in its database file.

    `budget` is the cap in dollars for each query. Default: that of `configure` when the query runs.

    Examples
    --------
    >>> import duckdb, rlm_frames as rlm
    >>> connection = duckdb.connect()
    >>> rlm.register(connection)
    >>> connection.sql("SELECT rlm_matches('Charged twice', 'is about money') IS NOT NULL").fetchall()
    [(True,)]
    """
    if not isinstance(connection, duckdb.DuckDBPyConnection):
        raise UsageError("register takes a DuckDB connection, such as duckdb.connect().")
    current_settings().overridden(budget=budget)
    # Python functions belong to the whole database, and temporary macros to one connection.
    found = "SELECT function_name FROM duckdb_functions() WHERE function_name IN ('_rlm_rows', '_rlm_job')"
    names = {name for (name,) in connection.sql(found).fetchall()}
    for name, (function, kind) in () if "_rlm_rows" in names else _FUNCTIONS.items():
        connection.create_function(  # type: ignore[call-overload]
            name, function, None, kind, type="arrow", null_handling="special", side_effects=True
        )
    owner = (
        connection.sql("SELECT _rlm_job().owner").fetchall()[0][0]
        if "_rlm_job" in names
        else uuid.uuid4().hex
    )
    macros = resources.files("rlm_frames.interfaces.sql").joinpath("macros.sql").read_text("utf-8")
    macros = macros.replace(":budget", literal(budget and float(budget))).replace(":owner", literal(owner))
    connection.execute(macros).fetchall()


@dataclass
class _Query:
    id: int
    session: Session
    tasks: dict[tuple[str, str], tuple[tasks.Task, dict[str, str | None]]] = field(default_factory=dict)
    spools: dict[tuple[str, str], TableSpool] = field(default_factory=lambda: defaultdict(TableSpool))
    error: Error | None = None
    has_warned: bool = False

    def written(self, operator: str, argument: str, texts: list[str]) -> list[str | None]:
        """Return the answers as text. Most calls of a long query bring no new value."""
        if (operator, argument) not in self.tasks:
            self.tasks[operator, argument] = _TASKS[operator](json.loads(argument)), {}
        task, known = self.tasks[operator, argument]
        if new := [text for text in texts if text not in known]:
            value, reason = self.session.answers(task, texts_of(pl.Series(new)))
            if not self.has_warned and reason.count():
                self.has_warned = True
                warn_of_failures(reason, "They are NULL, as are any later ones in this query.")
            is_struct = value.dtype == pl.Struct
            cells = (
                value.struct.json_encode().set(value.is_null(), None) if is_struct else value.cast(pl.String)
            )
            known.update(zip(new, cells, strict=True))
        return [known[text] for text in texts]


class _Functions:
    """DuckDB calls these from several threads, with up to 2,048 rows at a time. `job` names the query."""

    def __init__(self) -> None:
        self._queries: dict[str, _Query] = {}
        self._meters: dict[str, Meter] = {}
        self._lock = threading.Lock()

    def _within(self, job: Any, work: Callable[[_Query], Any]) -> Any:
        named = job[0].as_py()
        with self._lock:
            query = self._queries.pop(named["owner"], None)
            if query is None or query.id != named["query"]:
                meter = self._meters.setdefault(named["owner"], Meter())
                query = _Query(
                    named["query"],
                    Session(current_settings().overridden(budget=named["budget"]), meter=meter),
                )
            # DuckDB does not say when a query ends, so the longest idle are let go.
            self._queries = dict([*self._queries.items(), (named["owner"], query)][-_MOST_QUERIES:])
        # One call at a time, so that two threads never pay for the same value.
        with query.session.lock:
            try:
                if query.error is None:
                    return work(query)
            except Error as error:
                query.error = error
            raise query.error

    def rows(self, job: Any, operator: Any, text: Any, argument: Any) -> Any:
        def work(query: _Query) -> Any:
            answers = pa.nulls(len(text), pa.string())
            for given in argument.unique().drop_null():
                is_own = pc.equal(argument, given)
                own = pc.if_else(is_own, text, None).combine_chunks().dictionary_encode()
                written = query.written(operator[0].as_py(), given.as_py(), own.dictionary.to_pylist())
                answers = pc.if_else(is_own, pa.array(written, pa.string()).take(own.indices), answers)
            return answers

        return self._within(job, work)

    def summarize(self, job: Any, counts: Any, question: Any) -> Any:
        groups = [
            (dict(group or ()), asked)
            for group, asked in zip(counts.to_pylist(), question.to_pylist(), strict=True)
        ]
        return self._within(job, lambda query: pa.array(summaries(query.session, groups), pa.string()))

    def spool(self, job: Any, name: Any, question: Any, row: Any) -> Any:
        key = name[0].as_py(), question[0].as_py()
        self._within(job, lambda query: query.spools[key].append(row))
        return pa.repeat(True, len(row))

    def analyze(self, job: Any, name: Any, question: Any, height: Any) -> Any:
        def work(query: _Query) -> Any:
            spool = query.spools.pop((name[0].as_py(), question[0].as_py()), None) or TableSpool()
            if len(question) > 1 or spool.height != height[0].as_py():
                raise UsageError("rlm_analyze takes a constant question, and each only once in a query.")
            return pa.array([spool.analysed(question[0].as_py(), query.session)])

        return self._within(job, work)

    def usage(self, job: Any) -> Any:
        return pa.array([self._meters.get(job[0].as_py()["owner"], Meter()).frame.write_json()])


# These must outlive every connection: DuckDB lets go of a function when the one that added it closes,
# and then crashes if another calls it.
_SHARED = _Functions()
_FUNCTIONS = {
    "_rlm_rows": (_SHARED.rows, "VARCHAR"),
    "_rlm_summarize": (_SHARED.summarize, "VARCHAR"),
    "_rlm_spool": (_SHARED.spool, "BOOLEAN"),
    "_rlm_analyze": (_SHARED.analyze, "VARCHAR"),
    "_rlm_usage": (_SHARED.usage, "VARCHAR"),
}
