"""What the text of a query says about each column of its result."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from rlm_frames.base.errors import QueryError
from rlm_frames.engine.guard import Node, children, descendants
from rlm_frames.engine.lineage.conditions import Condition
from rlm_frames.engine.lineage.origins import Origin, is_percent_name, number_in, stored, time_part_of
from rlm_frames.engine.lineage.tracing import Tracer, origin_of
from rlm_frames.engine.sql import ROW
from rlm_frames.engine.tree import parse

_TALLIES = ("count", "total")
_FORECAST = re.compile(
    r"forecast|project(?:ed|ion)|predict(?:ed|ion)|extrapolat|run_?rate|annuali[sz]ed"
    r"|next_(?:day|week|month|quarter|year)"
)


@dataclass(frozen=True)
class Lineage:
    """The origin of each of a result's columns, and the conditions that chose its rows."""

    origins: Mapping[str, Origin] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()
    is_sampled: bool = False
    """Whether figures are computed from a random part of the rows, or by an approximate function."""

    @property
    def fixed_time(self) -> dict[str, int]:
        """The parts of a time that every row has, as after `WHERE year = 2020`."""
        equal = (
            c for c in self.conditions if c.holds_for_all and c.relation == "equal" and c.text.isdecimal()
        )
        return {c.time_part: int(c.text) for c in equal if c.time_part}

    def origin(self, column: str) -> Origin:
        return self.origins.get(column) or stored(column)

    def typed_columns(self, frame: pl.DataFrame) -> frozenset[str]:
        """Return the columns that hold, in any row, a value that owes nothing to the data."""
        return frozenset(column.name for column in frame if _is_typed(column, self.origin(column.name)))


def lineage_of(query: str, names: Sequence[str]) -> Lineage:
    """`names` are the columns of the result. Of a query that cannot be read, nothing is known."""
    tracer = Tracer()
    try:
        outputs = tracer.outputs(tree := parse(query), {}, [], is_whole=True)
    except QueryError, IndexError:
        return Lineage()
    are_in_order = len(outputs) == len(names) and all(column.name != "*" for column in outputs)
    origins = {
        name: _as_named(name, outputs[i].origin if are_in_order else origin_of(name, outputs))
        for i, name in enumerate(names)
    }
    is_sampled = any(one.is_measure for one in origins.values()) and any(map(_samples, descendants(tree)))
    sizes = (node["sample_size"]["value"] for node in descendants(tree) if "sample_size" in node)
    conditions = [*tracer.conditions, *(Condition(str(size), "setting") for size in sizes)]
    return Lineage(origins, tuple(dict.fromkeys(conditions)), is_sampled)


def _as_named(name: str, origin: Origin) -> Origin:
    """A column's name fills in what its formula leaves open."""
    # A plain count or total is of what has happened, whatever its name.
    is_computed = bool(origin.factors or origin.addends) or (
        origin.is_measure and origin.kind not in _TALLIES
    )
    is_forecast = (
        is_computed and _FORECAST.search(name.lower()) and not any(map(_FORECAST.search, origin.columns))
    )
    is_open = origin.kind in (None, "total", "product")
    return replace(
        origin,
        kind="percent" if is_open and is_percent_name(name) else origin.kind,
        time_part=origin.time_part or (None if origin.is_measure else time_part_of(name)),
        is_fitted=origin.is_fitted or bool(is_forecast),
    )


def _is_typed(column: pl.Series, origin: Origin) -> bool:
    # A single digit, or the 100 of a percentage, is too often the true result.
    echoes = {text for text in origin.echoes if re.search(r"[0-9]{2}", text) and number_in(text) != 100}
    if not origin.from_data or not echoes:
        return not origin.from_data
    if column.dtype.is_numeric():
        numbers = [abs(float(number)) for text in echoes if (number := number_in(text)) not in (None, 0, 1)]
        return column.cast(pl.Float64).abs().is_in(pl.Series(numbers, dtype=pl.Float64).implode()).any()
    return column.dtype == pl.String and column.is_in(pl.Series(sorted(echoes)).implode()).any()


def _samples(node: Node) -> bool:
    name = node.get("function_name", "").lower()
    chooses_by_hash = node.get("class") == "COMPARISON" and any(
        part.get("function_name") == "hash" for part in descendants(node)
    )
    return bool(node.get("sample")) or name.startswith(("approx_", "reservoir_", "random")) or chooses_by_hash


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
