"""A Dataset without the columns that no model may see."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import counted, listed
from rlm_frames.engine.database import Database
from rlm_frames.engine.masking import is_secret_column
from rlm_frames.engine.sql import quote
from rlm_frames.reading import documents
from rlm_frames.reading.dataset import Dataset, with_tables
from rlm_frames.reading.logs.log_table import COLUMNS
from rlm_frames.reading.table import Table

EXCLUDED = "[excluded]"
_FROM_MESSAGE = {"template", "exception", "exception_message", "cause"}
# A shorter value would be found inside unrelated words.
_SHORTEST_SCRUBBED = 3


def require_names(exclude: str | Sequence[str] | None) -> tuple[str, ...]:
    names = (exclude,) if isinstance(exclude, str) else exclude or ()
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise UsageError("exclude takes the name of a column, or a list of names.")
    return tuple(names)


def without(dataset: Dataset, exclude: Sequence[str]) -> tuple[Dataset, list[str]]:
    """Hide these columns, and text columns named like credentials. Also return notes that say so."""
    database = dataset.database
    types = {table: database.column_types(table) for table in database.tables}
    spellings = {
        (table, name): {name.lower(), f"{table}.{name}".lower()} for table in types for name in types[table]
    }
    asked = {name.lower() for name in exclude}
    if unknown := [name for name in exclude if not any(name.lower() in s for s in spellings.values())]:
        names = listed(list(dataset.schema), 30)
        raise UsageError(f"exclude names {unknown[0]!r}, which is no column. There are {names}.")
    chosen = {key for key, spelled in spellings.items() if spelled & asked}
    secret = {(t, name) for t, name in spellings if types[t][name] == "VARCHAR" and is_secret_column(name)}
    if not (chosen or secret):
        return dataset, []
    queries, hidden, has_shifted = {}, dict[str, set[str]](), False
    for table, rows in database.tables.items():
        # The first table has two names.
        gone = hidden[table] = {name for other, name in chosen | secret if database.tables[other] == rows}
        is_log = types[table].keys() >= set(COLUMNS)
        gone |= _FROM_MESSAGE & types[table].keys() if is_log and "message" in gone else set()
        if gone == types[table].keys():
            raise UsageError(f"No column of {table} is left once {listed(sorted(gone))} is left out.")
        if gone:
            rows, is_shifted = _without_shifted(database, rows, types[table], gone)
            queries[table], has_shifted = (
                _rows_without(rows, types[table], gone, is_log),
                has_shifted or is_shifted,
            )
    said = [
        f"{words}: {listed(sorted({name for _, name in keys}), 20)}."
        for words, keys in (
            ("Excluded from the analysis", chosen),
            ("Left out as they seem to hold credentials (rename a column to keep it)", secret - chosen),
        )
        if keys
    ]
    if any(table.kind == "log" and hidden[table.name] for table in dataset.members):
        said.append(f"Where a record's other text repeats such a value, it reads {EXCLUDED}.")
    if has_shifted:
        said.append("In rows with more cells than the header, the text after such a column is left out too.")
    all_hidden = set[str]().union(*hidden.values())
    tables = [_table_without(table, hidden[table.name], all_hidden) for table in dataset.members]
    narrowed = with_tables(dataset, tables, database.showing(queries))
    if dropped := len(dataset.notes) - len(narrowed.notes):
        said.append(f"{counted(dropped, 'note')} on how such columns were read can be seen with rlm.read.")
    return narrowed, said


def _table_without(table: Table, hidden: set[str], all_hidden: set[str]) -> Table:
    """Describe a table without its `hidden` columns, and with no mention of those hidden in any table."""
    needed = {"log": COLUMNS, "text": documents.SCHEMA, "timeseries": table.schema}.get(table.kind, ())
    pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, all_hidden))})(?!\w)"
    return replace(
        table,
        kind="table" if hidden.intersection(needed) else table.kind,
        schema=pl.Schema({name: dtype for name, dtype in table.schema.items() if name not in hidden}),
        source_column=None if table.source_column in hidden else table.source_column,
        notes=tuple(note for note in table.notes if not re.search(pattern, note)),
        criteria=tuple(
            "by a column that is excluded" if re.search(pattern, words, re.IGNORECASE) else words
            for words in table.criteria
        ),
        # A line that could not be split into columns may hold any of them.
        rejects=table.rejects.with_columns(
            text=pl.lit(EXCLUDED), reason=pl.col("reason").str.replace_many(sorted(all_hidden), [EXCLUDED])
        ),
    )


def _without_shifted(
    database: Database, rows: str, types: dict[str, str], gone: set[str]
) -> tuple[str, bool]:
    """Blank the later text of overlong rows, into which a stray separator may have shifted a value."""
    names = list(types)
    unnamed = [quote(name) for i, name in enumerate(names, 1) if name == f"column_{i}"]
    first = min(map(names.index, gone))
    after = [quote(name) for name in names[first + 1 :] if types[name] == "VARCHAR"]
    if not after or unnamed[-1:] != [quote(names[-1])] or len(unnamed) == len(names):
        return rows, False
    is_long = f"({' OR '.join(f'{name} IS NOT NULL' for name in unnamed)})"
    if database.query(f"SELECT avg({is_long}::INTEGER) > 0.5 FROM ({rows})").item():
        return rows, False
    emptied = ", ".join(f"if({is_long}, NULL, {name}) AS {name}" for name in after)
    return f"SELECT * REPLACE ({emptied}) FROM ({rows})", True


def _rows_without(rows: str, types: dict[str, str], gone: set[str], is_log: bool) -> str:
    """Drop the columns. In a log, also scrub their values from the other text, which often repeats them."""
    texts = [
        quote(n) for n in types if is_log and types[n] == "VARCHAR" and n not in {*gone, "level", "source"}
    ]
    for name in sorted(gone - {"level", "line", "end_line", "template_id"}) if texts else ():
        value = f"{quote(name)}::VARCHAR"
        scrubbed = (
            f"CASE WHEN length({value}) >= {_SHORTEST_SCRUBBED} AND contains(lower({text}), lower({value}))"
            f" THEN CASE WHEN contains(lower(replace({text}, {value}, '')), lower({value}))"
            # A pattern that differs by row is slow, so it is kept for a value in another case.
            f" THEN regexp_replace({text}, regexp_escape({value}), '{EXCLUDED}', 'gi')"
            f" ELSE replace({text}, {value}, '{EXCLUDED}') END ELSE {text} END AS {text}"
            for text in texts
        )
        rows = f"SELECT * REPLACE ({', '.join(scrubbed)}) FROM ({rows})"
    return f"SELECT * EXCLUDE ({', '.join(map(quote, sorted(gone)))}) FROM ({rows})"
