"""The tools that have rows read one by one: `label`, `estimate` and `extract`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl
import pydantic

from rlm_frames.base.errors import UsageError
from rlm_frames.engine.sql import ROW, distinct_names, literal, quote
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.operations.rows.discovery import find_labels
from rlm_frames.operations.rows.extraction import extracting
from rlm_frames.operations.rows.job import RowJob, texts_of
from rlm_frames.operations.rows.row_selection import TEXT, Allowance, RowSelection
from rlm_frames.operations.rows.tasks import classifying
from rlm_frames.supervisor.estimating import estimate
from rlm_frames.supervisor.queries import Queries
from rlm_frames.supervisor.tools import Estimate, Extract, Label

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway

_TYPES = {"text": str, "integer": int, "number": float, "boolean": bool, "date": date}


class Labelling:
    """Each method returns its evidence, and a sentence for the supervisor."""

    def __init__(self, queries: Queries, gateway: Gateway, allowance: Allowance) -> None:
        self._queries, self._session, self.allowance = queries, RowJob.through(gateway), allowance

    def label(self, use: Label) -> tuple[list[Evidence], str]:
        self._require_new(use, [use.name])
        chosen = self._chosen(use, use.by)
        known = {choice.name: choice.description for choice in use.labels}
        if not known:
            some = (
                f"SELECT DISTINCT left({TEXT}, 2000) AS t FROM {chosen.query} ORDER BY hash(t), t LIMIT 1000"
            )
            texts = texts_of(self._queries.frame(some)["t"])
            known = find_labels(self._session, texts, None, use.instruction)
        task = classifying(known, context=use.instruction.strip() or None)
        if isinstance(use, Estimate) or not chosen.pay_for(task, chosen.distinct):
            return estimate(use, chosen, task, list(known))
        labels = chosen.read_all(f"labelled_{use.name}", task)
        self._queries.add(labels)
        found = [self._totals(labels.table, use.name, list(known))]
        counts = found[0].frame.rename({use.name: "value"})
        counts = counts.with_columns(basis=pl.lit("labelled"), low="count", high="count")
        self._queries.labels[labels.table] = replace(labels, counts=counts)
        found += [self._counted(labels.table, use.name, use.by, chosen.by)] if use.by else []
        return found, self._account(labels, known if not use.labels else None)

    def extract(self, use: Extract) -> tuple[list[Evidence], str]:
        self._require_new(use, [field.name for field in use.fields])
        fields: dict[str, Any] = {
            f"field_{i}": (_TYPES[f.type] | None, pydantic.Field(alias=f.name, description=f.description))
            for i, f in enumerate(use.fields)
        }
        task, chosen = extracting(pydantic.create_model("Fields", **fields)), self._chosen(use, [])
        if not chosen.pay_for(task, chosen.distinct):
            raise UsageError("Reading all these rows is over the budget. Choose fewer, or use estimate.")
        self._queries.add(labels := chosen.read_all(f"extracted_{use.name}", task))
        names = ", ".join(quote(field.name) for field in use.fields)
        first = f"SELECT {ROW}, {names} FROM {labels.table} ORDER BY 1 LIMIT 10"
        return [self._queries.cite("The first rows' fields", first)], self._account(labels, None)

    def _require_new(self, use: Label | Extract, columns: Sequence[str]) -> None:
        types = self._queries.column_types(use.table)
        if not columns or not all(
            re.fullmatch(r"[a-z][a-z0-9_]{0,40}", name) for name in (use.name, *columns)
        ):
            raise UsageError("Each name is one word of a to z, digits and _, in lower case.")
        if any(table.partition("_")[2] == use.name for table in self._queries.labels):
            raise UsageError(f"The name {use.name} is in use. Query its table, or choose another name.")
        taken = [*types, "count", "share", "low", "high", "key", "share_low", "share_high"]
        if distinct_names(columns, taken) != list(columns):
            raise UsageError("A name is that of a column, or is given twice. Choose another.")

    def _chosen(self, use: Label | Extract, by: Sequence[str]) -> RowSelection:
        return RowSelection(use, by, self._queries, self._session, self.allowance)

    def _totals(self, table: str, name: str, labels: Sequence[str]) -> Evidence:
        """Count each label, even one that no row has."""
        listed, column = ", ".join(map(literal, labels)), quote(name)
        query = (
            f"SELECT {column}, count({ROW}) AS count, count({ROW}) / sum(count({ROW})) OVER () AS share FROM"
            f" {table}\nFULL JOIN (SELECT unnest([{listed}]) AS {column}) USING ({column}) GROUP BY 1 ORDER"
            " BY 2 DESC, 1"
        )
        return self._queries.cite_own(f"Rows by {name}", query, f"FROM {table}")

    def _counted(self, table: str, name: str, by: Sequence[str], names: Sequence[str]) -> Evidence:
        cells = "".join(f"{group}\n, " for group in by)
        groups = ", ".join(map(quote, names))
        query = (
            f"SELECT *, count / sum(count) OVER (PARTITION BY {groups}) AS share FROM (SELECT"
            f" {cells}{quote(name)}, count(*) AS count FROM {table} GROUP BY ALL) ORDER BY {groups}, count"
            f" DESC, {quote(name)}"
        )
        return self._queries.cite(f"Rows by {' and '.join([*names, name])}", query, f"FROM {table}")

    def _account(self, labels: Labels, found: dict[str, str] | None) -> str:
        said = f"The table {labels.table} is ready. A null means that the text was blank or got no answer."
        return " ".join(filter(None, [said, labels.remark, f"The labels found: {found}" if found else ""]))
