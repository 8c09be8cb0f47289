"""What an expression does, as far as its parse tree tells."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from rlm_frames.engine.guard import descendants
from rlm_frames.engine.tree import Node, name_parts, operands, plain_database, within_query

_MODEL_FUNCTIONS = {
    "rlm_classify",
    "rlm_matches",
    "rlm_score",
    "rlm_extract",
    "rlm_summarize",
    "_rlm_summary",
}
_MANY_COLUMNS = {"STAR", "POSITIONAL_REFERENCE"}


class _Builtins(NamedTuple):
    scalar: set[str]
    volatile: set[str]
    aggregate: set[str]


@cache
def _builtins() -> _Builtins:
    query = (
        "SELECT DISTINCT function_name, function_type, stability, macro_definition FROM duckdb_functions()"
    )
    with plain_database().cursor() as cursor:
        rows = cursor.sql(query).fetchall()
    aggregate = {name for name, kind, _, _ in rows if kind == "aggregate"}
    volatile = {name for name, _, stability, _ in rows if stability == "VOLATILE"}
    scalar = {name for name, kind, _, _ in rows if kind == "scalar"}
    macros = {name: set(re.findall(r'(\w+)"?\(', body)) for name, kind, _, body in rows if kind == "macro"}
    # A macro is a scalar if it calls nothing else, which `geomean` does.
    known = (scalar - volatile) | {"CAST", "COALESCE"}
    scalar |= {name for name, called in macros.items() if called <= known}
    return _Builtins(scalar | (_MODEL_FUNCTIONS - {"rlm_summarize"}), volatile, aggregate)


def function_name(node: Node) -> str:
    return str(node["function_name"]).lower() if node.get("class") == "FUNCTION" else ""


def is_model_call(node: Node) -> bool:
    return function_name(node) in _MODEL_FUNCTIONS


def calls_model(node: Node) -> bool:
    """A subquery is not looked into, since it is rewritten by itself."""
    return any(map(is_model_call, within_query(node)))


def holds_model_call(node: Node) -> bool:
    return any(map(is_model_call, descendants(node)))


def is_aggregate(node: Node) -> bool:
    return function_name(node) in _builtins().aggregate


def is_volatile(node: Node) -> bool:
    return any(function_name(part) in _builtins().volatile for part in descendants(node))


def _is_scalar_step(node: Node) -> bool:
    """A function that DuckDB does not ship could be anything, such as a macro around an aggregate."""
    name = function_name(node)
    return name in _builtins().scalar if name else node.get("class") != "WINDOW"


def is_per_row(node: Node) -> bool:
    """Tell whether it gives one value for each row, whatever other rows there are."""
    return all(map(_is_scalar_step, within_query(node)))


def is_repeatable(node: Node) -> bool:
    """Tell whether it may be written twice, and be sure to give one value for one row."""
    has_subquery = any(part.get("class") == "SUBQUERY" for part in within_query(node))
    return is_per_row(node) and not is_volatile(node) and not has_subquery


def spans_columns(node: Node) -> bool:
    return any(part.get("class") in _MANY_COLUMNS for part in within_query(node))


def can_move(node: Node) -> bool:
    """Tell whether it calls a model, and could be worked out in an outer query from its `inputs`."""

    def is_plain_path(part: Node) -> bool:
        is_plain = (
            _is_scalar_step(part) and part["class"] not in ("LAMBDA", "SUBQUERY") and not name_parts(part)
        )
        return not calls_model(part) or (is_plain and all(map(is_plain_path, operands(part))))

    return calls_model(node) and not spans_columns(node) and is_plain_path(node)


def inputs(node: Node) -> Iterator[Node]:
    """Yield the largest parts that call no model, other than constants."""
    if calls_model(node):
        for operand in operands(node):
            yield from inputs(operand)
    elif not is_repeatable(node) or any(map(name_parts, within_query(node))):
        yield node
