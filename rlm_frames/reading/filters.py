"""Apply one filter to the tables of a Dataset.

A filter is a dict of JSON values, in one of three shapes:

    {"kind": "where", "condition": "level = 'ERROR'"}
    {"kind": "between", "since": "2025-03-03", "until": None, "column": None}
    {"kind": "last", "duration": "2h", "column": None}

It is evaluated once, and the database then keeps the numbers of the rows that passed. A `where` whose result
depends on chance or on the clock also records those numbers under "kept", so that it can be repeated.
One whose condition holds a secret is marked "secret", and is saved as {"kind": "rows", "rows": ...}.
So is one that compares an excluded column with a constant.
"""

import base64
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
lazy import numpy as np

from rlm_frames.base.errors import QueryError, UsageError
from rlm_frames.base.formatting import clipped, counted, span
from rlm_frames.base.settings import current_settings
from rlm_frames.engine.database import Database
from rlm_frames.engine.masking import MASK, masked
from rlm_frames.engine.scope import row_bits
from rlm_frames.engine.sql import NUMBERED, READS_THE_CLOCK, ROW, TABLE, literal, mentions, numbered, quote
from rlm_frames.reading.credential_columns import credential_columns
from rlm_frames.reading.table import Table
from rlm_frames.reading.time_columns import time_column, time_columns
from rlm_frames.reading.time_windows import Window, time_span, window_between, window_of_last

Filter = Mapping[str, Any]
Filtered = tuple[list[Table], Database]
_MOST_MASK_BYTES = 2**31 // 8
_CONSTANT = re.compile(r"""(?s)("(?:[^"]|"")*")|'(?:[^']|'')*'|(\$\w*\$).*?\2|(?<!\w)\d[\w.]*""")
_MOST_LISTED_ROWS = 200
_IS_RANDOM = re.compile(r'(?i)(?:random|uuid\w*)"?\s*\(|using\s+sample|tablesample')


def apply_filter(tables: Sequence[Table], database: Database, spec: Filter) -> Filtered:
    match spec:
        case {"kind": "where", "condition": condition}:
            return _where(tables, database, condition, spec.get("kept"))
        case {"kind": "rows", "rows": str() as packed}:
            rows = database.query(f"SELECT {ROW} FROM {NUMBERED}")[ROW]
            rows = rows.filter(rows.is_in(_unpacked(packed).implode()))
            words = "by a condition that holds a private value"
            return [_narrowed(tables[0], rows, spec, literal(MASK), words), *tables[1:]], database.only(rows)
        case {"kind": "between", "since": None, "until": None}:
            return list(tables), database
        case {"kind": "between", "since": str() | None as since, "until": str() | None as until}:
            column = time_column(tables[0], database, spec.get("column"))
            return _within(tables, database, window_between(database, column, since, until), spec)
        case {"kind": "last", "duration": duration}:
            column = time_column(tables[0], database, spec.get("column"))
            return _within(tables, database, window_of_last(database, column, duration), spec)
    raise UsageError(f"{clipped(repr(spec), 200)} is no filter. Take them from Dataset.filters.")


def masked_condition(condition: str, hidden: Collection[str] = ()) -> str:
    """Mask the secrets in a condition. If it reads a `hidden` column, any constant may be a value of that."""
    is_private = any(mentions(condition, quote(name)[1:-1]) for name in hidden)

    def shown(constant: re.Match[str]) -> str:
        if column := constant[1]:
            return column
        if is_private:
            return literal(MASK)
        # A secret ends with its constant, and the SQL around the constant is none.
        return f"'{masked(constant[0][1:-1])}'" if constant[0][0] == "'" else masked(constant[0])

    return _CONSTANT.sub(shown, condition)


def condition_for_a_script(table: Table, database: Database) -> str | None:
    """A condition with masks would choose other rows, so the numbers of its rows take its place."""
    if MASK not in (table.condition or ""):
        return table.condition
    rows = database.query(f"SELECT {ROW} FROM {quote(numbered(table.name))} ORDER BY 1")[ROW]
    if 0 < len(rows) <= _MOST_LISTED_ROWS:
        return f"{ROW} IN ({', '.join(map(str, rows))})"
    # The byte at the end stands for all later rows.
    bits = row_bits(rows) + b"\0"
    place = f"least({ROW}, {8 * len(bits) - 1})::INTEGER"
    return f"get_bit(from_base64('{base64.b64encode(bits).decode()}')::BIT, {place}) = 1"


def _narrowed(table: Table, rows: pl.Series, spec: Filter, condition: str, words: str) -> Table:
    return replace(
        table,
        height=len(rows),
        filtered_out=table.filtered_out + table.height - len(rows),
        filters=(*table.filters, spec),
        passed=(*table.passed, _packed(rows)),
        condition=" AND ".join(filter(None, [table.condition, f"({condition})"])),
        criteria=(*table.criteria, words),
    )


def _where(tables: Sequence[Table], database: Database, given: object, kept: Any) -> Filtered:
    first, *others = tables
    if not isinstance(given, str) or not given.strip():
        raise UsageError("where takes an SQL condition as text, such as \"level = 'ERROR'\".")
    shown = clipped(" ".join(masked_condition(given).split()), 200)
    spec: dict[str, Any] = {"kind": "where", "condition": given}
    try:
        condition, subquery_tables = database.lone_condition(given)
        if _IS_RANDOM.search(condition) or READS_THE_CLOCK.search(condition):
            digest = _digest(first, database, condition)
            is_recorded = isinstance(kept, Mapping) and kept.get("digest") == digest
            rows = _unpacked(kept.get("rows")) if is_recorded else _matching(first, database, condition)
            spec["kept"] = {"digest": digest, "rows": _packed(rows)}
        else:
            rows = _matching(first, database, condition)
        if masked_condition(given, _credentials_in(first, database, given)) != given:
            spec["secret"] = True
    except QueryError as error:
        cause = " ".join(str(error).partition("\nLINE ")[0].split())
        raise QueryError(f"Cannot filter by {shown}: {cause}") from error
    if rows.is_empty():
        raise UsageError(f"No row is left: none of {counted(first.height, first.row_noun)} meets {shown}.")
    standalone = _on_unfiltered(condition, subquery_tables, tables)
    return [_narrowed(first, rows, spec, standalone, f"where {shown}"), *others], database.only(rows)


def _credentials_in(table: Table, database: Database, condition: str) -> set[str]:
    named = {
        name: kind for name, kind in database.column_types(table.name).items() if mentions(condition, name)
    }
    return credential_columns(database, table.name, named)


def filters_to_save(table: Table, hidden: Collection[str]) -> tuple[Filter, ...]:
    """Put the numbers of its rows in the place of each filter that holds a secret or a `hidden` value."""

    def is_private(spec: Filter) -> bool:
        condition: str = spec.get("condition", "")
        return "secret" in spec or masked_condition(condition, hidden) != condition

    return tuple(
        {"kind": "rows", "rows": rows} if is_private(spec) else spec
        for spec, rows in zip(table.filters, table.passed, strict=True)
    )


def are_applied(filters: Sequence[Filter], table: Table) -> bool:
    """Tell whether these are the table's filters, as they were given or as they are saved."""
    return len(filters) == len(table.filters) and all(
        spec in (own, {"kind": "rows", "rows": rows})
        for spec, own, rows in zip(filters, table.filters, table.passed, strict=True)
    )


def _qualifier(table: Table, condition: str) -> str | None:
    """Return the name with which a condition qualifies the table's columns, as in `orders.total`."""
    names = (table.name, TABLE)
    return next((n for n in names if re.search(rf'(?i)(?<!\w){re.escape(n)}"?\.', condition)), None)


def _cells(table: Table, condition: str) -> list[str]:
    """List the columns that a condition may read."""
    return [quote(name) for name in table.schema if quote(name.lower())[1:-1] in condition.lower()]


def _matching(table: Table, database: Database, condition: str) -> pl.Series:
    alias = quote(_qualifier(table, condition) or TABLE)
    query = f"SELECT {ROW} FROM {NUMBERED} AS {alias} WHERE {condition}"
    return database.select(query, timeout=current_settings().query_timeout).frame[ROW]


def _on_unfiltered(condition: str, named: set[str], tables: Sequence[Table]) -> str:
    """Rewrite a condition to mean the same on the unfiltered table, whatever alias that has.

    `named` are the tables that its subqueries read, which must see the earlier filters.
    """
    first = tables[0]
    by_name = {TABLE: first} | {table.name.lower(): table for table in tables}
    views = [
        f"{quote(name)} AS (FROM {quote(table.name)}{f' WHERE {table.condition}' * bool(table.condition)})"
        for name, table in by_name.items()
        if name in named and (table.condition or name != table.name.lower())
    ]
    before, after = f"WITH {', '.join(views)} " * bool(views), ""
    if (alias := _qualifier(first, condition)) and (cells := _cells(first, condition)):
        after = f" FROM (SELECT {', '.join(cells)}) AS {quote(alias)}"
    return f"({before}SELECT {condition}{after})" if before or after else condition


def _digest(table: Table, database: Database, condition: str) -> str:
    """Identify the rows and the columns that a condition reads, alike in every version of DuckDB."""
    cells = ", ".join([ROW, *_cells(table, condition)])
    query = f"SELECT sum(md5_number_lower(concat_ws(chr(31), {cells})))::VARCHAR FROM {NUMBERED}"
    return str(database.query(query).item())


def _packed(rows: pl.Series) -> str:
    return base64.b64encode(zlib.compress(row_bits(rows))).decode()


def _unpacked(text: str) -> pl.Series:
    try:
        bits = zlib.decompressobj().decompress(base64.b64decode(text), _MOST_MASK_BYTES)
    except (TypeError, ValueError, zlib.error) as error:
        raise UsageError(
            "The rows that a filter recorded are damaged. Apply it afresh with where."
        ) from error
    return pl.Series(ROW, np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8))))


def _within(tables: Sequence[Table], database: Database, window: Window, spec: Filter) -> Filtered:
    """Cut the first table to a window, and with it the other logs and time series."""
    first, narrowed = _cut(tables[0], database, window, spec)
    if not first.height:
        reach = span(*time_span(database, window.column))
        raise UsageError(f"No row is left with {window.words}. The data runs from {reach}.")
    result = [first]
    for table in tables[1:]:
        if _follows_the_window(table, first, database):
            own = window.on(time_column(table, database))
            table, narrowed = _cut(table, narrowed, own, {"kind": "where", "condition": own.condition})
        elif time_columns(table, database):
            note = f"{table.name} keeps all its rows, as a filter by time would break joins to it."
            table = replace(table, notes=tuple(dict.fromkeys([*table.notes, note])))
        result.append(table)
    return result, narrowed


def _cut(table: Table, database: Database, window: Window, spec: Filter) -> tuple[Table, Database]:
    source, words = quote(numbered(table.name)), window.words
    rows = database.query(f"SELECT {ROW} FROM {source} WHERE {window.condition}")[ROW]
    if undated := database.query(f"SELECT count(*) FROM {source} WHERE {window.column.sql} IS NULL").item():
        words += f", which leaves out {counted(undated, table.row_noun)} with no {window.column.name}"
    return _narrowed(table, rows, spec, window.condition, words), database.only(rows, table.name)


def _follows_the_window(table: Table, first: Table, database: Database) -> bool:
    """Tell a log or a time series from a table that rows are looked up in, such as customers by id."""
    if table.kind == "log":
        return bool(database.query(f"SELECT count(timestamp) FROM {quote(table.name)}").item())
    if table.kind != "timeseries":
        return False
    labels = (name for name, dtype in table.schema.items() if not (dtype.is_float() or dtype.is_temporal()))
    keys = [f"count(DISTINCT {quote(name)}) = count(*)" for name in labels if _is_key(name, first)]
    return not (keys and database.query(f"SELECT {' OR '.join(keys)} FROM {quote(table.name)}").item())


def _is_key(name: str, first: Table) -> bool:
    return name in first.schema or bool(re.search(r"(?i:(?:^|[\W_])(?:id|key))$|[a-z]I[dD]$", name))
