"""Validate a report against the data with pandera."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

from rlm_frames.analysts.report import Distribution, Report, RowSelection
from rlm_frames.base.formatting import clipped

MOST_ITEMS, MOST_CONDITIONS = 30, 6
LISTS = ("frequencies", "distributions", "anomalies")
_LINES = {
    "item": pl.String,
    "confidence": pl.Float64,
    "column": pl.String,
    "measure": pl.String,
    "row": pl.String,
    "ways": pl.Int64,
    "conditions": pl.Int64,
    "matches": pl.Int64,
    "figure": pl.String,
}


@dataclass(frozen=True)
class Constraints:
    """The columns, rows and figures that a report on one partition may use."""

    columns: Collection[str]
    measures: Collection[str]
    shown_rows: Collection[int]
    count: Callable[[list[RowSelection]], list[int]]
    """Counts the rows of the partition that each item selects."""
    unsupported: Callable[[str, RowSelection | None], list[str]]
    """Returns the figures in a text that the item's rows do not support."""


def problems(report: Report, constraints: Constraints) -> dict[str, list[str]]:
    """Return what is wrong, by item: `summary`, `frequencies[0]` and so on."""
    lines = pl.DataFrame(_lines(report, constraints), schema=_LINES)
    found: dict[str, list[str]] = {}
    try:
        _schema(constraints).validate(lines, lazy=True)
    except SchemaErrors as errors:
        cases = errors.failure_cases.select("index", "check", "failure_case").sort("index", "check")
        for index, check, case in cases.iter_rows():
            found.setdefault(lines["item"][index], []).append(f"{check}: {clipped(str(case), 80)}")
    return found


def _schema(constraints: Constraints) -> pa.DataFrameSchema:
    checks = {
        "confidence": pa.Check.in_range(0, 1, error="confidence must be from 0 to 1"),
        "column": pa.Check.isin(list(constraints.columns), error="there is no such column"),
        "measure": pa.Check.isin(
            list(constraints.measures) or [""], error="this is not a column with quantiles"
        ),
        "row": pa.Check.isin(
            list(map(str, constraints.shown_rows)),
            error="this is not the id of a row shown from this partition",
        ),
        "ways": pa.Check.equal_to(1, error="give either conditions or rows; the number given"),
        "conditions": pa.Check.le(MOST_CONDITIONS, error=f"give at most {MOST_CONDITIONS} conditions"),
        "matches": pa.Check.gt(0, error="the conditions must select rows of this partition; they select"),
        "figure": pa.Check.equal_to("", error="write no figure that is not in the rows"),
    }
    return pa.DataFrameSchema(
        {name: pa.Column(_LINES[name], check, nullable=True) for name, check in checks.items()}
    )


def _lines(report: Report, constraints: Constraints) -> list[dict[str, object]]:
    """Spread the report over one line for each value to check."""
    lines: list[dict[str, object]] = [{"item": "confidence", "confidence": report.confidence}]
    lines += [
        {"item": "summary", "figure": figure} for figure in constraints.unsupported(report.summary, None)
    ]
    countable: dict[str, RowSelection] = {}
    for name in LISTS:
        items: list[RowSelection | Distribution] = getattr(report, name)
        for i, item in enumerate(items):
            own: list[dict[str, object]] = [{"confidence": item.confidence}]
            if isinstance(item, Distribution):
                own.append({"measure": item.column})
            else:
                own.append(
                    {"ways": bool(item.conditions) + bool(item.rows), "conditions": len(item.conditions)}
                )
                own += [{"column": c.column} for c in item.conditions]
                own += [{"row": str(row)} for row in item.rows]
                if 0 < len(item.conditions) <= MOST_CONDITIONS and all(
                    c.column in constraints.columns for c in item.conditions
                ):
                    countable[f"{name}[{i}]"] = item
            own += [
                {"figure": f}
                for f in constraints.unsupported(item.text, item if isinstance(item, RowSelection) else None)
            ]
            lines += [{"item": f"{name}[{i}]", **line} for line in own]
    counts = constraints.count(list(countable.values())) if countable else []
    return lines + [{"item": name, "matches": count} for name, count in zip(countable, counts, strict=True)]


def without(report: Report, faulty: Collection[str]) -> Report:
    """Drop the items that failed validation."""
    kept = {
        name: [x for i, x in enumerate(getattr(report, name)) if f"{name}[{i}]" not in faulty]
        for name in LISTS
    }
    summary = "" if "summary" in faulty else report.summary
    return report.model_copy(
        update={**kept, "summary": summary, "confidence": min(max(report.confidence, 0), 1)}
    )
