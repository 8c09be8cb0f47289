"""Apply a LIMIT before the model's columns, and feed a model's filter under a LIMIT in growing waves."""

import math
from copy import deepcopy
from dataclasses import dataclass

from rlm_frames.engine.guard import descendants
from rlm_frames.engine.tree import (
    Node,
    expression,
    modifier,
    selecting_from,
    whole_number,
)
from rlm_frames.interfaces.sql.rewriting.conditions import ALL_ROWS, in_turn
from rlm_frames.interfaces.sql.rewriting.expressions import calls_model
from rlm_frames.interfaces.sql.rewriting.lifting import Lift, can_move_filter
from rlm_frames.interfaces.sql.rewriting.scope import Scope

_FIRST_WAVE, _MOST_GROWTH, _MARGIN = 100, 4, 1.3


@dataclass
class Wave:
    """A model's filter is shown the first `rows` rows, and has to keep `needed` of them."""

    needed: int
    rows: int

    def widen(self, seen: int, kept: int) -> bool:
        """Take more rows, unless enough were kept or there are no more."""
        # DuckDB may run a common table or a subquery more than once.
        needed = self.needed * math.ceil(seen / self.rows)
        if kept >= needed or seen < self.rows:
            return False
        growth = min(_MARGIN * needed / kept, _MOST_GROWTH) if kept else _MOST_GROWTH
        self.rows = math.ceil(self.rows * growth / _FIRST_WAVE) * _FIRST_WAVE
        return True

    def take_all(self) -> None:
        self.rows = ALL_ROWS


def set_wave_limits(tree: Node, waves: list[Wave]) -> None:
    rows = {_wave_name(number): wave.rows for number, wave in enumerate(waves)}
    for node in descendants(tree):
        if node.get("alias") in rows:
            node["literal"]["text"] = str(rows[node["alias"]])


def _wave_name(number: int) -> str:
    """The limit has this alias, by which it is found again after other rules have copied it."""
    return f"_rlm_wave_{number}"


def apply_limit_first(select: Node, scope: Scope, waves: list[Wave]) -> None:
    """Wrap the query in one that makes the model's calls. A filter that it takes is added to `waves`."""
    if not (modifier(select, "LIMIT") or modifier(select, "DISTINCT")):
        return
    inner = deepcopy(select)
    outer = selecting_from(inner)
    if not (lift := Lift.of(outer, outer["from_table"], scope)):
        return
    lift.move_columns()
    limit = modifier(inner, "LIMIT")
    if limit and (needed := _rows_needed(limit)) and can_move_filter(inner):
        outer["modifiers"] = [deepcopy(limit)]
        number = expression(str(len(waves)))
        outer["where_clause"] = expression("_rlm_tally(#1, #2)", number, in_turn(lift.take_filter()))
        limit["offset"], limit["limit"]["alias"] = None, _wave_name(len(waves))
        waves.append(Wave(needed, max(needed, _FIRST_WAVE)))
    if calls_model(outer):
        select.clear()
        select.update(outer)


def _rows_needed(limit: Node) -> int | None:
    rows, skipped = whole_number(limit["limit"]), whole_number(limit["offset"]) if limit["offset"] else 0
    return rows + skipped if rows and skipped is not None and limit["limit_type"] == "ROW_COUNT" else None
