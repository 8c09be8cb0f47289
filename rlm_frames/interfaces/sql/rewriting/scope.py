"""Ask DuckDB about one part of a query, without running it."""

import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import duckdb

from rlm_frames.engine.tree import Node, query_like, selecting_from, to_sql

Binder = Callable[[str], duckdb.DuckDBPyRelation]


@dataclass(frozen=True)
class Scope:
    """The common tables that a part of a query can see."""

    bind: Binder
    common_tables: tuple[Node, ...] = ()
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def seeing(self, entries: list[Node]) -> Scope:
        return replace(self, common_tables=(*self.common_tables, *entries))

    def new_name(self) -> str:
        return f"_rlm_input_{next(self._numbers)}"

    def columns(self, query: Node) -> list[str] | None:
        """Return the names in lower case, or None if the query refers to one around it."""
        try:
            return [name.lower() for name in self.bind(self._alone(query)).columns]
        except duckdb.Error:
            return None

    def source_columns(self, select: Node) -> list[str] | None:
        return self.columns(_source(select))

    def source_steps(self, select: Node) -> list[str]:
        """Return the last operators in the plan of a FROM clause, back to the first with two inputs."""
        try:
            plan = self.bind(f"EXPLAIN (FORMAT json) {self._alone(_source(select))}").fetchall()[0][1]
        except duckdb.Error:
            return []
        steps, names = json.loads(plan), []
        while len(steps) == 1:
            names.append(steps[0]["name"])
            steps = steps[0]["children"]
        return names

    def _alone(self, query: Node) -> str:
        for entry in reversed(self.common_tables):
            if query["cte_map"]["map"] and entry["key"].lower() in _common_names(query):
                query = selecting_from(query)
            query = query | {"cte_map": {"map": [entry, *query["cte_map"]["map"]]}}
        return to_sql(query)


def _common_names(query: Node) -> set[str]:
    return {entry["key"].lower() for entry in query["cte_map"]["map"]}


def _source(select: Node) -> Node:
    return query_like("SELECT *") | {"from_table": select["from_table"], "cte_map": select["cte_map"]}
