"""Tell what a query computed from the data from what its author typed into it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import polars as pl

from rlm_frames.engine.guard import Node, children, common_tables, descendants
from rlm_frames.engine.sql import ROW

# For each output column: its name in lower case where it has one, and whether it was typed.
_Outputs = list[tuple[str | None, bool]]
_Scope = dict[str, _Outputs]

_CONDITIONS = {"where_clause", "having", "qualify", "filter", "when_expr", "condition", "modifiers"}
_COUNTS_ROWS = {"count", "count_star", "row_number", "rank", "dense_rank"}
# Their later arguments, such as the 0.25 of a quartile, never come out as the result.
_TAKES_SETTINGS = re.compile(r"\w*quantile\w*|round|left|right|substr(?:ing)?|time_bucket")
# One column of unknown name stands for all of a stored table's, or of a generated one's.
_STORED: _Outputs = [("*", False)]
_GENERATED: _Outputs = [("*", True)]


def typed_columns(tree: Node, names: Sequence[str], tables: Collection[str]) -> frozenset[str]:
    """Return those of the result's columns that hold, in any row, a value that owes nothing to the data."""
    outputs = _outputs(tree, dict.fromkeys(tables, _STORED), [])
    if len(outputs) == len(names) and all(name != "*" for name, _ in outputs):
        return frozenset(name for name, (_, typed) in zip(names, outputs, strict=True) if typed)
    return frozenset(name for name in names if _is_typed_name(name, outputs))


def condition_terms(node: Node, in_condition: bool = False) -> Iterator[str]:
    """Yield the constants that choose rows, such as the 500 of `status = 500` or the 5 of `LIMIT 5`."""
    if node.get("type") == "ORDER_MODIFIER":
        return
    in_condition = in_condition or node.get("class") in ("COMPARISON", "BETWEEN")
    if in_condition and node.get("class") == "CONSTANT":
        yield str(node["literal"].get("text", ""))
    for key, value in node.items():
        for child in children([value]):
            yield from condition_terms(child, in_condition or key in _CONDITIONS)


def picks_rows(tree: Node) -> bool:
    """Tell whether a query names several rows by their numbers, which is its author's judgement of them."""

    def is_row(node: Node) -> bool:
        return str((node.get("column_names") or [""])[-1]).lower() == ROW

    def numbers(nodes: Iterable[Node]) -> int:
        return sum((node.get("literal") or {}).get("kind") == "INTEGER" for node in nodes)

    def picked(node: Node) -> int:
        if node.get("type") in ("COMPARE_IN", "COMPARE_EQUAL") and any(map(is_row, children(node))):
            return numbers(children(node))
        is_list = (
            node.get("type") in ("EXPRESSION_LIST", "ARRAY_CONSTRUCTOR")
            or node.get("function_name") == "list_value"
        )
        return numbers(descendants(node)) if is_list else 0

    return any(map(is_row, descendants(tree))) and sum(map(picked, descendants(tree))) > 1


def echoing_columns(tree: Node, frame: pl.DataFrame) -> frozenset[str]:
    """Return the columns whose value equals a constant of the query, as `coalesce(sum(x), 48213)` can."""
    constants = {text for text in _result_constants(tree) if re.search(r"[0-9]{2}", text) and text != "100"}
    numbers = [float(text) for text in constants if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text)]
    return frozenset(
        column.name
        for column in frame
        if (
            column.dtype.is_numeric()
            and column.cast(pl.Float64).abs().is_in(pl.Series(numbers, dtype=pl.Float64).implode()).any()
        )
        or (
            column.dtype == pl.String
            and column.is_in(pl.Series(sorted(constants), dtype=pl.String).implode()).any()
        )
    )


def _result_constants(node: Node) -> Iterator[str]:
    if node.get("class") == "CONSTANT":
        yield str(node["literal"].get("text", ""))
    elif _TAKES_SETTINGS.fullmatch(node.get("function_name", "").lower()):
        for child in children(node["arguments"][:1]):
            yield from _result_constants(child)
    elif node.get("class") not in ("COMPARISON", "BETWEEN"):
        for child in children([value for key, value in node.items() if key not in _CONDITIONS]):
            yield from _result_constants(child)


def _outputs(node: Node, scope: _Scope, outer: _Outputs) -> _Outputs:
    for entry in common_tables(node):
        table = _outputs(entry["value"]["query_node"], scope, outer)
        scope = {**scope, entry["key"].lower(): _renamed(table, entry["value"].get("aliases"))}
    if node["type"] == "RECURSIVE_CTE_NODE":
        return _outputs(node["left"], scope, outer)
    if node["type"] == "SET_OPERATION_NODE":
        first, *others = (_outputs(child, scope, outer) for child in node["children"])
        return [
            (name, typed or any(other[i][1] for other in others if i < len(other)))
            for i, (name, typed) in enumerate(first)
        ]
    sources = _sources(node["from_table"], scope, outer)
    outputs: _Outputs = []
    for item in node["select_list"]:
        if item["class"] == "STAR":
            replaced = [(r["key"].lower(), r["value"]) for r in item.get("replace_list") or []]
            outputs += [(name, not _uses_data(value, scope, sources, outer)) for name, value in replaced]
            outputs += sources
            continue
        text = (item.get("literal") or {}).get("text")
        name = item.get("alias") or (item.get("column_names") or [text])[-1]
        outputs.append((name and name.lower(), not _uses_data(item, scope, sources, [*outputs, *outer])))
    return outputs


def _sources(table: Node, scope: _Scope, outer: _Outputs) -> _Outputs:
    match table["type"]:
        case "BASE_TABLE":
            found = scope.get(table["table_name"].lower(), _STORED)
        case "SUBQUERY":
            found = _outputs(table["subquery"]["node"], scope, outer)
        case "JOIN":
            left = _sources(table["left"], scope, outer)
            found = left + _sources(table["right"], scope, [*left, *outer])
        case "TABLE_FUNCTION":
            found = _STORED if _uses_data(table["function"], scope, [], outer) else _GENERATED
        case "PIVOT":
            found = _sources(table["source"], scope, outer)
        case "SHOW_REF":
            found = _STORED if any(not t for _, t in _outputs(table["query"], scope, outer)) else _GENERATED
        case _:
            found = _GENERATED
    return _renamed(found, table.get("column_name_alias"))


def _renamed(outputs: _Outputs, aliases: list[str] | None) -> _Outputs:
    names = [alias.lower() for alias in aliases or []]
    if any(name == "*" for name, _ in outputs):
        return [(name, all(typed for _, typed in outputs)) for name in names] + outputs
    return [(names[i] if i < len(names) else name, typed) for i, (name, typed) in enumerate(outputs)]


def _is_typed_name(name: str, outputs: _Outputs) -> bool:
    named = [typed for known, typed in outputs if known == name.lower()]
    return any(named) if named else all(typed for known, typed in outputs if known in ("*", None))


def _uses_data(node: Node, scope: _Scope, sources: _Outputs, outer: _Outputs) -> bool:
    kind = node.get("class")
    if kind == "COLUMN_REF":
        return not _is_typed_name(node["column_names"][-1], [*sources, *outer])
    if kind == "SUBQUERY" and not all(
        t for _, t in _outputs(node["subquery"]["node"], scope, sources + outer)
    ):
        return True
    if kind in ("STAR", "POSITIONAL_REFERENCE") or _counts_rows(node):
        return not all(typed for _, typed in sources)
    parts = [value for key, value in node.items() if key != "subquery"]
    return any(_uses_data(child, scope, sources, outer) for child in children(parts))


def _counts_rows(node: Node) -> bool:
    name = node.get("function_name", "").lower()
    arguments = [argument["expression"].get("literal") for argument in node.get("arguments") or []]
    return name in _COUNTS_ROWS or (name == "sum" and arguments == [{"kind": "INTEGER", "text": "1"}])
