"""Make a query read the same rows each time that it runs on a user's connection."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import duckdb

from rlm_frames.engine.guard import descendants
from rlm_frames.engine.sql import literal
from rlm_frames.engine.tree import parse
from rlm_frames.interfaces.sql.rewriting.expressions import holds_model_call

_DEFINITIONS = """
SELECT view_name, sql FROM duckdb_views() WHERE NOT internal
UNION ALL
SELECT function_name, macro_definition FROM duckdb_functions()
WHERE NOT internal AND macro_definition IS NOT NULL AND NOT regexp_matches(function_name, '^_?rlm_')
"""
_RANDOM = r'\b(?:using\s+sample|tablesample)\b|\b(?:random|uuid\w*|gen_random_uuid)"?\s*\('
# Threads race to decide which rows these keep, or in what order.
_ORDER_DEPENDENT = (
    r"\b(?:limit|fetch|offset|over|distinct\s+on)\b|\b(?:first|last|any_value|arbitrary|list|array_agg"
    r'|string_agg|listagg|group_concat|mode|arg_?m(?:in|ax)|m(?:in|ax)_by)"?\s*\('
)
_SIDE_EFFECTS = r'\b(?:nextval|setval|setseed)"?\s*\('


class Repeater:
    """It judges a query by its words and those of its views and macros. A wrong guess only costs time."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, query: str) -> None:
        self._connection = connection
        words = _with_definitions(query, connection.sql(_DEFINITIONS).fetchall())
        self.has_side_effects = bool(re.search(_SIDE_EFFECTS, words))
        self.can_repeat = "rlm_" in words and not (self.has_side_effects or _asks_in_recursion(query))
        self.is_random = self.can_repeat and bool(re.search(_RANDOM, words))
        self.uses_one_thread = self.is_random or (
            self.can_repeat and bool(re.search(_ORDER_DEPENDENT, words))
        )
        # Outside a transaction, each statement has one of its own.
        self.is_users_transaction = self._value("txid_current()") == self._value("txid_current()")
        self.seed: float = 0.0

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Hold the tables and `now()` still, and draw the seed."""
        with ExitStack() as undo:
            if self.is_random:
                # Both come from the connection's own sequence, so that the user's `setseed` still decides.
                self.seed, later_seed = self._value("[random(), random()]")
                undo.callback(self._undo, f"SELECT setseed({literal(later_seed)})")
            if not self.is_users_transaction:
                undo.callback(self._undo, "COMMIT")
                self._run("BEGIN")
            yield

    def recover(self) -> bool:
        """Get ready for another run after an error, which cannot be done in the user's transaction."""
        if not self.is_users_transaction:
            self._run("ROLLBACK; BEGIN")
        return not self.is_users_transaction

    @contextmanager
    def same_rows(self) -> Iterator[None]:
        """Set up one run."""
        with ExitStack() as undo:
            if self.is_random:
                self._run(f"SELECT setseed({literal(self.seed)})")
            if self.uses_one_thread and (threads := self._value("current_setting('threads')")) > 1:
                # A locked configuration refuses this, and the query then runs as it is.
                with suppress(duckdb.Error):
                    self._set_threads(1)
                    undo.callback(self._set_threads, threads)
            yield

    def _set_threads(self, count: int) -> None:
        # The setting is the database's, and a cursor can change it even when our transaction has failed.
        with self._connection.cursor() as cursor:
            cursor.execute(f"SET threads = {count}").fetchall()

    def _value(self, expression: str) -> Any:
        return self._connection.sql(f"SELECT {expression}").fetchall()[0][0]

    def _run(self, statement: str) -> None:
        self._connection.execute(statement).fetchall()

    def _undo(self, statement: str) -> None:
        with suppress(duckdb.TransactionException):
            self._run(statement)


def _asks_in_recursion(query: str) -> bool:
    """A recursion that is told NULL may never end."""
    nodes = descendants(parse(query))
    return any(node.get("type") == "RECURSIVE_CTE_NODE" and holds_model_call(node) for node in nodes)


def _with_definitions(query: str, definitions: list[tuple[str, str]]) -> str:
    """Return the query and every definition that it may use, in lower case."""
    words, unused = query.lower(), set(definitions)
    while used := {
        (name, text) for name, text in unused if re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", words)
    }:
        words, unused = "\n".join([words, *(text.lower() for _, text in used)]), unused - used
    return words
