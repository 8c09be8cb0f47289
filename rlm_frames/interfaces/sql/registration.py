"""Add the `rlm_` functions to a user's DuckDB connection."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import resources
from typing import Any

import duckdb

from rlm_frames.base.errors import UsageError
from rlm_frames.base.settings import current_settings
from rlm_frames.engine.sql import literal
from rlm_frames.interfaces.sql.functions import FUNCTIONS, gathering_for
from rlm_frames.interfaces.sql.gathering import Gathering
from rlm_frames.interfaces.sql.generated_macros import macros_for_operations, macros_for_tests

_JOB = """
CREATE OR REPLACE TEMP MACRO _rlm_job(x, argument) AS
    struct_insert(_rlm_registration(), query := {query}, site := {site})
"""
# The query's id makes each call volatile, so that DuckDB never pays for one while it only plans.
_STREAMING_JOB = _JOB.format(query="current_query_id()", site="0")
# Without it the optimiser may move and merge calls. `alias` gives an expression's own text.
_GATHERING_JOB = _JOB.format(query="0", site="hash(alias(x), alias(argument))")


def register(connection: duckdb.DuckDBPyConnection, *, budget: float | None = None) -> None:
    """Add the `rlm_` functions to a DuckDB connection. Nothing is stored in its database file.

    The statistical tests, such as `t_test(x, g)`, come too.
    The others pay for rows as DuckDB passes them in. For a SELECT, `sql` is quicker and often cheaper.
    `budget` is the cap in dollars for each query. Default: that of `configure` when the query runs.

    Examples
    --------
    >>> import duckdb, rlm_frames as rlm
    >>> connection = duckdb.connect()
    >>> rlm.register(connection)
    >>> connection.sql("SELECT rlm_matches('Charged twice', 'is about money') IS NOT NULL").fetchall()
    [(True,)]
    """
    require_arguments("register", connection, budget)
    _add_functions(connection, budget)


def require_arguments(caller: str, connection: object, budget: float | None) -> None:
    if not isinstance(connection, duckdb.DuckDBPyConnection):
        raise UsageError(f"{caller} takes a DuckDB connection, such as duckdb.connect().")
    current_settings().overridden(budget=budget)


@contextmanager
def gathered_calls(connection: duckdb.DuckDBPyConnection, budget: float | None) -> Iterator[Gathering]:
    """Meanwhile, the connection's calls go to a `Gathering`. It is registered if it was not."""
    registration = _registration(connection) or _add_functions(connection, None)
    with gathering_for(registration["owner"], budget or registration["budget"]) as gathering:
        try:
            connection.execute(_GATHERING_JOB).fetchall()
            yield gathering
        finally:
            # In a transaction that was aborted, the user's rollback restores the macro.
            with suppress(duckdb.TransactionException):
                connection.execute(_STREAMING_JOB).fetchall()


def _registration(connection: duckdb.DuckDBPyConnection) -> Any:
    """Return the connection's `owner` and `budget`, or None if it is not registered."""
    with suppress(duckdb.CatalogException):
        return connection.sql("SELECT _rlm_registration()").fetchall()[0][0]
    return None


def _add_functions(connection: duckdb.DuckDBPyConnection, budget: float | None) -> Any:
    """Return the new registration."""
    found = connection.sql("SELECT DISTINCT lower(function_name) FROM duckdb_functions()").fetchall()
    names = [name for (name,) in found if name.startswith("_rlm_")]
    # Python functions belong to the whole database, and temporary macros to one connection.
    prefix = next((name.removesuffix("_rows") for name in names if name.endswith("_rows")), None)
    if prefix is None:
        # A rollback drops a function, but DuckDB never lets its name be used again.
        prefix = f"_rlm_{uuid.uuid4().hex[:8]}"
        for name, (function, kind, is_volatile) in FUNCTIONS.items():
            connection.create_function(  # type: ignore[call-overload]
                f"{prefix}_{name}",
                function,
                None,
                kind,
                type="arrow",
                null_handling="special",
                side_effects=is_volatile,
            )
    owner = _registration(connection)["owner"] if "_rlm_registration" in names else uuid.uuid4().hex
    macros = resources.files(__package__).joinpath("macros.sql").read_text("utf-8")
    for blank, value in {
        ":budget": literal(budget and float(budget)),
        ":owner": literal(owner),
        ":python": prefix,
        ":job": _STREAMING_JOB,
    }.items():
        macros = macros.replace(blank, value)
    made = [*macros_for_tests(prefix, {name for (name,) in found}), *macros_for_operations(prefix)]
    connection.execute(";\n".join([macros, *made])).fetchall()
    return _registration(connection)
