"""Apply the rules to each SELECT, from the inside out, and keep the outcome if its columns are the same."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field

import duckdb
import polars as pl

from rlm_frames.engine.guard import common_tables, descendants
from rlm_frames.engine.sql import distinct_names
from rlm_frames.engine.tree import Node, parse, subqueries, to_sql
from rlm_frames.interfaces.sql.rewriting.conditions import ask_model_last, short_circuit
from rlm_frames.interfaces.sql.rewriting.expressions import holds_model_call
from rlm_frames.interfaces.sql.rewriting.inlining import inline_aliases, inline_common_tables, split_summaries
from rlm_frames.interfaces.sql.rewriting.lifting import lift_from_subqueries, lift_join_conditions
from rlm_frames.interfaces.sql.rewriting.limits import Wave, apply_limit_first, set_wave_limits
from rlm_frames.interfaces.sql.rewriting.references import pin_name
from rlm_frames.interfaces.sql.rewriting.scope import Binder, Scope


@dataclass
class Rewritten:
    """A query as written, or with the tree and the columns of its rewrite."""

    text: str
    tree: Node | None = None
    columns: list[str] = field(default_factory=list)
    waves: list[Wave] = field(default_factory=list)

    def sql(self) -> str:
        if not self.tree:
            return self.text
        set_wave_limits(self.tree, self.waves)
        return to_sql(self.tree)

    def named(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A subquery renames columns that share a name, so they are given their own again."""
        if self.tree:
            frame.columns = distinct_names(self.columns)
        return frame


def rewritten(query: str, bind: Binder, seed: float) -> Rewritten:
    """`seed`, from 0 to 1, is for samples that have none."""
    relation, original = bind(query), parse(query)
    for rules in (_all_rules, _order_conditions):
        with suppress(duckdb.Error, RecursionError):
            tree = deepcopy(original)
            _seed_samples(tree, seed)
            _pin_names(tree)
            waves = rules(tree, Scope(bind)) or []
            # DuckDB does not write every tree back as it was read.
            if tree == original or parse(to_sql(original)) != original:
                break
            if bind(to_sql(tree)).types == relation.types:
                return Rewritten(query, tree, relation.columns, waves)
    return Rewritten(query)


def _all_rules(tree: Node, scope: Scope) -> list[Wave]:
    waves: list[Wave] = []
    split_summaries(tree)
    for query in [node for node in descendants(tree) if common_tables(node)]:
        inline_common_tables(query)
    for select, own_scope in _selects(tree, scope):
        for rule in (inline_aliases, lift_join_conditions, lift_from_subqueries):
            rule(select, own_scope)
        apply_limit_first(select, own_scope, waves)
    _order_conditions(tree, scope)
    return waves


def _order_conditions(tree: Node, scope: Scope) -> None:
    for select, own_scope in _selects(tree, scope):
        short_circuit(select, own_scope)
        ask_model_last(select, own_scope)


def _selects(query: Node, scope: Scope) -> Iterator[tuple[Node, Scope]]:
    """Yield each SELECT that holds a model's call after those inside it."""
    if query["type"] not in ("SELECT_NODE", "SET_OPERATION_NODE") or not holds_model_call(query):
        return
    entries = common_tables(query)
    for position, entry in enumerate(entries):
        yield from _selects(entry["value"]["query_node"], scope.seeing(entries[:position]))
    for inner in list(subqueries(query | {"cte_map": None})):
        yield from _selects(inner, scope.seeing(entries))
    if query["type"] == "SELECT_NODE":
        yield query, scope


def _pin_names(tree: Node) -> None:
    for node in list(descendants(tree)):
        for item in filter(holds_model_call, node.get("select_list", ())):
            pin_name(item)


def _seed_samples(tree: Node, seed: float) -> None:
    samples = [node["sample"] for node in descendants(tree) if node.get("sample")]
    for number, sample in enumerate(samples):
        if seed and sample["seed"] < 0:
            sample.update(seed=int(seed * 2**30) + number, repeatable=True)
