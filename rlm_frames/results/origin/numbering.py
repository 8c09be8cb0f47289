"""Tell whether the numbers of rows and templates in a result still mean the same rows."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

import polars as pl

from rlm_frames.engine.database import Database
from rlm_frames.engine.sql import NUMBERED, ROW, quote
from rlm_frames.evidence.labels import Labels
from rlm_frames.reading.dataset import Dataset
from rlm_frames.reading.logs.log_table import EVENT_ID
from rlm_frames.results.origin.comparing import canonical, is_close
from rlm_frames.results.origin.fingerprints import Fingerprint
from rlm_frames.results.origin.identity import TableOrigin
from rlm_frames.results.origin.saved_queries import is_repeatable, mentions
from rlm_frames.results.run import Run

TEMPLATE_ID = "template_id"
ASSIGNED = (ROW, EVENT_ID, TEMPLATE_ID)
"""The columns that a reader numbers itself."""
_PICKS_TEMPLATE = re.compile(r"(?i)template_(?:id\W+(?:in\W+)?)?\d")


def unchanged_columns(saved: TableOrigin, found: Fingerprint, database: Database) -> set[str]:
    """Name the columns that have the same values in the same order. `_row` is one only if they prove it."""
    same = {name for name, digest in saved.columns.items() if found.columns.get(name) == digest}
    # A column with few values, or one that only counts up, would look the same after a shift.
    if ROW in same and (telling := same.difference(ASSIGNED)):
        everything = (name for name in database.column_types(saved.name) if name not in ASSIGNED)
        some, every = (f"count(DISTINCT hash({', '.join(map(quote, n))}))" for n in (telling, everything))
        if database.query(f"SELECT 2 * {some} > {every} FROM {quote(saved.name)}").item():
            return same
    return same - {ROW}


def templates_hold(run: Run, holds: Mapping[str, bool]) -> bool:
    """Say whether the numbers of templates are still right, wherever the run selects rows by them."""
    selections = [*run.anomaly_conditions, *(one.rows_query or "" for one in run.evidence.values())]
    outcomes = [
        outcome
        for name, outcome in holds.items()
        if _PICKS_TEMPLATE.search(run.evidence[name].query) or TEMPLATE_ID in run.evidence[name].frame
    ]
    return all(outcomes) if outcomes else not any(map(_PICKS_TEMPLATE.search, selections))


def order_checks(run: Run, dataset: Dataset, holds: Mapping[str, bool]) -> Iterator[bool]:
    """Yield the outcome of each saved fact that ties a row's number to its values."""
    for name, outcome in holds.items():
        evidence = run.evidence[name]
        if ROW in evidence.frame.columns and evidence.frame.width > 1 and is_repeatable(evidence):
            yield outcome
        elif (
            not outcome
            and is_repeatable(evidence)
            and mentions(evidence.query, (x.table for x in run.labels))
        ):
            yield False
    outliers = run.frames.anomalies.filter(kind="outlier").drop_nulls(["row", "observed"]).head(10)
    for column, row, observed in outliers.select("column", "row", "observed").iter_rows():
        if column in dataset.schema and dataset.schema[column].is_numeric():
            query = f"SELECT {quote(column)}::DOUBLE FROM {NUMBERED} WHERE {ROW} = {int(row)}"
            found = dataset.database.query(query).to_series().drop_nulls()
            yield any(is_close(observed, value) for value in found)


def labels_fit(labels: Labels, run: Run, database: Database) -> bool | None:
    """Say whether each labelled row has a text that got that label. None if the trace cannot tell."""
    answers = _answers_in_trace(run)
    if not answers or labels.source not in database.tables:
        return None
    texts = [name for name, kind in database.column_types(labels.source).items() if kind == "VARCHAR"]
    given = labels.rows.select(ROW, _label=pl.nth(1)).drop_nulls()
    joined = database.with_table("_given", given, beside=labels.source)
    for column in texts:
        pairs = joined.query(f"SELECT {quote(column)} AS text, _label FROM _given").rows()
        known = [(answers[key], label) for text, label in pairs if (key := _key(text)) in answers]
        if 2 * len(known) > given.height:
            fits = len(pairs) == given.height and all(_key(label) in said for said, label in known)
            return fits and (len(known) == len(pairs) or None)
    return None


def _key(value: object) -> str:
    return str(canonical(value)).lower()


def _answers_in_trace(run: Run) -> dict[str, set[str]]:
    """Requests for rows have lines of `id|text`, and their replies a list of ids with answers."""
    answers = defaultdict[str, set[str]](set)
    for call in run.calls:
        with suppress(LookupError, TypeError, ValueError):
            texts = dict(re.findall(r"(?m)^(\d+)\|(.*)$", call.request["messages"][0]["content"]))
            for entry in json.loads(call.json_text)["answers"]:
                fields = entry["answer"].values() if isinstance(entry["answer"], dict) else [entry["answer"]]
                answers[_key(texts[str(entry["id"])])].update(map(_key, fields))
    return dict(answers)
