"""Put an expression in place of a column's name."""

from collections.abc import Iterable, Iterator

from rlm_frames.engine.guard import descendants
from rlm_frames.engine.tree import Node, expression, operands, query_like, replace, to_sql
from rlm_frames.interfaces.sql.rewriting.expressions import function_name, spans_columns

# These take the names of their fields, or their value, from how an argument is written.
_NAMING_FUNCTIONS = {"struct_pack", "struct_insert", "struct_update", "union_value", "alias"}


def plain_references(nodes: Iterable[Node]) -> Iterator[Node]:
    """Yield the column references that can be replaced: not those of a lambda, a subquery or a star."""
    for node in nodes:
        if node["class"] == "COLUMN_REF":
            yield node
        elif function_name(node) in _NAMING_FUNCTIONS:
            yield from plain_references(given["expression"] for given in node["arguments"] if given["name"])
        elif node["class"] not in ("LAMBDA", "STAR"):
            yield from plain_references(operands(node))


def substitute(reference: Node, value: Node, select: Node, name_length: int = 1) -> None:
    """The first `name_length` parts of the reference name the value, and any others its fields."""
    for item in select["select_list"]:
        if any(node is reference for node in descendants(item)):
            pin_name(item)
    for field in reference["column_names"][name_length:]:
        value = expression("(#1).field", value)
        value["children"][1]["literal"]["text"] = field
    replace(reference, value)


def pin_name(item: Node) -> None:
    """Give a column as its alias the name that DuckDB would, so that it keeps that name when it changes."""
    if item["alias"] or spans_columns(item):
        return
    if item["class"] == "COLUMN_REF":
        item["alias"] = item["column_names"][-1]
    else:
        item["alias"] = to_sql(query_like("SELECT 1") | {"select_list": [item]}).removeprefix("SELECT ")
