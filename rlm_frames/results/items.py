"""The findings, anomalies and partitions of a run, each with its chart, evidence and rows."""

from dataclasses import dataclass

import polars as pl

from rlm_frames.base.formatting import counted
from rlm_frames.engine.sql import NUMBERED
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Evidence
from rlm_frames.results.run import Run

MOST_LISTED = 500


@dataclass(frozen=True)
class Item:
    """One entry in the explorer. `rows_query` selects its source rows, or all rows if it has none."""

    text: str
    chart: Chart | None
    evidence: tuple[Evidence, ...]
    rows_query: str


def findings(run: Run) -> list[Item]:
    found = []
    for finding in run.findings:
        evidence = tuple(run.evidence[name] for name in finding.statement.evidence)
        rows = next((one.rows_query for one in evidence if one.rows_query), f"FROM {NUMBERED}")
        found.append(Item(finding.statement.text, finding.chart, evidence, rows))
    return found


def anomalies(run: Run) -> list[Item]:
    rows = run.frames.anomalies.head(MOST_LISTED).iter_rows(named=True)
    return [
        Item(row["explanation"], _anomaly_chart(run, row), (), f"FROM {NUMBERED} WHERE {where}")
        for row, where in zip(rows, run.anomaly_conditions, strict=False)
    ]


def _anomaly_chart(run: Run, row: dict[str, object]) -> Chart | None:
    for chart in (finding.chart for finding in run.findings if finding.chart):
        if (row["start"], row["end"]) in chart.periods and str(row["column"]) in chart.y_label:
            return chart
    if row["expected"] is None:
        return None
    bars = pl.DataFrame({"label": ["observed", "usual"], "value": [row["observed"], row["expected"]]})
    return Chart("bars", str(row["explanation"]), bars, str(row["column"]), "", highlight="observed")


def partitions(run: Run) -> list[Item]:
    whole = run.frames.frequencies.select("column", "value", usual="share")
    counts = run.frames.by_partition.join(
        whole, on=["column", "value"], nulls_equal=True, maintain_order="left"
    )
    rows = run.frames.partitions.head(MOST_LISTED).select("label", "rows", "status").iter_rows()
    return [
        Item(
            f"{label}: {counted(size, 'row')}, {status}",
            _partition_chart(label, counts.filter(partition=label)),
            (),
            f"FROM {NUMBERED} WHERE {where}",
        )
        for (label, size, status), where in zip(rows, run.partition_conditions, strict=False)
    ]


def _partition_chart(label: str, counts: pl.DataFrame) -> Chart | None:
    if counts.is_empty():
        return None
    column = counts["column"][(counts["share"] - counts["usual"]).abs().arg_max() or 0]
    bars = counts.filter(column=column).select(label="value", value="share")
    return Chart(
        "bars",
        f"{label} differs most from the whole in {column}",
        bars,
        "share of its rows",
        column,
        "percent",
    )
