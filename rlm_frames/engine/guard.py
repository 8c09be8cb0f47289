"""Decide from its parse tree whether a query only reads the tables that it may."""

import json
from collections.abc import Collection, Iterator
from importlib import resources
from typing import Any

import duckdb

from rlm_frames.base.errors import QueryError, first_line
from rlm_frames.engine.hypothesis_tests import TESTS

Node = dict[str, Any]

MAX_QUERY_CHARS = 100_000
_READING_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
# Left out are those that change state, wait, run SQL of their own, or show settings and local paths.
_FUNCTIONS = {*resources.files(__package__).joinpath("functions.txt").read_text("utf-8").split(), *TESTS}
# None of these gives back much more than it is given.
_MODEST_FUNCTIONS = set(
    "+ - * / // % ~~ ~~* !~~ !~~* abs avg ceil contains corr count count_if count_star date_diff date_part"
    " date_trunc day dayofweek dense_rank ends_with epoch floor greatest hash hour if isfinite lag lead least"
    " left len length ln lower max mean median min minute month nullif quantile_cont quantile_disc rank"
    " regexp_matches round row_number sqrt starts_with stddev stddev_pop stddev_samp substr sum time_bucket"
    " to_days to_hours to_minutes trim trunc upper year".split()
)
_MODEST_TYPES = {"BIGINT", "BOOLEAN", "DATE", "DECIMAL", "DOUBLE", "INTEGER", "TIMESTAMP", "VARCHAR"}
_MULTIPLYING = {"JOIN", "TABLE_FUNCTION", "PIVOT", "SHOW_REF", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
_MOST_MODEST_NODES = 300
ONE_SELECT = "Only one SELECT statement that reads is allowed."


def parse(cursor: duckdb.DuckDBPyConnection, sql: str) -> Node:
    if not isinstance(sql, str) or len(sql) > MAX_QUERY_CHARS:
        raise QueryError(f"A query must be text of at most {MAX_QUERY_CHARS:,} characters.")
    parsed = json.loads(cursor.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])
    if parsed.get("error_type") == "parser":
        raise QueryError(f"Syntax error: {first_line(ValueError(parsed['error_message']))}")
    if parsed.get("error") or len(parsed["statements"]) != 1:
        raise QueryError(ONE_SELECT)
    tree: Node = parsed["statements"][0]["node"]
    return tree


def without_semicolon(sql: str) -> str:
    """Cut a query before a semicolon that ends it. DuckDB counts its positions in bytes."""
    encoded = sql.encode()
    starts = [start for start, kind in duckdb.tokenize(sql) if kind != duckdb.token_type.comment]
    while starts and encoded[starts[-1] : starts[-1] + 1] == b";":
        encoded = encoded[: starts.pop()]
    return encoded.decode().strip()


def enclosed(sql: str) -> str:
    """Write a query so that it can follow FROM, even if it ends in a comment or a semicolon."""
    return f"(\n{without_semicolon(sql)}\n)"


def children(node: Any) -> Iterator[Node]:
    """Yield the nearest nodes inside a node or a list of them."""
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict):
            yield child
        elif isinstance(child, list):
            yield from children(child)


def common_tables(node: Node) -> list[Node]:
    return list((node.get("cte_map") or {}).get("map") or [])


def descendants(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from descendants(child)


def table_names(tree: Node) -> set[str]:
    return {node["table_name"].lower() for node in descendants(tree) if node.get("type") == "BASE_TABLE"}


def can_run_away(tree: Node) -> bool:
    """Tell whether a query might make far more rows, or a far larger value, than the table holds."""
    nodes = list(descendants(tree))
    return len(nodes) > _MOST_MODEST_NODES or not all(
        str(node.get("type")) not in _MULTIPLYING
        and node.get("function_name", "count").lower() in _MODEST_FUNCTIONS
        and node.get("type_name", "DATE").upper() in _MODEST_TYPES
        and len(node.get("group_sets") or ()) <= 1
        and not node.get("columns")
        and (node.get("class") != "STAR" or len(tree.get("select_list", ())) == 1)
        and node.get("type") not in ("SUBQUERY", "ARRAY_CONSTRUCTOR")
        and not common_tables(node)
        for node in nodes
    )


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
    elif "function_name" in node and node["function_name"].lower() not in _FUNCTIONS | _TABLE_FUNCTIONS:
        raise QueryError(f"There is no function {node['function_name']} among those that are allowed.")
