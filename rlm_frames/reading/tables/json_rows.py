"""JSON and JSON Lines as a table of text, with nested fields flattened to dotted names."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.base.formatting import listed
from rlm_frames.engine.sql import distinct_names
from rlm_frames.reading.files import TextFile
from rlm_frames.reading.spool import Spool
from rlm_frames.reading.state import LINE, ReadState, require_width
from rlm_frames.reading.tables.columns import TextTable

MAX_DEPTH = 64
_BATCH_RECORDS = 50_000
_Record = dict[str, Any]


class _Number(str):
    """A JSON number kept as text, so that a 20-digit id loses no digit."""


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=_Number, strict=False)


def parse_object(line: str) -> _Record | None:
    try:
        record = _DECODER.decode(line.strip("\0"))
    except ValueError, RecursionError:
        return None
    return record if isinstance(record, dict) else None


def read_json_lines(text: TextFile, state: ReadState) -> TextTable:
    state.note(f"read as {text.encoding} JSON Lines.", text.name)
    unread: list[tuple[int, str]] = []

    def records() -> Iterator[tuple[int, _Record]]:
        lines = (
            line for block in text.blocks(errors="replace") for line in block.removesuffix("\n").split("\n")
        )
        for number, line in enumerate(lines, 1):
            if (record := parse_object(line)) is None:
                unread.append((number, line))
            else:
                yield number, record

    table = _table(text.name, records(), state)
    lines = pl.DataFrame(unread, {LINE: pl.Int64, "text": pl.String}, orient="row")
    state.reject_lines(text.name, lines, "not a whole JSON object")
    return table


def read_json_document(text: TextFile, state: ReadState) -> TextTable:
    """Read a list of objects, wherever it stands. A row's line is its place in that list."""
    content = "".join(text.blocks())
    values, position = [], 0
    try:
        while (position := json.decoder.WHITESPACE.match(content, position).end()) < len(content):  # type: ignore[attr-defined]
            value, position = _DECODER.raw_decode(content, position)
            values.append(value)
    except json.JSONDecodeError as error:
        raise ReadError(f"{text.name} is not valid JSON: {error.msg} at line {error.lineno}.") from error
    except RecursionError as error:
        raise _too_deep(text.name) from error
    document: Any = values[0] if len(values) == 1 else values
    path, records = _find_records(document)
    state.note(
        f"read as {text.encoding} JSON" + (f", from the list under {path} alone." if path else "."), text.name
    )
    if path and (others := [name for name, _ in _lists_of_objects(document, "", 3) if name != path]):
        state.doubt("loss", f"the records under {listed(others)} were not read.", text.name)
    return _table(text.name, enumerate(records, 1), state)


def _find_records(document: Any) -> tuple[str, list[_Record]]:
    if isinstance(document, list):
        if document and all(isinstance(row, list) for row in document):
            return "", [{f"column_{i}": value for i, value in enumerate(row, 1)} for row in document]
        return "", [row if isinstance(row, dict) else {"value": row} for row in document]
    if not isinstance(document, dict) or not document:
        return "", []
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = distinct_names(map(str, document["columns"]))
        if all(isinstance(row, list) and len(row) == len(names) for row in document["data"]):
            return "", [dict(zip(names, row, strict=True)) for row in document["data"]]
    if lists := list(_lists_of_objects(document, "", 3)):
        return max(lists, key=lambda found: (found[0] == "data", len(found[1])))
    columns = list(document.values())
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return "", [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    if all(isinstance(column, dict) for column in columns):
        # pandas writes each column as an object from row number to value.
        if all(key.isdigit() for key in columns[0]) and all(c.keys() == columns[0].keys() for c in columns):
            return "", [{name: column[key] for name, column in document.items()} for key in columns[0]]
        key_name = distinct_names(["key"], {name for row in columns for name in row})[0]
        return "", [{key_name: key, **row} for key, row in document.items()]
    return "", [document]


def _lists_of_objects(node: _Record, prefix: str, depth: int) -> Iterator[tuple[str, list[_Record]]]:
    for key, value in node.items():
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            yield prefix + key, value
        elif isinstance(value, dict) and depth:
            yield from _lists_of_objects(value, f"{prefix}{key}.", depth - 1)


def _table(source: str, records: Iterable[tuple[int, _Record]], state: ReadState) -> TextTable:
    spool = Spool(state.workspace)
    paths: dict[tuple[str, ...], str] = {}
    lines: list[int] = []
    columns: dict[tuple[str, ...], tuple[list[int], list[str | None]]] = {}

    def add(record: _Record, prefix: tuple[str, ...]) -> None:
        if len(prefix) > MAX_DEPTH:
            raise _too_deep(source)
        for key, value in record.items():
            path = (*prefix, key)
            if type(value) is dict:
                add(value, path)
                continue
            if path not in columns:
                columns[path] = ([], [])
                paths.setdefault(path, f"c{len(paths)}")
                require_width(source, len(paths))
            rows, values = columns[path]
            rows.append(len(lines))
            values.append(value if value is None or isinstance(value, str) else _written(value, source))

    def flush() -> None:
        filled = [_column(paths[path], rows, values, len(lines)) for path, (rows, values) in columns.items()]
        spool.append(pl.DataFrame([pl.Series(LINE, lines, pl.Int64), *filled]))
        lines.clear()
        columns.clear()

    for line, record in records:
        add(record, ())
        lines.append(line)
        if len(lines) == _BATCH_RECORDS:
            flush()
    flush()
    return TextTable.of_spool(source, spool, {held: _valid(".".join(path)) for path, held in paths.items()})


def _column(name: str, rows: list[int], values: list[str | None], height: int) -> pl.Series:
    try:
        texts = pl.Series(name, values, pl.String)
    except UnicodeEncodeError:
        texts = pl.Series(name, [value and _valid(value) for value in values], pl.String)
    texts = texts.set(texts == "", None)
    return texts if len(rows) == height else texts.clear(height).scatter(rows, texts)


def _valid(text: str) -> str:
    """Replace lone surrogates, which JSON can escape but UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def _written(value: Any, source: str, depth: int = 0) -> str:
    """Write a list or a truth value back as JSON."""
    if depth > MAX_DEPTH:
        raise _too_deep(source)
    if isinstance(value, list):
        return "[" + ", ".join(_written(item, source, depth + 1) for item in value) + "]"
    if isinstance(value, dict):
        fields = (f"{_written(k, source)}: {_written(v, source, depth + 1)}" for k, v in value.items())
        return "{" + ", ".join(fields) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _too_deep(source: str) -> ReadError:
    return ReadError(f"{source} is nested more than {MAX_DEPTH} levels deep, which is the limit.")
