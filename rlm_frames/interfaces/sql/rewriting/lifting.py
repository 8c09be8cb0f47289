"""Move a subquery's model calls into the query around it, past that query's joins, filters and limits.

`FROM (SELECT id, f(text) AS topic FROM t) JOIN few USING (id)` becomes
`SELECT * EXCLUDE (input) REPLACE (f(input) AS topic) FROM (SELECT id, NULL AS topic, text AS input ...`.
"""

from collections.abc import Iterator
from copy import deepcopy

from rlm_frames.engine.guard import children
from rlm_frames.engine.tree import (
    Node,
    all_of,
    clauses,
    conjuncts,
    expression,
    mentioned_names,
    modifier,
    name_parts,
    operands,
    replace,
    whole_number,
    within_query,
)
from rlm_frames.interfaces.sql.rewriting.expressions import (
    calls_model,
    can_move,
    inputs,
    is_aggregate,
    is_per_row,
    spans_columns,
)
from rlm_frames.interfaces.sql.rewriting.references import plain_references, substitute
from rlm_frames.interfaces.sql.rewriting.scope import Scope

# The sides whose rows a join never makes up out of NULLs.
_PRESERVED = {"INNER": ("left", "right"), "RIGHT": ("right",)} | dict.fromkeys(
    ("LEFT", "SEMI", "ANTI"), ("left",)
)


def lift_from_subqueries(outer: Node, scope: Scope) -> None:
    for source in _preserved_sources(outer["from_table"]):
        if source["type"] == "SUBQUERY" and (lift := Lift.of(outer, source, scope)):
            lift.move_columns()
            inner = source["subquery"]["node"]
            if not (outer["sample"] or modifier(inner, "LIMIT")) and can_move_filter(inner):
                outer["where_clause"] = all_of([*lift.take_filter(), *conjuncts(outer["where_clause"])])


def lift_join_conditions(select: Node, _: Scope) -> None:
    """Move a model's conditions from an inner join to WHERE, which comes after all the joins."""
    if select["sample"]:
        return
    for join in _preserved_sources(select["from_table"]):
        if (join.get("join_type"), join.get("ref_type")) == ("INNER", "REGULAR") and not join["sample"]:
            conditions = conjuncts(join["condition"])
            if moved := list(filter(calls_model, conditions)):
                join["condition"] = all_of([c for c in conditions if c not in moved]) or expression("true")
                select["where_clause"] = all_of([*moved, *conjuncts(select["where_clause"])])


def can_move_filter(select: Node) -> bool:
    """Tell whether WHERE asks a model, and all else in this SELECT but its LIMIT could come before that."""
    conditions = list(filter(calls_model, conjuncts(select["where_clause"])))
    others = clauses(select | {"where_clause": None})
    return (
        bool(conditions)
        and all(map(can_move, conditions))
        and all(is_per_row(other) and not calls_model(other) for other in others)
        and not (select["group_sets"] or select["having"] or select["qualify"] or _groups_by_all(select))
        and not modifier(select, "DISTINCT")
    )


class Lift:
    """A subquery in FROM, and the query that reads it."""

    def __init__(
        self, outer: Node, source: Node, scope: Scope, columns: list[str], visible: list[str]
    ) -> None:
        self._outer, self._inner, self._scope = outer, source["subquery"]["node"], scope
        self._alias, self._columns, self._visible = _alias(source), columns, visible
        self._stars = [
            item
            for item in outer["select_list"]
            if item["class"] == "STAR" and item["relation_name"].lower() in ("", self._alias)
        ]
        self._rest = [node for node in _outside(outer, source) if all(node is not s for s in self._stars)]

    @classmethod
    def of(cls, outer: Node, source: Node, scope: Scope) -> Lift | None:
        """Return None if there is nothing to move, or if a column more or less would change the meaning."""
        inner = source["subquery"]["node"]
        if inner["type"] != "SELECT_NODE" or not any(map(calls_model, clauses(inner))):
            return None
        distinct = modifier(inner, "DISTINCT")
        if (
            source["column_name_alias"]
            or (distinct and not distinct["distinct_on_targets"])
            or any(map(spans_columns, _keys(inner)))
            or _reads_whole_rows(outer, source)
        ):
            return None
        columns, visible = scope.seeing(outer["cte_map"]["map"]).columns(inner), scope.source_columns(outer)
        return cls(outer, source, scope, columns, visible) if columns and visible else None

    def move_columns(self) -> None:
        for name, item in list(_named_columns(self._inner)):
            if (
                can_move(item)
                and self._is_unused_inside(name.lower(), item)
                and self._is_replaceable(name.lower())
            ):
                self._move_column(name, item)

    def take_filter(self) -> list[Node]:
        """Remove the model's conditions from the subquery, and return them as the outer query writes them."""
        conditions = conjuncts(self._inner["where_clause"])
        self._inner["where_clause"] = all_of([c for c in conditions if not calls_model(c)])
        return [self._exported(condition) for condition in conditions if calls_model(condition)]

    def _is_unused_inside(self, name: str, item: Node) -> bool:
        inner = self._inner
        if self._columns.count(name) != 1 or any(map(calls_model, inner["group_expressions"])):
            return False
        if _groups_by_all(inner) and not (list(inputs(item)) and all(map(is_aggregate, inputs(item)))):
            return False
        positions = set(map(whole_number, _keys(inner)))
        return name not in mentioned_names(clauses(inner)) and self._columns.index(name) + 1 not in positions

    def _is_replaceable(self, name: str) -> bool:
        """Tell whether the outer query means only this column by the name, and where it can be replaced."""
        plain = {id(node) for node in plain_references(clauses(self._outer))}
        return (
            self._visible.count(name) == 1
            and all(
                not item["alias"]
                or item["alias"].lower() != name
                or self._name_length(item, name) == len(name_parts(item)) > 0
                for item in self._outer["select_list"]
            )
            and not any(name == _alias(table) for table in _tables(self._outer["from_table"]))
            and not any(name in map(str.lower, node.get("using_columns", ())) for node in self._rest)
            and not any(name == node.get("relation_name", "").lower() for node in self._rest)
            and all(id(node) in plain for node in self._rest if name in name_parts(node))
            and not any(name == own["key"].lower() for star in self._stars for own in star["replace_list"])
        )

    def _name_length(self, node: Node, name: str) -> int:
        """Return how many parts of a reference name this column of the subquery, which may be none."""
        parts = name_parts(node) if node["class"] == "COLUMN_REF" else []
        return 2 if parts[:2] == [self._alias, name] else int(parts[:1] == [name])

    def _move_column(self, name: str, item: Node) -> None:
        value = self._exported(item)
        replace(item, expression("NULL"))
        for reference in list(plain_references(clauses(self._outer))):
            if length := self._name_length(reference, name.lower()):
                substitute(reference, value, self._outer, length)
        for star in self._stars:
            if name.lower() not in map(str.lower, star["exclude_list"]):
                star["replace_list"].append({"key": name, "value": deepcopy(value)})

    def _exported(self, node: Node) -> Node:
        """Have the subquery return the expression's inputs, and return it in terms of those."""
        exported = deepcopy(node) | {"alias": ""}
        for part in list(inputs(exported)):
            name = self._scope.new_name()
            self._inner["select_list"].append(deepcopy(part) | {"alias": name})
            replace(part, expression("name") | {"column_names": [name]})
            for star in self._stars:
                star["exclude_list"].append(name)
        return exported


def _preserved_sources(source: Node) -> Iterator[Node]:
    if not source["sample"]:
        yield source
        if source["type"] == "JOIN" and source["ref_type"] in ("REGULAR", "CROSS"):
            for side in _PRESERVED.get(source["join_type"], ()):
                yield from _preserved_sources(source[side])


def _tables(source: Node) -> list[Node]:
    return [*_tables(source["left"]), *_tables(source["right"])] if source["type"] == "JOIN" else [source]


def _alias(table: Node) -> str:
    return str(table["alias"] or table.get("table_name") or "unnamed_subquery").lower()


def _outside(node: Node, left_out: Node) -> Iterator[Node]:
    if node is not left_out:
        yield node
        for child in children(node):
            if child is not node.get("cte_map") or not any(part is left_out for part in within_query(node)):
                yield from _outside(child, left_out)


def _reads_whole_rows(outer: Node, source: Node) -> bool:
    """Tell whether the subquery's columns are reached other than by name or by a plain star."""
    alias = _alias(source)
    for node in _outside(outer, source):
        if node.get("class") == "POSITIONAL_REFERENCE" or name_parts(node)[-1:] == [alias]:
            return True
        if node.get("class") == "STAR":
            is_item = any(node is item for item in outer["select_list"])
            is_fancy = (
                node["columns"] or node["expr"] or node["rename_list"] or node["qualified_exclude_list"]
            )
            is_own = (
                any(node is part for part in within_query(outer)) or node["relation_name"].lower() == alias
            )
            if is_own and (is_fancy or not is_item):
                return True
    return False


def _named_columns(select: Node) -> Iterator[tuple[str, Node]]:
    for item in select["select_list"]:
        if item["class"] == "STAR":
            yield from ((own["key"], own["value"]) for own in item["replace_list"])
        elif item["alias"]:
            yield item["alias"], item


def _keys(select: Node) -> list[Node]:
    """Return what it sorts, groups and picks distinct rows by, where a number means a column."""
    sorting = [modifier(select, "ORDER"), modifier(select, "DISTINCT")]
    keys = operands({"keys": [*filter(None, sorting), *select["group_expressions"]]})
    return [key["child"] if key["class"] == "COLLATE" else key for key in keys]


def _groups_by_all(select: Node) -> bool:
    return bool(select["aggregate_handling"] == "FORCE_AGGREGATES")
