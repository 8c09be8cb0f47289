"""`rlm.sql`."""

import sys
from types import FrameType

import duckdb
import polars as pl

from rlm_frames.base.errors import QueryError, UsageError
from rlm_frames.display.progress import shown_progress
from rlm_frames.engine.guard import descendants
from rlm_frames.engine.tree import parse
from rlm_frames.interfaces.operators import warn_of_failures
from rlm_frames.interfaces.sql.passes import Passes
from rlm_frames.interfaces.sql.registration import gathered_calls, require_arguments
from rlm_frames.interfaces.sql.rewriting.scope import Binder

_WRITING = {
    "DELETE_QUERY_NODE",
    "INSERT_QUERY_NODE",
    "UPDATE_QUERY_NODE",
    "COPY_QUERY_NODE",
    "MERGE_QUERY_NODE",
}
_ONE_SELECT = (
    "rlm.sql takes the text of one SELECT that only reads, and a PIVOT needs its IN list. For other"
    " statements, call rlm.register(con) and then con.execute."
)


def sql(con: duckdb.DuckDBPyConnection, query: str, budget: float | None = None) -> pl.DataFrame:
    """Run a SELECT that uses the `rlm_` functions, and return a polars frame.

    The query first runs without the model, to gather the rows that it needs. They are priced and sent in
    full requests, in parallel, and then it runs again with the answers.

    Parameters
    ----------
    con
        A DuckDB connection or cursor. The functions are registered on it if they are not yet.
    query : str
        One SELECT. It sees what ``con.sql`` would, including frames in your variables.
    budget : float
        The cap in dollars for the whole query. Default: that of `register`, else that of `configure`.

    Raises
    ------
    BudgetError
        Before paying for rows that would pass the cap.
    QueryError
        With DuckDB's message, if the query fails.

    Examples
    --------
    >>> import duckdb, rlm_frames as rlm
    >>> query = '''
    ...     SELECT rlm_classify(description, ['money', 'other']) AS topic, count(*) AS tickets
    ...     FROM 'sample_data/tickets.csv' WHERE channel = 'chat' GROUP BY topic
    ... '''
    >>> rlm.sql(duckdb.connect(), query, budget=0.25).columns
    ['topic', 'tickets']
    """
    require_arguments("sql", con, budget)
    return _result(con, query, budget, _binder(con, sys._getframe(1)))


def _result(con: duckdb.DuckDBPyConnection, query: str, budget: float | None, bind: Binder) -> pl.DataFrame:
    try:
        _require_select(con, query)
        with shown_progress(), gathered_calls(con, budget) as gathering:
            frame = Passes(con, query, bind, gathering).result()
    except duckdb.Error as error:
        raise QueryError(str(error)) from None
    except RecursionError:
        raise QueryError("The query is nested too deeply. Move a part of it into a view.") from None
    warn_of_failures(gathering.reasons, "They are NULL.")
    return frame


def _require_select(con: duckdb.DuckDBPyConnection, query: str) -> None:
    kinds = [statement.type for statement in con.extract_statements(query)] if isinstance(query, str) else []
    # A write inside WITH counts as a SELECT, and would happen once in each run.
    if kinds != [duckdb.StatementType.SELECT] or any(
        str(node.get("type")) in _WRITING for node in descendants(parse(query))
    ):
        raise UsageError(_ONE_SELECT)


def _binder(con: duckdb.DuckDBPyConnection, caller: FrameType) -> Binder:
    """DuckDB looks for frames among the variables of whoever calls it, so it is called among the user's."""
    variables, own = dict(caller.f_globals), dict(caller.f_locals)
    return lambda text: eval(
        "_rlm_bind(_rlm_text)", variables, own | {"_rlm_bind": con.sql, "_rlm_text": text}
    )
