"""Read, build and change DuckDB's parse trees, which are JSON."""

import json
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from typing import Any

import duckdb

from rlm_frames.base.errors import QueryError
from rlm_frames.engine.guard import children, descendants
from rlm_frames.engine.hypothesis_tests import TESTS

Node = dict[str, Any]


@cache
def plain_database() -> duckdb.DuckDBPyConnection:
    """Return an empty database. Use it through a cursor."""
    return duckdb.connect(config={"threads": 1})


@cache
def aggregate_names() -> frozenset[str]:
    with plain_database().cursor() as cursor:
        found = cursor.sql("SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
        return frozenset([*(name for (name,) in found.fetchall()), *TESTS])


def _called(function: str, argument: str) -> str:
    with plain_database().cursor() as cursor:
        return str(cursor.execute(f"SELECT {function}(?)", [argument]).fetchall()[0][0])


def parse(sql: str) -> Node:
    """Return the tree of one SELECT. It holds no positions, so like trees are equal."""
    parsed = json.loads(
        _called("json_serialize_sql", sql),
        object_hook=lambda node: {k: v for k, v in node.items() if not k.startswith("query_location")},
    )
    if parsed["error"]:
        raise QueryError(parsed["error_message"])
    tree: Node = parsed["statements"][0]["node"]
    return tree


def to_sql(query: Node) -> str:
    return _called("json_deserialize_sql", json.dumps({"error": False, "statements": [{"node": query}]}))


_parse_template = cache(parse)


def query_like(template: str) -> Node:
    return deepcopy(_parse_template(template))


def expression(template: str, *parts: Node) -> Node:
    """Build an expression, with a copy of each part in place of #1, #2 and so on."""
    built: Node = query_like(f"SELECT {template}")["select_list"][0]
    for blank in [node for node in descendants(built) if node.get("class") == "POSITIONAL_REFERENCE"]:
        replace(blank, parts[blank["index"] - 1])
    return built


def selecting_from(query: Node) -> Node:
    """Return `SELECT * FROM (query)`."""
    outer = query_like("SELECT * FROM (SELECT 1)")
    outer["from_table"]["subquery"]["node"] = query
    return outer


def replace(node: Node, new: Node) -> None:
    """Make an expression a copy of another, under its own alias."""
    copy = deepcopy(new) | {"alias": node["alias"]}
    node.clear()
    node.update(copy)


def is_query(node: Node) -> bool:
    return str(node.get("type")).endswith("_NODE")


def within_query(node: Node) -> Iterator[Node]:
    """Yield a node and those under it, but not the queries inside it."""
    yield node
    for child in children(node):
        if not is_query(child):
            yield from within_query(child)


def subqueries(node: Node) -> Iterator[Node]:
    """Yield the nearest queries inside a node."""
    return (child for part in within_query(node) for child in children(part) if is_query(child))


def operands(node: Node) -> Iterator[Node]:
    """Yield the nearest expressions inside a node."""
    for child in children(node):
        if "class" in child:
            yield child
        elif not is_query(child):
            yield from operands(child)


def clauses(select: Node) -> list[Node]:
    """Return the expressions of a SELECT, apart from those of its FROM and WITH."""
    return list(operands({key: part for key, part in select.items() if key not in ("from_table", "cte_map")}))


def modifier(query: Node, kind: str) -> Node | None:
    return next((found for found in query["modifiers"] if found["type"] == f"{kind}_MODIFIER"), None)


def conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in conjuncts(child)]
    return [condition] if condition else []


def all_of(conditions: list[Node]) -> Node | None:
    if len(conditions) > 1:
        return expression("a AND b") | {"children": conditions}
    return conditions[0] if conditions else None


def whole_number(node: Node | None) -> int | None:
    literal = (node or {}).get("literal") or {}
    return int(literal["text"]) if literal.get("kind") == "INTEGER" and literal["text"].isdigit() else None


def name_parts(node: Node) -> list[str]:
    """Return the names by which this one node may refer to a column, as `a` does in `a.b` and `a.upper()`."""
    is_call = node.get("class") == "FUNCTION"
    parts = node["qualified_name"]["path"][:-1] if is_call else node.get("column_names", [])
    return [part.lower() for part in parts]


def mentioned_names(nodes: list[Node]) -> set[str]:
    return {name for node in nodes for part in descendants(node) for name in name_parts(part)}
