"""A Dataset as an analysis sees it: without the excluded columns, and with its secrets masked."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import counted, listed
from rlm_frames.engine.database import Database
from rlm_frames.engine.masking import masked, masked_texts
from rlm_frames.engine.sql import quote
from rlm_frames.engine.store import Store, stored_name
from rlm_frames.reading import documents
from rlm_frames.reading.credential_columns import credential_columns
from rlm_frames.reading.dataset import Dataset, with_tables
from rlm_frames.reading.filters import masked_condition
from rlm_frames.reading.logs.log_table import COLUMNS
from rlm_frames.reading.repeats import EXCLUDED, without_repeats
from rlm_frames.reading.state import OWN_VALUE
from rlm_frames.reading.table import Table

_FROM_MESSAGE = {"template", "exception", "exception_message", "cause"}
_BOOKKEEPING = {"level", "source", "line", "end_line", "template_id"}


def require_names(exclude: str | Sequence[str] | None) -> tuple[str, ...]:
    names = (exclude,) if isinstance(exclude, str) else exclude or ()
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise UsageError("exclude takes the name of a column, or a list of names.")
    return tuple(names)


def without(dataset: Dataset, exclude: Sequence[str], *, masks: bool = True) -> tuple[Dataset, list[str]]:
    """Hide these columns, those of credentials, and every secret. Also return notes on the hidden columns.

    Only a comparison with the figures of an earlier release does without the `masks`.
    """
    return _without(dataset, exclude, masks, has_own_values=False)


def with_own_values(dataset: Dataset, exclude: Sequence[str]) -> Dataset:
    """Show the tables as `without` does. One that it alters also carries the user's own values.

    A run's query then selects the rows that it did, and `own_values` unmasks them. It is for the user alone.
    """
    return _without(dataset, exclude, True, has_own_values=True)[0]


def own_values(rows: pl.DataFrame, order: Sequence[str]) -> pl.DataFrame:
    """Put the own values that these rows carry in their columns' places, or by `order` if those are gone."""
    own = {name: name.removeprefix(OWN_VALUE) for name in rows.columns if name.startswith(OWN_VALUE)}
    names = [name for name in rows.columns if name not in own]
    for name in (name for name in own.values() if name not in names):
        later = order[order.index(name) :] if name in order else ()
        names.insert(next((i for i, other in enumerate(names) if other in later), len(names)), name)
    return rows.drop(own.values(), strict=False).rename(own)[names]


def _without(
    dataset: Dataset, exclude: Sequence[str], masks: bool, has_own_values: bool
) -> tuple[Dataset, list[str]]:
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
    queries, hidden, secret = dict[str, str](), dict[str, set[str]](), set[str]()
    has_shifted = has_repeats = False
    for member in dataset.members:
        table, rows, kinds = member.name, database.tables[member.name], types[member.name]
        # The first table has two names.
        aliases = [name for name in database.tables if database.tables[name] == rows]
        is_log = kinds.keys() >= set(COLUMNS)
        excluded = {name for other, name in chosen if other in aliases}
        excluded |= _FROM_MESSAGE & kinds.keys() if is_log and "message" in excluded else set()
        credentials = credential_columns(database, table, kinds) - excluded
        gone, secret = hidden.setdefault(table, excluded | credentials), secret | credentials
        if gone == kinds.keys():
            raise UsageError(f"No column of {table} is left once {listed(sorted(gone))} is left out.")
        added = _BOOKKEEPING if member.kind in ("log", "text") else {member.source_column}
        is_altered = gone or database.store.has_twins(table)
        own = (
            [name for name in kinds if name not in {*excluded, *added}]
            if has_own_values and is_altered
            else []
        )
        rows = _masked(database.store, table, rows, kinds, own) if masks else rows
        if gone:
            rows, is_shifted = _without_shifted(database, rows, kinds, gone)
            kept = [name for name in kinds if name not in gone and name not in added]
            rows, is_repeated = without_repeats(database, rows, kinds, gone - (added - {"source"}), kept)
            rows = f"SELECT * EXCLUDE ({', '.join(map(quote, sorted(gone)))}) FROM ({rows})"
            has_shifted, has_repeats = has_shifted or is_shifted, has_repeats or is_repeated
        queries |= dict.fromkeys(aliases, rows)
    said = [
        f"{words}: {listed(sorted(names), 20)}."
        for words, names in (
            ("Excluded from the analysis", {name for _, name in chosen}),
            ("Left out as they seem to hold credentials (rename a column to keep it)", secret),
        )
        if names
    ]
    if has_repeats:
        said.append(f"Where another column of a row repeats such a value, it reads {EXCLUDED}.")
    if has_shifted:
        said.append("In rows with more cells than the header, the text after such a column is left out too.")
    all_hidden = set[str]().union(*hidden.values())
    tables = [_table_without(table, hidden[table.name], all_hidden) for table in dataset.members]
    narrowed = with_tables(
        dataset, [_described_masked(one, all_hidden) for one in tables], database.showing(queries)
    )
    if all_hidden and (dropped := len(dataset.notes) - len(narrowed.notes)):
        said.append(f"{counted(dropped, 'note')} on how such columns were read can be seen with rlm.read.")
    return narrowed, said


def _masked(store: Store, table: str, rows: str, columns: Collection[str], own: Sequence[str]) -> str:
    """Put the masked cells beneath a table's filters, so that those keep the rows that they chose."""
    stored, names = store.tables[table], list(columns)
    carried = (f"{stored_name(names.index(name))} AS {quote(OWN_VALUE + name)}, " for name in own)
    return rows.replace(stored, store.masked[stored].replace("SELECT ", f"SELECT {''.join(carried)}", 1))


def _described_masked(table: Table, hidden: set[str]) -> Table:
    """Mask the text that a table's description took from its file or from its filters."""
    condition = table.condition and masked_condition(table.condition, hidden)
    return replace(
        table,
        notes=tuple(map(masked, table.notes)),
        condition=condition,
        rejects=table.rejects.with_columns(masked_texts(table.rejects[name]) for name in ("text", "reason")),
    )


def _table_without(table: Table, hidden: set[str], all_hidden: set[str]) -> Table:
    """Describe a table without its `hidden` columns, and with no mention of those hidden in any table."""
    if not all_hidden:
        return table
    needed = {"log": COLUMNS, "text": documents.SCHEMA, "timeseries": table.schema}.get(table.kind, ())
    pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, all_hidden))})(?!\w)"
    # The words for a long condition are cut, perhaps before the column's name.
    reads_hidden = bool(re.search(pattern, table.condition or "", re.IGNORECASE))
    return replace(
        table,
        kind="table" if hidden.intersection(needed) else table.kind,
        schema=pl.Schema({name: dtype for name, dtype in table.schema.items() if name not in hidden}),
        source_column=None if table.source_column in hidden else table.source_column,
        notes=tuple(note for note in table.notes if not re.search(pattern, note)),
        criteria=tuple(
            "by a column that is excluded"
            if re.search(pattern, words, re.IGNORECASE) or (reads_hidden and words.endswith("…"))
            else words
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
