"""Have the chosen rows read one by one, and count what the model said of them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import polars as pl
import pydantic

from rlm_frames.base.errors import UsageError
from rlm_frames.engine.sql import ROW, distinct_names, literal, quote
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.operations.context import Context
from rlm_frames.operations.label import Choice, Estimate, Extract, Label
from rlm_frames.operations.operation import Outcome
from rlm_frames.operations.rows.discovery import find_labels
from rlm_frames.operations.rows.estimating import estimate
from rlm_frames.operations.rows.extraction import extracting
from rlm_frames.operations.rows.job import texts_of
from rlm_frames.operations.rows.row_selection import TEXT, RowSelection
from rlm_frames.operations.rows.tagging import tagging
from rlm_frames.operations.rows.tasks import classifying

_TYPES = {"text": str, "integer": int, "number": float, "boolean": bool, "date": date}
_RESULT_COLUMNS = ("count", "share", "low", "high", "key", "share_low", "share_high", "group_rows")


def label(use: Label, context: Context) -> Outcome:
    _require_new_names(use, [use.name], context)
    selection, known = RowSelection(use, use.by, context), {c.name: c.description for c in use.labels}
    found_labels = ""
    if not known:
        some = (
            f"SELECT DISTINCT left({TEXT}, 2000) AS t FROM {selection.query} ORDER BY hash(t), t LIMIT 1000"
        )
        known = find_labels(selection.job, texts_of(context.frame(some)["t"]), None, use.instruction)
        use = use.model_copy(update={"labels": [Choice(name=n, description=d) for n, d in known.items()]})
        found_labels = f" The labels found: {known}"
    task = (tagging if use.several else classifying)(known, context=use.instruction.strip() or None)
    if isinstance(use, Estimate) or not selection.pay_for(task, selection.distinct):
        return estimate(use, selection, task, list(known))
    context.add(labels := selection.read_all(f"labelled_{use.name}", task))
    found = [_totals(context, labels, list(known))]
    counts = found[0].frame.rename({use.name: "value"})
    counts = counts.with_columns(basis=pl.lit("labelled"), low="count", high="count")
    context.labels[labels.table] = replace(labels, counts=counts)
    found += [_counts_by_group(context, labels, use, selection.by)] if use.by else []
    return Outcome(found, remark=_remark(labels) + found_labels, replay=use)


def extract(use: Extract, context: Context) -> Outcome:
    _require_new_names(use, [field.name for field in use.fields], context)
    fields: dict[str, Any] = {
        f"field_{i}": (_TYPES[f.type] | None, pydantic.Field(alias=f.name, description=f.description))
        for i, f in enumerate(use.fields)
    }
    task, selection = extracting(pydantic.create_model("Fields", **fields)), RowSelection(use, [], context)
    if not selection.pay_for(task, selection.distinct):
        raise UsageError("Reading all these rows is over the budget. Choose fewer, or use estimate.")
    context.add(labels := selection.read_all(f"extracted_{use.name}", task))
    names = ", ".join(quote(field.name) for field in use.fields)
    first = f"SELECT {ROW}, {names} FROM {labels.table} ORDER BY 1 LIMIT 10"
    return Outcome([context.cite_own("The first rows' fields", first)], remark=_remark(labels))


def _require_new_names(use: Label | Extract, columns: Sequence[str], context: Context) -> None:
    types = context.column_types(use.table)
    if not columns or not all(re.fullmatch(r"[a-z][a-z0-9_]{0,40}", name) for name in (use.name, *columns)):
        raise UsageError("Each name is one word of a to z, digits and _, in lower case.")
    made = rf"{context.table_prefix}(labelled|estimated|extracted)_{use.name}"
    if any(re.fullmatch(made, table) for table in context.labels):
        raise UsageError(f"The name {use.name} is in use. Query its table, or choose another name.")
    if distinct_names(columns, [*types, *_RESULT_COLUMNS]) != list(columns):
        raise UsageError("A name is that of a column, or is given twice. Choose another.")


def _totals(context: Context, labels: Labels, names: Sequence[str]) -> Evidence:
    """Count each label, even one that no row has."""
    name, table = labels.rows.columns[1], labels.table
    listed, column = ", ".join(map(literal, names)), quote(name)
    rows, whole = table, f"sum(count({ROW})) OVER ()"
    if labels.has_several:
        rows = f"(SELECT {ROW}, unnest(coalesce({column}, [NULL])) AS {column} FROM {table})"
        whole = f"(SELECT count(*) FROM {table})"
    query = (
        f"SELECT {column}, count({ROW}) AS count, count({ROW}) / {whole} AS share\n"
        f"FROM {rows} FULL JOIN (SELECT unnest([{listed}]) AS {column}) USING ({column})\n"
        "GROUP BY 1 ORDER BY 2 DESC, 1"
    )
    return context.cite_own(f"Rows by {name}", query, f"FROM {table}")


def _counts_by_group(context: Context, labels: Labels, use: Label, names: Sequence[str]) -> Evidence:
    title = f"Rows by {' and '.join([*names, use.name])}"
    return context.cite(title, labels.counts_query(use.by, names), f"FROM {labels.table}")


def _remark(labels: Labels) -> str:
    said = f"The table {labels.table} is ready. A null means that the text was blank or got no answer."
    if labels.has_several:
        column = quote(labels.rows.columns[1])
        said += (
            f" {column} is a list, empty where no label fits. Filter with list_contains({column}, 'a label'),"
            f" and group by unnest({column}) in a subquery. A row counts under each of its labels, so never"
            " add up the counts or shares of different labels."
        )
    return f"{said} {labels.remark}".strip()
