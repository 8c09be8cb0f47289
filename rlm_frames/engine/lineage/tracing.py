"""Follow each column of a query's result back to the data, or to what its author typed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from rlm_frames.engine.guard import Node, common_tables
from rlm_frames.engine.lineage.conditions import Condition, Relation, is_range_label
from rlm_frames.engine.lineage.functions import COUNTS, RANKS, called, is_aggregate, takes_settings
from rlm_frames.engine.lineage.origins import Origin, arithmetic, mixed, number_in, one_of, stored
from rlm_frames.engine.tree import conjuncts, operands

_ANY = "*"
_RELATIONS: dict[str, Relation] = {
    **dict.fromkeys(("COMPARE_LESSTHAN", "COMPARE_LESSTHANOREQUALTO"), "below"),
    **dict.fromkeys(("COMPARE_GREATERTHAN", "COMPARE_GREATERTHANOREQUALTO"), "above"),
    **dict.fromkeys(("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN"), "equal"),
    **dict.fromkeys(("COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM"), "equal"),
    **dict.fromkeys(("COMPARE_BETWEEN", "COMPARE_NOT_BETWEEN"), "other"),
}
_MIRRORED: dict[Relation, Relation] = {"below": "above", "above": "below"}
_MATCHES_TEXT = re.compile(
    r"!?~~[~*]?|contains|(?:starts|ends)_with|prefix|suffix|regexp_(?:matches|full_match)"
)


@dataclass(frozen=True)
class Column:
    """A column that an expression can name. `*` stands for all of a table whose columns are not known."""

    name: str | None
    origin: Origin
    table: str = ""


_Columns = list[Column]
_Tables = Mapping[str, _Columns]
_STORED = [Column(_ANY, Origin(from_data=True))]


@dataclass(frozen=True)
class _Place:
    """What an expression can see: the common tables, the columns of its FROM, and those further out."""

    tables: _Tables
    sources: _Columns
    outer: _Columns


def origin_of(name: str, columns: _Columns) -> Origin:
    """Look a name up. Where it may mean several columns, it is from the data only if all of them are."""
    if named := [column.origin for column in columns if column.name == name.lower()]:
        return _either(named)
    unnamed = [column for column in columns if column.name in (_ANY, None)]
    if any(column.name == _ANY and column.origin == _STORED[0].origin for column in unnamed):
        return stored(name)
    return mixed(column.origin for column in unnamed)


def _either(origins: Sequence[Origin]) -> Origin:
    if len(origins) == 1:
        return origins[0]
    return replace(one_of(origins), from_data=all(origin.from_data for origin in origins))


class Tracer:
    """One walk over a query. It notes the conditions that it passes."""

    def __init__(self) -> None:
        self.conditions: list[Condition] = []
        self._constants: list[str] = []
        self._compared_series = 0

    def outputs(self, query: Node, tables: _Tables, outer: _Columns, *, is_whole: bool = False) -> _Columns:
        for entry in common_tables(query):
            made = self.outputs(entry["value"]["query_node"], tables, outer)
            tables = {**tables, entry["key"].lower(): _renamed(made, entry["value"].get("aliases"))}
        for limit in (m["limit"] for m in query.get("modifiers") or () if m.get("limit")):
            self._note(self._constants_in(limit, _Place(tables, [], outer))[1], "limit")
        if query["type"] == "RECURSIVE_CTE_NODE":
            first = self.outputs(query["left"], tables, outer)
            return [replace(c, origin=replace(c.origin, is_series=not c.origin.from_data)) for c in first]
        if query["type"] == "SET_OPERATION_NODE":
            return _combined(query["setop_type"], [self.outputs(q, tables, outer) for q in query["children"]])
        return self._selected(query, tables, outer, is_whole)

    def _selected(self, query: Node, tables: _Tables, outer: _Columns, is_whole: bool) -> _Columns:
        compared = self._compared_series
        place = _Place(tables, self._sources(query["from_table"], tables, outer), outer)
        for condition in conjuncts(query.get("where_clause")):
            self._condition(condition, place, holds_for_all=is_whole)
        # A series that is matched with the data names its rows, as a calendar does.
        if self._compared_series > compared:
            place = replace(place, sources=list(map(_matched, place.sources)))
        outputs: _Columns = []
        for item in query["select_list"]:
            here = replace(place, outer=[*outputs, *outer])
            if item["class"] != "STAR":
                name = item.get("alias") or (item.get("column_names") or [None])[-1]
                outputs.append(Column(name and name.lower(), self._origin(item, here)))
                continue
            replaced = {
                r["key"].lower(): self._origin(r["value"], here) for r in item.get("replace_list") or []
            }
            renamed = {r["value"].lower(): r["key"]["column"] for r in item.get("rename_list") or []}
            outputs += [Column(name, origin) for name, origin in replaced.items()]
            outputs += [Column(new, origin_of(old, place.sources)) for new, old in renamed.items()]
            outputs += [Column(c.name, c.origin) for c in place.sources if c.name not in replaced]
        here = replace(place, outer=[*outputs, *outer])
        for condition in filter(None, (query.get("having"), query.get("qualify"))):
            self._condition(condition, here)
        return list(map(_matched, outputs)) if self._compared_series > compared else outputs

    def _sources(self, table: Node, tables: _Tables, outer: _Columns) -> _Columns:
        match table["type"]:
            case "BASE_TABLE":
                found = tables.get(table["table_name"].lower(), _STORED)
            case "SUBQUERY":
                found = self.outputs(table["subquery"]["node"], tables, outer)
            case "JOIN":
                left = self._sources(table["left"], tables, outer)
                right = self._sources(table["right"], tables, [*left, *outer])
                for name in table.get("using_columns") or ():
                    self._compare([origin_of(name, left), origin_of(name, right)])
                if table.get("condition"):
                    self._condition(table["condition"], _Place(tables, left + right, outer))
                return left + right
            case "TABLE_FUNCTION":
                found = [Column(_ANY, self._origin(table["function"], _Place(tables, [], outer)))]
            case "PIVOT":
                found = [*self._sources(table["source"], tables, outer)]
                found.append(Column(None, Origin(from_data=any(c.origin.from_data for c in found))))
            case "SHOW_REF":
                described = self.outputs(table["query"], tables, outer)
                found = _STORED if any(c.origin.from_data for c in described) else [Column(_ANY, Origin())]
            case "EXPRESSION_LIST":
                rows = ([self._origin(v, _Place(tables, [], outer)) for v in row] for row in table["values"])
                found = [
                    Column(f"col{i}", _either(values)) for i, values in enumerate(zip(*rows, strict=True))
                ]
            case _:
                found = []
        name = (table.get("alias") or table.get("table_name") or "").lower()
        return [replace(column, table=name) for column in _renamed(found, table.get("column_name_alias"))]

    def _origin(self, node: Node, place: _Place) -> Origin:
        kind = node.get("class")
        if kind == "CONSTANT":
            self._constants.append(text := str(node["literal"].get("text", "")))
            number = number_in(text) if node["literal"]["kind"] != "STRING" else None
            return Origin(number=number, echoes=frozenset({text} - {""}))
        if kind == "COLUMN_REF":
            origin = _named(node["column_names"], [*place.sources, *place.outer])
            self._constants += [] if origin.from_data or origin.is_series else sorted(origin.echoes)
            return origin
        if kind == "CAST":
            return self._origin(node["child"], place)
        if kind == "CASE":
            checks = [(check["when_expr"], check["then_expr"]) for check in node["case_checks"]]
            return self._case(checks, node["else_expr"], place)
        if kind == "SUBQUERY" and node["subquery_type"] == "SCALAR":
            return one_of(self._inner(node, place))
        if kind in ("STAR", "POSITIONAL_REFERENCE"):
            return _rows(place)
        if kind in ("COMPARISON", "BETWEEN", "CONJUNCTION", "SUBQUERY") or _is_test(node):
            return self._condition(node, place)
        if kind in ("FUNCTION", "WINDOW"):
            return self._call(node, place)
        parts = [self._origin(part, place) for part in operands(node)]
        if node.get("type") in ("STRUCT_EXTRACT", "ARRAY_EXTRACT", "ARRAY_SLICE", "OPERATOR_TRY"):
            return parts[0]
        return one_of(parts) if node.get("type") == "OPERATOR_COALESCE" else mixed(parts)

    def _inner(self, node: Node, place: _Place) -> list[Origin]:
        query = node["subquery"]["node"]
        if node["subquery_type"] == "EXISTS":
            # It depends on the rows, whatever it selects.
            query = query | {"select_list": [{"class": "STAR"}]}
        inner = self.outputs(query, place.tables, place.sources + place.outer)
        return [column.origin for column in inner]

    def _call(self, node: Node, place: _Place) -> Origin:
        name, nodes = node["function_name"].lower(), [a["expression"] for a in node.get("arguments") or []]
        if name == "if" and len(nodes) == 3:
            return self._case([(nodes[0], nodes[1])], nodes[2], place)
        # In `message.lower()`, the first argument stands before the name.
        path = node.get("qualified_name", {}).get("path", [])[:-1]
        arguments = [_named(path, [*place.sources, *place.outer])] if path and path != ["main"] else []
        arguments += [self._origin(argument, place) for argument in nodes]
        if condition := node.get("filter") or node.get("filter_expr"):
            self._condition(condition, place)
        if name in COUNTS | RANKS or (name == "sum" and arguments and arguments[0].number == 1):
            return called("count", [_rows(place)])
        if name in ("range", "generate_series"):
            return Origin(from_data=mixed(arguments).from_data, is_series=True)
        if takes_settings(name) or name in ("*", "/", "//"):
            self._note([str(one.number) for one in arguments if one.number is not None], "setting")
        origin = called(name, arguments)
        return replace(origin, number=None) if is_aggregate(name) else origin

    def _case(self, checks: Sequence[tuple[Node, Node]], otherwise: Node, place: _Place) -> Origin:
        before = len(self.conditions)
        tests = mixed(self._condition(test, place) for test, _ in checks)
        cuts = [condition.text for condition in self.conditions[before:]]
        results = [self._origin(result, place) for result in (*(then for _, then in checks), otherwise)]
        whole = replace(one_of(results), from_data=tests.from_data or mixed(results).from_data)
        typed = {echo for result in results if not result.from_data for echo in result.echoes}
        if (
            tests.from_data
            and not any(r.from_data for r in results)
            and len(scores := whole.choices - {0}) == 1
        ):
            flag = Origin(from_data=True, kind="flag", is_measure=tests.is_measure, echoes=whole.echoes)
            return arithmetic("*", flag, Origin(number=min(scores)))
        labels = frozenset(label for label in typed if tests.from_data and is_range_label(label, cuts))
        return replace(whole, echoes=whole.echoes - labels, labels=whole.labels | labels)

    def _condition(self, node: Node, place: _Place, *, holds_for_all: bool = False) -> Origin:
        """Note the constants of a condition, and return its origin as a flag."""
        is_compound = node.get("class") == "CONJUNCTION" or node.get("type") == "OPERATOR_NOT"
        if is_compound:
            sides = [self._condition(part, place) for part in node["children"]]
        elif node.get("class") in ("COMPARISON", "BETWEEN", "SUBQUERY") or _is_test(node):
            sides = self._sides(node, place, holds_for_all)
        else:
            origin, constants = self._constants_in(node, place)
            self._note(constants, "other", origin.columns)
            sides = [origin]
        whole = mixed(sides)
        return Origin(whole.from_data, whole.is_measure, "flag", whole.columns)

    def _sides(self, node: Node, place: _Place, holds_for_all: bool) -> list[Origin]:
        parts = [node[side] for side in ("left", "right")] if "left" in node else list(operands(node))
        found = [self._constants_in(part, place) for part in parts]
        sides = [origin for origin, _ in found] + (self._inner(node, place) if "subquery" in node else [])
        self._compare(sides)
        relation = _RELATIONS.get(node["type"], "other")
        is_plain = node["type"] == "COMPARE_EQUAL" or relation in _MIRRORED
        for position, (origin, constants) in enumerate(found):
            own = _MIRRORED.get(relation, relation) if position == 0 else relation
            is_whole_side = not origin.from_data and len(constants) == 1
            if not is_whole_side:
                self._note(constants, "other", mixed(sides).columns)
                constants = [] if origin.number is None else [str(origin.number)]
            about = Condition(
                "", own, mixed(sides).columns, holds_for_all and is_plain, one_of(sides).time_part
            )
            self.conditions += [replace(about, text=text) for text in constants if text]
        return sides

    def _compare(self, sides: Sequence[Origin]) -> None:
        has_series = any(side.is_series and not side.from_data for side in sides)
        self._compared_series += has_series and any(side.from_data for side in sides)

    def _constants_in(self, node: Node, place: _Place) -> tuple[Origin, list[str]]:
        before = len(self._constants)
        origin = self._origin(node, place)
        constants, self._constants[before:] = self._constants[before:], []
        return origin, constants

    def _note(self, texts: Iterable[str], relation: Relation, columns: frozenset[str] = frozenset()) -> None:
        self.conditions += [Condition(text, relation, columns) for text in texts if text]


def _is_test(node: Node) -> bool:
    kind = str(node.get("type"))
    return kind in (
        "COMPARE_IN",
        "COMPARE_NOT_IN",
        "OPERATOR_NOT",
        "OPERATOR_IS_NULL",
        "OPERATOR_IS_NOT_NULL",
    ) or (kind == "FUNCTION" and bool(_MATCHES_TEXT.fullmatch(node["function_name"].lower())))


def _rows(place: _Place) -> Origin:
    return Origin(from_data=any(column.origin.from_data for column in place.sources))


def _named(path: Sequence[str], columns: _Columns) -> Origin:
    """A dotted name is a table's column, or else a field of a column."""
    own = [column for column in columns if column.table == path[0].lower()]
    if own and path[1:]:
        return origin_of(path[1], own)
    return origin_of(path[0], columns)


def _matched(column: Column) -> Column:
    return (
        replace(column, origin=replace(column.origin, from_data=True)) if column.origin.is_series else column
    )


def _combined(operation: str, results: Sequence[_Columns]) -> _Columns:
    first, *others = results
    if not operation.startswith("UNION"):
        is_from_data = any(column.origin.from_data for other in others for column in other)
        return list(map(_matched, first)) if is_from_data else first
    if operation == "UNION_BY_NAME":
        every = [column for result in results for column in result]
        names = dict.fromkeys(column.name for column in every)
        return [Column(name, _either([c.origin for c in every if c.name == name])) for name in names]
    return [
        Column(
            column.name, _either([column.origin, *(other[i].origin for other in others if i < len(other))])
        )
        for i, column in enumerate(first)
    ]


def _renamed(columns: _Columns, aliases: list[str] | None) -> _Columns:
    names = [alias.lower() for alias in aliases or []]
    if any(column.name == _ANY for column in columns):
        whole = mixed(column.origin for column in columns)
        return [Column(name, whole) for name in names] + columns
    return [replace(column, name=names[i]) if i < len(names) else column for i, column in enumerate(columns)]
