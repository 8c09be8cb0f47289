"""Decide from its parse tree whether a query only reads the tables that it may."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from rlm_frames.core.errors import QueryError

Node = dict[str, Any]

_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
# These change state, wait, run SQL of their own, or show settings and local paths.
_REFUSED_FUNCTIONS = re.compile(
    r"nextval|currval|setval|setseed|sleep_ms|write_log|getvariable|getenv|stats|current_setting|current_query"
    r"|get_block_size|format_type|pg_.*|duckdb_.*|json_(de)?serialize_.*"
)
ONE_SELECT = "Only one SELECT statement that reads is allowed."


def children(node: Any) -> Iterator[Node]:
    """Yield the nearest nodes inside a node or a list of them."""
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict):
            yield child
        elif isinstance(child, list):
            yield from children(child)


def common_tables(node: Node) -> list[Node]:
    return list((node.get("cte_map") or {}).get("map") or [])


def table_names(node: Node) -> Iterator[str]:
    if node.get("type") == "BASE_TABLE":
        yield node["table_name"].lower()
    for child in children(node):
        yield from table_names(child)


def check(node: Node, tables: Collection[str]) -> None:
    """Raise unless everything under `node` reads, and reads only from `tables` (in lower case)."""
    kind = node.get("type")
    if isinstance(kind, str):
        _check_node(node, kind, tables)
    if kind == "RECURSIVE_CTE_NODE":
        # The first term cannot see the new name, so there it would mean a system view.
        check(node["left"], tables)
        tables = {*tables, node["cte_name"].lower()}
    for entry in common_tables(node):
        check(entry["value"], tables)
        tables = {*tables, entry["key"].lower()}
    for child in children(node):
        if child is not node.get("cte_map"):
            check(child, tables)


def _check_node(node: Node, kind: str, tables: Collection[str]) -> None:
    if kind.endswith("_NODE") and kind not in _READING_NODES:
        raise QueryError(ONE_SELECT)
    if kind == "BASE_TABLE":
        path = node["qualified_name"]["path"]
        if len(path) != 1 or path[0].lower() not in tables:
            known = ", ".join(sorted(tables))
            raise QueryError(f"There is no table {'.'.join(path)}. The tables are: {known}.")
    elif kind == "SHOW_REF" and not node.get("query"):
        raise QueryError(ONE_SELECT)
    elif kind == "TABLE_FUNCTION":
        name = node["function"].get("function_name", "").lower()
        if name not in _TABLE_FUNCTIONS:
            allowed = ", ".join(sorted(_TABLE_FUNCTIONS))
            raise QueryError(f"The table function {name} is not allowed. These are: {allowed}.")
    elif kind == "FUNCTION" and _REFUSED_FUNCTIONS.fullmatch(node["function_name"].lower()):
        raise QueryError(f"The function {node['function_name']} is not allowed.")
