"""The size and reach of the data, and the plain look of its columns where little else stands out."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import polars as pl

from rlm_frames.base.formatting import counted, figure
from rlm_frames.engine.sql import TABLE, literal
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.ledger import Finding, Statement
from rlm_frames.survey.candidates import Candidate
from rlm_frames.survey.detectors.groups.group_findings import bars, commonest, value_counts
from rlm_frames.survey.detectors.series.series import Series
from rlm_frames.survey.roles import Field
from rlm_frames.survey.study import IS_ERROR, IS_WARNING, Study, told

_BINS, _MOST_DESCRIBED = 30, 3


def overview(study: Study) -> Statement:
    if study.dataset.kind == "text":
        sizes = "count(*) AS rows, sum(length(text)) AS characters, count(DISTINCT source) AS files"
        size = study.cite("Size and reach", f"SELECT {sizes} FROM {TABLE}")
        files = " in {files} files" * (size.frame["files"][0] > 1)
        return told(
            size,
            f"The text has {{rows}} line{'s' * (study.dataset.height != 1)} and {{characters}}"
            f" characters{files}.",
        )
    cells, is_log = ["count(*) AS rows"], study.dataset.kind == "log"
    words = (
        f"{'The log' if is_log else 'The table'} has {{rows}}"
        f" {'record' if is_log else 'row'}{'s' * (study.dataset.height != 1)}"
    )
    if study.has_events:
        cells.append("count(DISTINCT event_id) AS events")
        words += " that make {events} events"
    words += "" if is_log else f" and {counted(len(study.dataset.schema), 'column')}"
    if (time := study.roles.time) and study.extent:
        cells.append(f"min({time.sql}) AS first, max({time.sql}) AS last")
        words += ", from {first} to {last}" if is_log else ", with {time} from {first} to {last}"
    if is_log and study.rows["level"].count():
        count = "count(DISTINCT event_id)" if study.has_events else "count(*)"
        cells.append(f"{count} FILTER ({IS_ERROR}) AS errors, {count} FILTER ({IS_WARNING}) AS warnings")
    evidence = study.cite("Size and reach", f"SELECT {', '.join(cells)} FROM {TABLE}")
    if "errors" in evidence.frame.columns:
        errors, warnings = evidence.frame.select("errors", "warnings").row(0)
        words += (
            f", with {{errors}} error{'s' * (errors != 1)} and {{warnings}} warning{'s' * (warnings != 1)}"
        )
    return told(evidence, words + ".", time=time and time.name)


def descriptions(study: Study, distributions: pl.DataFrame, series: list[Series]) -> Iterator[Candidate]:
    for measure in study.measures[:_MOST_DESCRIBED]:
        if measure.sentinel is None and measure.name not in {field.name for field in study.categories}:
            summary = distributions.filter(pl.col("column") == measure.name)
            if summary["count"][0] > 1 and summary["std"][0] is not None:
                yield Candidate(0.12, measure.columns, partial(_distribution, study, measure, summary))
    for field in study.categories[:_MOST_DESCRIBED]:
        yield Candidate(0.1, field.columns, partial(_counts, study, field), effect=("counts", field.name))
    if series and series[0].frame["value"].n_unique() > 2:
        yield Candidate(
            0.14,
            series[0].columns,
            partial(_course, study, series[0]),
            effect=("trend", series[0].name, series[0].group),
        )


def _distribution(study: Study, measure: Field, summary: pl.DataFrame) -> Finding:
    value = measure.sql
    query = (
        f"SELECT min({value}) AS min, median({value}) AS median, quantile_cont({value}, 0.95) AS p95,"
        f" max({value}) AS max FROM {TABLE}"
    )
    evidence = study.keep(
        f"The spread of {measure.name}", query, summary.select("min", "median", "p95", "max")
    )
    words = (
        "{column} runs from {min:unit} to {max:unit}, with a median of {median:unit} and a 95th percentile of"
        " {p95:unit}."
    )
    low, median, p95, high = evidence.frame.row(0)
    # A long tail would leave all other values in the first bar.
    top = high if high - p95 <= 3 * (p95 - low) or p95 == low else p95 + (p95 - median)
    width = (top - low) / _BINS or 1.0
    counts = study.query(
        f"SELECT least(floor(({value} - {literal(low)}) / {literal(width)}), {_BINS - 1}) AS bin, count(*) AS"
        f" value FROM {TABLE} WHERE {value} IS NOT NULL GROUP BY 1 ORDER BY 1"
    )
    frame = counts.select(
        start=low + pl.col("bin") * width, end=low + (pl.col("bin") + 1) * width, value="value"
    )
    axis = measure.name + (" (the last bar holds all larger values)" if top < high else "")
    chart = Chart(
        "histogram",
        f"Half of {measure.name} is at most {figure(median, measure.unit)}",
        frame,
        axis,
        "rows",
        measure.unit,
    )
    return Finding("distribution", told(evidence, words, measure.unit, column=measure.name), chart)


def _counts(study: Study, field: Field) -> Finding:
    evidence = value_counts(study, field)
    shown = ", ".join(
        f"{{value[{i}]:name}} ({{share[{i}]:percent}})" for i in range(min(evidence.frame.height, 3))
    )
    statement = told(evidence, f"The commonest values of {{column}} are {shown}.", column=field.name)
    return Finding("frequency", statement, bars(evidence, commonest(evidence, field.name), field.name))


def _course(study: Study, series: Series) -> Finding:
    frame = series.frame.select("at", "value").sort("value", "at", descending=[True, False]).head(5)
    evidence = study.keep(
        f"The highest {series.title}", f"{series.query(study)} ORDER BY 2 DESC, 1 LIMIT 5", frame
    )
    statement = told(
        evidence,
        "The highest figure for {series} is {value:unit}, at {at}.",
        series.unit,
        series=series.title,
    )
    return Finding("series", statement, series.chart(f"{series.subject} peaked at {figure(frame['at'][0])}"))
