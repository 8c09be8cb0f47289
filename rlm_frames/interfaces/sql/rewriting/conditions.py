"""Have DuckDB ask a model last, and only where the other conditions leave the outcome open.

DuckDB reorders AND and OR as it likes, but it takes the branches of a CASE in turn.
"""

import re

from rlm_frames.engine.tree import (
    Node,
    all_of,
    conjuncts,
    expression,
    mentioned_names,
    modifier,
    query_like,
    replace,
    within_query,
)
from rlm_frames.interfaces.sql.rewriting.expressions import (
    calls_model,
    is_aggregate,
    is_model_call,
    is_repeatable,
    is_volatile,
    spans_columns,
)
from rlm_frames.interfaces.sql.rewriting.scope import Scope

# DuckDB plans this as a join on top of FROM, and cannot push a condition that needs it any lower.
_AFTER_FROM = "1 IN (SELECT unnest([1]))"
ALL_ROWS = 2**60


def in_turn(conditions: list[Node]) -> Node:
    """Return a filter that tries each condition only on the rows that passed those before it."""
    chain = expression("true")
    for condition in reversed(conditions):
        chain = expression("CASE WHEN #1 THEN #2 END", condition, chain)
    return chain


def ask_model_last(select: Node, scope: Scope) -> None:
    aliases = {item["alias"].lower() for item in select["select_list"] if calls_model(item)}
    joins = [node for node in within_query(select["from_table"]) if node.get("type") == "JOIN"]
    places = [(select, "where_clause"), (select, "having"), (select, "qualify")]
    for holder, key in [*places, *((join, "condition") for join in joins)]:
        conditions = conjuncts(holder[key])
        asking = [c for c in conditions if calls_model(c) or aliases & mentioned_names([c])]
        if not asking or any(map(spans_columns, conditions)):
            continue
        plain = [condition for condition in conditions if condition not in asking]
        if key == "where_clause":
            _close_sorted_source(select["from_table"])
        if key == "where_clause" and _drops_rows_late(select, scope):
            free = [condition for condition in plain if not is_volatile(condition)]
            first = [expression(_AFTER_FROM), *filter(is_volatile, plain)]
        else:
            # These stay outside as well, where scans and joins can use them.
            free, first = list(filter(is_repeatable, plain)), plain
        holder[key] = all_of([*free, in_turn([*filter(None, [all_of(first)]), *asking])])


def _close_sorted_source(source: Node) -> None:
    """Keep filters out of a sorted subquery by giving it a LIMIT. A join would lose its order."""
    inner = source["subquery"]["node"] if source["type"] == "SUBQUERY" else None
    if inner and modifier(inner, "ORDER") and not modifier(inner, "LIMIT"):
        inner["modifiers"] += query_like(f"SELECT 1 LIMIT {ALL_ROWS}")["modifiers"]


def _drops_rows_late(select: Node, scope: Scope) -> bool:
    """Tell whether FROM ends in a step that a filter could slip under. A join would undo a sort after it."""
    for step in scope.source_steps(select):
        if re.search("ORDER_BY|TOP_N|LIMIT|STREAMING", step):
            return False
        if re.search("JOIN|CROSS_PRODUCT|GROUP_BY|WINDOW|UNION", step):
            return True
    return False


def short_circuit(select: Node, _: Scope) -> None:
    """Skip a model where another operand of AND or OR decides, or an aggregate's FILTER drops the row."""
    filters = [select[key] for key in ("where_clause", "having", "qualify")]
    filters += [node.get("condition") for node in within_query(select["from_table"])]
    for node in reversed(list(within_query(select))):
        if node.get("class") == "CONJUNCTION" and calls_model(node) and not spans_columns(node):
            if node["type"] == "CONJUNCTION_OR" or not any(node is whole for whole in filters):
                _decide_early(node)
        elif is_aggregate(node) and node["filter"] and is_repeatable(node["filter"]):
            for argument in node["arguments"]:
                for call in filter(is_model_call, list(within_query(argument))):
                    replace(call, expression("CASE WHEN #1 THEN #2 END", node["filter"], call))


def _decide_early(conjunction: Node) -> None:
    if not is_repeatable(conjunction):
        return
    asking = list(filter(calls_model, conjunction["children"]))
    plain = [operand for operand in conjunction["children"] if not calls_model(operand)]
    deciders = [*([conjunction | {"children": plain}] if len(plain) > 1 else plain), *asking[:-1]]
    is_or = conjunction["type"] == "CONJUNCTION_OR"
    template = "CASE WHEN #1 THEN true END" if is_or else "CASE WHEN NOT #1 THEN false END"
    case = expression("CASE WHEN true THEN true ELSE #1 END", conjunction)
    case["case_checks"] = [expression(template, decider)["case_checks"][0] for decider in deciders]
    replace(conjunction, case)
