"""Counts of labels from a sample, at the finest margin that can be paid for."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import counted, percent
from rlm_frames.engine.sql import ROW, distinct_names, quote
from rlm_frames.operations.label import Estimate, Label
from rlm_frames.operations.operation import Outcome
from rlm_frames.operations.rows.estimates import COLUMNS, draw_sample, estimated
from rlm_frames.operations.rows.row_selection import TEXT, RowSelection
from rlm_frames.operations.rows.tasks import Task
from rlm_frames.stats.count_intervals import sample_size

_MARGINS = (0.01, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3)


def estimate(use: Label, selection: RowSelection, task: Task, names: list[str]) -> Outcome:
    context, margin = selection.context, _margin(use, selection, task)
    found, frames, samples = [], [], []
    for by in [[], selection.by][: 1 + bool(selection.by)]:
        groups, sample = draw_sample(context.frame, selection.query, TEXT, by, margin, 0)
        counts, answered = estimated(selection.job, task, names, groups, sample)
        shown = distinct_names(by, [*COLUMNS, use.name, "share_low", "share_high"])
        total = counts["rows"]
        counts = counts.drop("rows").rename({f"g{i}": name for i, name in enumerate(shown)})
        frames.append(counts)
        samples.append(answered.select("text", "value", "reason"))
        found.append(
            context.ledger.add(
                "q",
                f"Estimated rows by {' and '.join([*shown, use.name])}",
                f"FROM {selection.query}",
                counts.drop("basis")
                .with_columns(share_low=pl.col("low") / total, share_high=pl.col("high") / total)
                .rename({"value": use.name}),
                basis="estimated",
                method=(
                    f"A model labelled a random sample of {counted(int(sample['weight'].sum()), 'row')}"
                    " from this query. low and high bound each count at 95%."
                ),
                rows_query=context.rows_of(use.table, use.where),
            )
        )
    read = pl.concat(samples).unique("text")
    rows = (
        context.database.with_table("_sampled", read.select(pl.col("text").alias(TEXT)))
        .select(
            context.rewrite(
                f"SELECT {ROW}, {TEXT} AS text FROM {selection.query} JOIN _sampled USING ({TEXT})"
            ),
            timeout=context.timeout,
        )
        .frame
    )
    labels = selection.labels(f"estimated_{use.name}", task, rows.join(read, on="text"))
    why = "" if isinstance(use, Estimate) else "Labelling every row was over the budget. "
    said = (
        f"{why}The counts of {use.name} are estimates from a random sample; each share is within"
        f" {percent(margin).removesuffix('%')} points at 95% confidence."
    )
    labels = replace(
        labels, counts=frames[0], estimates=found[-1].frame, remark=f"{said} {labels.remark}".strip()
    )
    context.add(labels)
    for evidence in found:
        context.ledger[evidence.id] = replace(evidence, provenance=(labels.provenance,))
    remark = f"{labels.remark} The table {labels.table} holds the rows of {found[-1].id}."
    return Outcome(
        found, remark=remark, replay=Estimate.model_validate(use.model_dump() | {"margin": margin})
    )


def _margin(use: Label, selection: RowSelection, task: Task) -> float:
    """Take from the allowance for the finest margin that it pays for."""
    groups = "".join(f", {quote(name)}" for name in selection.by)
    sizes = selection.context.frame(
        f"SELECT count({TEXT}){groups} FROM {selection.query} GROUP BY ALL"
    ).to_series()
    strata = [*sizes, *([int(sizes.sum())] if selection.by else [])]
    wanted = min(max(use.margin, 0.005), _MARGINS[-1]) if isinstance(use, Estimate) else _MARGINS[0]
    for margin in (wanted, *(wider for wider in _MARGINS if wider > wanted)):
        if selection.pay_for(
            task, min(sum(sample_size(rows, margin) for rows in strata), selection.distinct)
        ):
            return margin
    raise UsageError("Even a small sample of each group is over the budget. Choose fewer groups.")
