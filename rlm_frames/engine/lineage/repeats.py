"""Write the queries that tell whether a join makes an aggregate read some rows more than once."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from rlm_frames.engine.guard import Node, common_tables, descendants
from rlm_frames.engine.lineage.functions import COUNTS, SUMS, is_aggregate
from rlm_frames.engine.tree import (
    all_of,
    clauses,
    expression,
    modifier,
    operands,
    parse,
    query_like,
    selecting_from,
    subqueries,
    to_sql,
    within_query,
)

_IGNORES_REPEATS = tuple(
    "min max arg any_value first last bool_ bit_ list array_agg string_agg approx_count_distinct".split()
)
_MOST_PROBES = 6


@dataclass(frozen=True)
class Probe:
    """A query with one row. Each cell is true if the aggregate in that place reads a row more than once."""

    query: str
    aggregates: tuple[str, ...]
    tables: tuple[tuple[str, ...], ...]
    """For each aggregate, the tables whose rows it reads."""


@dataclass(frozen=True)
class _Column:
    """A column in a FROM clause, with the tables that it is read from. `*` stands for unknown columns."""

    table: str
    name: str
    rows: frozenset[int] | None


def probes(query: str, columns_of: Callable[[str], Collection[str]]) -> list[Probe]:
    """`columns_of` gives the columns of a stored table, or none where they are not known."""
    tree = parse(query)
    if not any(map(_multiplies, descendants(tree))):
        return []
    found = (_Numbering(columns_of, entries).probe(select) for select, entries in _selects(tree, []))
    return list(itertools.islice(filter(None, found), _MOST_PROBES))


def _multiplies(node: Node) -> bool:
    return node.get("type") == "JOIN" or node.get("function_name", "").lower() == "unnest"


def _selects(query: Node, entries: list[Node]) -> Iterator[tuple[Node, list[Node]]]:
    """Yield each SELECT with the common tables that it can see."""
    for entry in common_tables(query):
        yield from _selects(entry["value"]["query_node"], entries)
        entries = [*entries, entry]
    if query["type"] == "SELECT_NODE":
        yield query, entries
    for inner in subqueries({key: part for key, part in query.items() if key != "cte_map"}):
        yield from _selects(inner, entries)


def _aggregates(nodes: Sequence[Node]) -> list[Node]:
    parts = (part for node in nodes for part in within_query(node))
    return [part for part in parts if is_aggregate(part.get("function_name", "").lower())]


class _Numbering:
    """Numbers the rows of each table of a FROM clause, and carries the numbers out of its subqueries."""

    def __init__(self, columns_of: Callable[[str], Collection[str]], entries: Sequence[Node]) -> None:
        self._columns_of, self._entries = columns_of, entries
        self._names: list[str] = []
        self._multiplies = self._has_unnumbered = False

    def probe(self, select: Node) -> Probe | None:
        select = deepcopy(select) | {"modifiers": [], "cte_map": {"map": []}}
        made = {entry["key"].lower(): entry["value"] for entry in self._entries}
        aggregates = [
            one
            for one in _aggregates(clauses(select))
            if not (one.get("distinct") or one["function_name"].lower().startswith(_IGNORES_REPEATS))
            and not _aggregates(list(operands(one)))
        ]
        if not aggregates:
            return None
        select["from_table"], columns = self._numbered(select["from_table"], made)
        tests = {_text(one): test for one in aggregates if (test := self._test(one, columns))}
        if not self._multiplies or not tests:
            return None
        select["select_list"] += [
            test | {"alias": f"_repeats_{i}"} for i, (test, _) in enumerate(tests.values())
        ]
        cells = ", ".join(f"bool_or(_repeats_{i})" for i in range(len(tests)))
        whole = selecting_from(select) | {"select_list": query_like(f"SELECT {cells}")["select_list"]}
        for entry in reversed(self._entries):
            whole = selecting_from(whole) | {"cte_map": {"map": [entry]}}
        tables = (tuple(dict.fromkeys(self._names[i] for i in sorted(rows))) for _, rows in tests.values())
        return Probe(to_sql(whole), tuple(tests), tuple(tables))

    def _test(self, aggregate: Node, columns: Sequence[_Column]) -> tuple[Node, frozenset[int]] | None:
        """Write the condition that an aggregate reads a row twice, if the rows that it reads are known."""
        arguments = [one["expression"] for one in aggregate.get("arguments") or []]
        if (rows := _rows_read(arguments, columns)) is None:
            return None
        key = "filter" if aggregate["class"] == "FUNCTION" else "filter_expr"
        read = [*filter(None, [aggregate.get(key)]), *(expression("#1 IS NOT NULL", a) for a in arguments)]

        def count(counted: str, *, distinct: bool) -> Node:
            call = expression(f"count({counted})")
            named = {part: call[part] for part in ("function_name", "qualified_name", "arguments")}
            return aggregate | named | {"distinct": distinct, key: all_of(read), "alias": ""}

        def repeats(numbers: Collection[int]) -> Node:
            identity = f"[{', '.join(f'_number_{i}' for i in sorted(numbers))}]"
            # The mean of one row is the same however often that row is repeated.
            test = "#1 > #2" if aggregate["function_name"].lower() in COUNTS | SUMS else "#1 > #2 AND #2 > 1"
            return expression(test, count(identity, distinct=False), count(identity, distinct=True))

        if rows:
            return (repeats(rows), rows) if len(rows) < len(self._names) + self._has_unnumbered else None
        # A count of joined rows is that of one table, unless the rows of every table repeat.
        every = frozenset(range(len(self._names)))
        test = None if self._has_unnumbered else all_of([repeats([i]) for i in sorted(every)])
        return (test, every) if test else None

    def _numbered(self, table: Node, made: Mapping[str, Node]) -> tuple[Node, list[_Column]]:
        if table["type"] == "JOIN":
            self._multiplies = True
            left, columns = self._numbered(table["left"], made)
            if table["join_type"] in ("SEMI", "ANTI"):
                return table | {"left": left}, columns
            right, more = self._numbered(table["right"], made)
            return table | {"left": left, "right": right}, columns + more
        name = table.get("alias") or table.get("table_name") or ""
        if table["type"] not in ("BASE_TABLE", "SUBQUERY"):
            self._has_unnumbered = True
            names = table.get("column_name_alias") or ["*"]
            return table, [_Column(name.lower(), one.lower(), None) for one in names]
        common = made.get(table.get("table_name", "").lower()) or {}
        inner = table["subquery"]["node"] if table["type"] == "SUBQUERY" else common.get("query_node")
        aliases = table.get("column_name_alias") or common.get("aliases")
        if inner and not aliases and _keeps_rows(inner):
            # A common table cannot see itself, so there its name means the stored table.
            others = {key: value for key, value in made.items() if value is not common}
            query, columns = self._carried(deepcopy(inner), others)
        else:
            number = len(self._names)
            self._names.append(table.get("table_name") or name or "a subquery")
            query = query_like(f"SELECT *, row_number() OVER () AS _number_{number}") | {"from_table": table}
            names = aliases or (_output_names(inner) if inner else self._columns_of(table["table_name"]))
            columns = [_Column("", one.lower(), frozenset({number})) for one in names or ["*"]]
        wrapped = selecting_from(query)["from_table"] | {"alias": name}
        return wrapped, [replace(column, table=name.lower()) for column in columns]

    def _carried(self, select: Node, made: Mapping[str, Node]) -> tuple[Node, list[_Column]]:
        first, columns = len(self._names), list[_Column]()
        select["from_table"], sources = self._numbered(select["from_table"], made)
        numbers = [f"_number_{i}" for i in range(first, len(self._names))]
        for item in select["select_list"]:
            if any(map(_multiplies, within_query(item))):
                self._multiplies = self._has_unnumbered = True
                columns.append(_Column("", _name_of(item), None))
            elif item["class"] == "STAR":
                columns += [c for c in sources if item.get("relation_name", "").lower() in ("", c.table)]
            else:
                columns.append(_Column("", _name_of(item), _rows_read([item], sources)))
        # A star has them already, and DuckDB renames the second of two columns of one name.
        select["select_list"] += map(expression, numbers)
        return select, columns


def _keeps_rows(query: Node) -> bool:
    """Tell whether each row of a query's result stands for one row of its FROM clause."""
    if query["type"] != "SELECT_NODE" or common_tables(query) or query["from_table"]["type"] == "EMPTY":
        return False
    is_grouped = query.get("group_expressions") or query.get("aggregate_handling") == "FORCE_AGGREGATES"
    is_summed = any(one["class"] == "FUNCTION" for one in _aggregates(clauses(query)))
    return not (is_grouped or is_summed or modifier(query, "DISTINCT"))


def _name_of(item: Node) -> str:
    return str(item.get("alias") or (item.get("column_names") or ["*"])[-1]).lower()


def _output_names(query: Node) -> list[str]:
    return [_name_of(item) for item in query.get("select_list") or ()]


def _rows_read(nodes: Sequence[Node], columns: Sequence[_Column]) -> frozenset[int] | None:
    """Return the numbers of the tables that expressions read, or None where that is not known."""
    rows: set[int] = set()
    for part in (part for node in nodes for part in within_query(node) if part.get("column_names")):
        first, *rest = (name.lower() for name in part["column_names"])
        own = [column for column in columns if column.table == first] if rest else []
        name, among = (rest[0], own) if own else (first, columns)
        found = [c.rows for c in among if c.name == name] or [c.rows for c in among if c.name == "*"]
        if not found or None in found:
            return None
        rows.update(*filter(None, found))
    return frozenset(rows)


def _text(node: Node) -> str:
    written = to_sql(query_like("SELECT 1") | {"select_list": [node | {"alias": ""}]})
    return written.removeprefix("SELECT ").replace("count_star()", "count(*)")
