"""Counts of labels from a sample, at the finest margin that can be paid for."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import counted, percent
from rlm_frames.engine.sql import ROW, distinct_names, quote
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.operations.label import Estimate, Label
from rlm_frames.operations.operation import Outcome
from rlm_frames.operations.rows.estimates import COLUMNS, GROUP_ROWS, draw_sample, estimated
from rlm_frames.operations.rows.row_selection import TEXT, RowSelection
from rlm_frames.operations.rows.tasks import Task
from rlm_frames.stats.count_intervals import sample_size
from rlm_frames.stats.stratified import even_sample_sizes

_MARGINS = (0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3)


def estimate(use: Label, selection: RowSelection, task: Task, names: list[str]) -> Outcome:
    context, margin = selection.context, _margin(use, selection, task)
    groups, sample = draw_sample(context.frame, selection.query, TEXT, selection.by, margin, 0)
    estimates = estimated(selection.job, task, names, groups, sample)
    labels = _labels(f"estimated_{use.name}", selection, task, groups, estimates.sample)
    keys = distinct_names(selection.by, [*COLUMNS, use.name, "share_low", "share_high", GROUP_ROWS])
    sampled = (
        f"A model labelled a random sample of {counted(int(sample['weight'].sum()), 'row')} from this query."
        " low and high bound each count at 95%."
    )

    def cited(counts: pl.DataFrame, keys: Sequence[str], method: str) -> Evidence:
        shares = {f"share_{end}": pl.col(end) / pl.col(GROUP_ROWS) for end in ("low", "high")}
        frame = counts.with_columns(**shares).drop("basis", GROUP_ROWS)
        frame = frame.with_columns(counts[GROUP_ROWS]) if keys else frame
        return context.ledger.add(
            "q",
            f"Estimated rows by {' and '.join([*keys, use.name])}",
            f"FROM {selection.query}",
            frame.rename({"value": use.name} | {f"g{i}": key for i, key in enumerate(keys)}),
            basis="estimated",
            method=method,
            rows_query=context.rows_of(use.table, use.where),
            provenance=(labels.provenance,),
        )

    found = [cited(estimates.total, [], sampled + " Each group is weighted by its rows." * bool(keys))]
    found += [cited(estimates.by_group, keys, sampled)] if keys else []
    why = "" if isinstance(use, Estimate) else "Labelling every row was over the budget. "
    said = (
        f"{why}The counts of {use.name} are estimates from a random sample; each share is within"
        f" {percent(margin).removesuffix('%')} points at 95% confidence. {labels.remark}"
    ).strip()
    labels = replace(labels, counts=estimates.total.drop(GROUP_ROWS), estimates=found[-1].frame, remark=said)
    context.add(labels)
    remark = f"{said} The table {labels.table} holds the rows of {found[-1].id}, and no table has the sample."
    if keys:
        remark += (
            f" {found[0].id} has the weighted totals. For some of the groups, a label's share is sum(count) /"
            f" sum({GROUP_ROWS}). Never average shares or add up bounds."
        )
    if use.several:
        remark += " A row counts under each of its labels, so never add up different labels."
    return Outcome(
        found, remark=remark, replay=Estimate.model_validate(use.model_dump() | {"margin": margin})
    )


def _labels(
    table: str, selection: RowSelection, task: Task, groups: pl.DataFrame, sample: pl.DataFrame
) -> Labels:
    """Keep the labels of as many rows as can be counted without favouring a group or a repeated text."""
    if ROW not in sample.columns:
        texts = selection.context.frame(f"SELECT {ROW}, {TEXT} AS text FROM {selection.query}")
        return replace(
            selection.labels(table, task, texts.join(sample.unique("text"), on="text")), weight=1.0
        )
    read = dict(sample["group"].value_counts().iter_rows())
    sizes = even_sample_sizes([read.get(group, 0) for group in groups["group"]], groups["rows"].to_list())
    kept = sample.filter(pl.col("place") <= pl.col("group").replace_strict(groups["group"], sizes))
    return replace(
        selection.labels(table, task, sample),
        rows=selection.labels(table, task, kept).rows,
        weight=int(groups["rows"].sum()) / max(kept["value"].count(), 1),
    )


def _margin(use: Label, selection: RowSelection, task: Task) -> float:
    """Take from the allowance for the finest margin that it pays for."""
    groups = "".join(f", {quote(name)}" for name in selection.by)
    sizes = selection.context.frame(
        f"SELECT count({TEXT}){groups} FROM {selection.query} GROUP BY ALL"
    ).to_series()
    wanted = min(max(use.margin, 0.005), _MARGINS[-1]) if isinstance(use, Estimate) else _MARGINS[0]
    for margin in (wanted, *(wider for wider in _MARGINS if wider > wanted)):
        if selection.pay_for(task, min(sum(sample_size(rows, margin) for rows in sizes), selection.distinct)):
            return margin
    raise UsageError("Even a small sample of each group is over the budget. Choose fewer groups.")
