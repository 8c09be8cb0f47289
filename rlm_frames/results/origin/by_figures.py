"""Recognise the data of a result from format 1, which kept no hash of the files, by the figures it holds."""

import re
from collections.abc import Iterable, Mapping

import polars as pl

from rlm_frames.base.formatting import counted, listed
from rlm_frames.engine.sql import ROW, numbered
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.logs.events import EXCEPTION_FIELDS
from rlm_frames.reading.logs.log_table import COLUMNS, EVENT_ID
from rlm_frames.results.origin.figures import Verdict, compare_counts, compare_summary
from rlm_frames.results.origin.match import Match, OtherData
from rlm_frames.results.origin.numbering import TEMPLATE_ID, labels_fit, order_checks, templates_hold
from rlm_frames.results.origin.saved_queries import check_queries, is_repeatable, mentions
from rlm_frames.results.run import Run

_FEW_ROWS, _FEW_SHARE = 5, 0.02
# A better reader may fill these otherwise from the same lines.
_DERIVED = {*COLUMNS, *EXCEPTION_FIELDS, EVENT_ID} - {"level", "message"}


def match_by_figures(run: Run, dataset: Dataset) -> Match:
    """`dataset` has the columns that the run saw. Raises OtherData for what no reader would explain."""
    rows = int(run.frames.partitions["rows"].sum())
    is_as_long = dataset.height == rows
    if (
        abs(dataset.height - rows)
        > min(max(_FEW_ROWS, _FEW_SHARE * rows), rows / 2) + run.frames.rejects.height
    ):
        raise OtherData(f"it has {counted(dataset.height, 'row')} rather than {rows:,}")
    verdicts = _compare_columns(run, dataset, rows)
    same = [name for name, verdict in verdicts.items() if verdict == "same"]
    if dataset.name != run.source and not (is_as_long and same):
        raise OtherData(f"it is named {dataset.name}, and nothing shows that it has the same rows")
    reread = _reread_columns(run, dataset, verdicts)
    holds = check_queries(run, dataset.database, reread if is_as_long else {*reread, "first_row"})
    order = list(order_checks(run, dataset, holds))
    fits = {labels.table: labels_fit(labels, run, dataset.database) for labels in run.labels}
    is_shifted = False in (*order, *fits.values())
    # A reader may put several files in another order, but it keeps that of one.
    if is_as_long and len(dataset.members[0].snapshots) == 1:
        _require_evidence(run, dataset, holds, reread)
        if is_shifted and not dataset.other_tables and len(same) == len(verdicts):
            raise OtherData("its rows are in another order, or were edited")

    is_in_order = is_as_long and not is_shifted
    unconfirmed = set() if is_in_order else {ROW, *({EVENT_ID} & dataset.schema.keys())}
    if dataset.kind == "log" and not templates_hold(run, holds):
        unconfirmed.add(TEMPLATE_ID)
    for labels in run.labels:
        is_first = labels.source in dataset.database.tables and dataset.database.is_first(labels.source)
        if not (fits[labels.table] or (is_first and is_in_order)):
            unconfirmed.add(labels.table)

    checked = [
        "the name" if dataset.name == run.source else "",
        f"the number of rows ({rows:,}{f', now {dataset.height:,}' * (not is_as_long)})",
        f"the counts or summaries of {listed(same, 10)}" if same else "",
        f"{sum(holds.values())} of {counted(len(holds), 'saved query', 'saved queries')}" if holds else "",
    ]
    unchecked = [
        f"{listed(others, 10)}, now read differently" if (others := sorted(verdicts.keys() - same)) else "",
        "the order of the rows" if is_in_order and not (order or any(fits.values())) else "",
        f"the tables {listed(dataset.other_tables)}" if dataset.other_tables else "",
        "any value that no saved figure depends on",
    ]
    note = (
        "This result is from format 1, which kept no hash of its files, and the rows read now differ from"
        " those read then. Either the reader or the data has changed."
        f" Checked: {'; '.join(filter(None, checked))}. Not checked: {'; '.join(filter(None, unchecked))}."
    )
    return Match((note,), frozenset(unconfirmed))


def _compare_columns(run: Run, dataset: Dataset, rows: int) -> dict[str, Verdict]:
    counts = run.frames.frequencies.filter(pl.col("basis") == "exact", pl.col("label").is_null())
    counts = counts.remove(pl.col("column").is_in(_filled_by_reader(dataset)))
    # The survey also summarised the time between two columns, under a name of its own.
    is_derived = pl.col("column").str.contains("^time from .* to ") & ~pl.col("column").is_in(
        list(dataset.schema)
    )
    summaries = run.frames.distributions.remove(is_derived)
    names = list(dict.fromkeys([*counts["column"], *summaries["column"]]))
    verdicts: dict[str, Verdict] = {name: "reread" for name in names if name not in dataset.schema}
    if 2 * len(verdicts) > len(names):
        raise OtherData(f"it has no column {listed(list(verdicts))}")
    for name in (name for name in names if name in dataset.schema):
        found = [
            compare_summary(saved, dataset, _is_noted_otherwise(name, run, dataset))
            for saved in summaries.filter(column=name).iter_rows(named=True)
        ]
        if (saved_counts := counts.filter(column=name)).height and found != ["reread"]:
            found.append(compare_counts(saved_counts, dataset, rows))
        if "edited" in found:
            raise OtherData(f"the values of {name} are not the same")
        verdicts[name] = "reread" if "reread" in found else "same"
    return verdicts


def _filled_by_reader(dataset: Dataset) -> list[str]:
    derived = _DERIVED if dataset.kind == "log" else {"source", "section"} if dataset.kind == "text" else ()
    return [*derived, *filter(None, [dataset.source_column])]


def _is_noted_otherwise(column: str, run: Run, dataset: Dataset) -> bool:
    def about(notes: Iterable[str]) -> set[str]:
        return {note for note in notes if mentions(note.partition(": ")[0], [column])}

    return about(run.reading) != about(dataset.notes)


def _reread_columns(run: Run, dataset: Dataset, verdicts: Mapping[str, Verdict]) -> set[str]:
    """Name the columns in which a difference would not show that the data was edited."""
    times = (name for name, kind in dataset.schema.items() if kind.is_temporal())
    return {
        *(name for name, verdict in verdicts.items() if verdict == "reread"),
        *(name for name in times if _is_noted_otherwise(name, run, dataset)),
        *_filled_by_reader(dataset),
    }


def _require_evidence(run: Run, dataset: Dataset, holds: Mapping[str, bool], reread: set[str]) -> None:
    others = [name for table in dataset.other_tables for name in (table, numbered(table))]
    for evidence in (run.evidence[name] for name, outcome in holds.items() if not outcome):
        # In format 1, the survey's other frames were not always the rows of their queries.
        is_plain = evidence.id == "s1" or re.search(r"q\d+$", evidence.id)
        if is_plain and is_repeatable(evidence) and not mentions(evidence.query, [*reread, *others]):
            raise OtherData(f"the query of {evidence.id} gives another result")
