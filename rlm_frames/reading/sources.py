"""Tell from its content what a file is, and hand it to its reader."""

import itertools
import re
from collections.abc import Sequence
from functools import partial

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.engine.sql import distinct_names
from rlm_frames.reading.documents import are_documents, document_rows, is_document, is_prose
from rlm_frames.reading.files import File, TextFile, as_text
from rlm_frames.reading.frames import read_frame
from rlm_frames.reading.logs.format_detection import PLAIN_LINES, detect_format
from rlm_frames.reading.logs.formats import LogFormat
from rlm_frames.reading.logs.lines import sample_lines
from rlm_frames.reading.logs.log_table import LogFile, log_rows
from rlm_frames.reading.logs.records import text_log
from rlm_frames.reading.logs.splitting import LogRange, split_log
from rlm_frames.reading.logs.structured import is_logfmt, read_logfmt, structured_log
from rlm_frames.reading.state import ReadState, Rows
from rlm_frames.reading.tables.columns import TextTable, typed_rows
from rlm_frames.reading.tables.delimited import read_delimited
from rlm_frames.reading.tables.dialect import Dialect, find_dialect
from rlm_frames.reading.tables.json_rows import parse_object, read_json_document, read_json_lines
from rlm_frames.reading.tables.layout import cut_out_table
from rlm_frames.reading.tables.workbook import read_sheet

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TABLE_NAME = re.compile(r"(?i)\.(csv|tsv|tab|psv)(\.(gz|bz2|zst))?$")
_JSON_NAME = re.compile(r"(?i)\.json(\.(gz|bz2|zst))?$")
_LOG_NAME = re.compile(r"(?i)(log|\.out|\.err)([.-][\d.-]+)?(\.(gz|bz2|zst))?$")
_AMONG_DATA = "a document among files of data"
_Part = TextTable | LogFile | list[LogRange] | pl.LazyFrame | TextFile


def read_files(files: Sequence[File], state: ReadState) -> Rows:
    options, parts = state.options, dict[str, _Part]()
    is_told = options.format or options.separator or options.pattern or options.header is not None
    named = set() if is_told else set(filter(is_document, files))
    if options.format == "text" or are_documents(files, named):
        return document_rows(files, state)
    data = [file for file in files if file not in named]
    workers = state.executor.workers if state.workspace.is_shared else 0
    for file, part in zip(data, state.map(partial(_read_file, workers), data, "Reading files"), strict=True):
        if part is None:
            state.note("empty.", file.name)
        else:
            parts[file.name] = part
    tables = [part for part in parts.values() if isinstance(part, TextTable)]
    logs = [part for part in parts.values() if isinstance(part, LogFile | list)]
    scans = {name: part for name, part in parts.items() if isinstance(part, pl.LazyFrame)}
    if not parts and not named:
        return Rows(pl.Schema(), ())
    prose = [part for part in parts.values() if isinstance(part, TextFile)]
    if len(prose) == len(parts):
        return document_rows([file for file in files if file in named or file.name in parts], state)
    for file in filter(named.__contains__, files):
        state.skip(file.name, _AMONG_DATA)
    for text in prose:
        state.skip(text.name, _AMONG_DATA)
        del parts[text.name]
    if len(tables) == len(parts):
        return typed_rows(tables, state)
    if len(logs) == len(parts):
        return log_rows(_read_ranges(logs, state), state)
    if len(scans) == len(parts):
        return _united(scans, state)
    kinds = {
        word: [name for name, part in parts.items() if isinstance(part, kind)]
        for word, kind in (("a table", TextTable), ("a log", (LogFile, list)), ("Parquet", pl.LazyFrame))
    }
    found = " and ".join(f"{names[0]} is {kind}" for kind, names in kinds.items() if names)
    raise ReadError(
        f"These files cannot be read as one: {found}. Choose one kind with a glob, or pass format=."
    )


def _read_ranges(logs: Sequence[LogFile | list[LogRange]], state: ReadState) -> list[LogFile]:
    unread = [byte_range for log in logs if isinstance(log, list) for byte_range in log]
    read = iter(
        state.map(
            lambda byte_range, own: text_log(byte_range.text, byte_range.form, own), unread, "Parsing logs"
        )
    )
    return [
        one for log in logs for one in (itertools.islice(read, len(log)) if isinstance(log, list) else [log])
    ]


def _read_file(workers: int, file: File, state: ReadState) -> _Part | None:
    """Read one file. With `workers`, a large log is returned as byte ranges for them to parse."""
    if file.starts_with(b"PAR1\x15"):
        return pl.scan_parquet(file.path, glob=False)
    if file.starts_with(*_WORKBOOKS):
        return cut_out_table(read_sheet(file, state), state)
    return _read_text(as_text(file, state.options.encoding), workers, state)


def _read_text(text: TextFile, workers: int, state: ReadState) -> _Part | None:
    options = state.options
    head = next(text.blocks(errors="replace"), "")
    if not head.strip("\0 \t\n"):
        return None
    if not state.options.encoding and not text.encoding.startswith(("ascii", "utf")):
        state.note(
            f"the encoding {text.encoding} is a guess; if letters look wrong, pass encoding=.", text.name
        )
    lines = sample_lines(head)
    is_table = options.format == "table" or bool(options.separator) or options.header is not None
    is_log = options.format == "log" or bool(options.pattern or options.time_format)
    may_be_log = is_log or not (is_table or options.format or _TABLE_NAME.search(text.name))

    if not is_table and not options.pattern:
        starts_json = re.match(r'\s*(\[\s*([\[{"\]]|[-\d.]+\s*,)|\{\s*["}])', head)
        objects = [parse_object(line) for line in lines.head(200)]
        if len(lines) > 1 and sum(record is not None for record in objects) > len(objects) / 2:
            table = read_json_lines(text, state)
            return (structured_log(table, text.file.modified, state, is_log) if may_be_log else None) or table
        is_json = options.format == "json" or (_JSON_NAME.search(text.name) and not is_log)
        if is_json or (starts_json and not is_log and not _is_log_line(lines)):
            return read_json_document(text, state)
        if may_be_log and is_logfmt(lines):
            return structured_log(read_logfmt(text, state), text.file.modified, state, is_log=True)

    dialect = find_dialect(head, options)
    if may_be_log:
        log_format = detect_format(lines, options)
        is_named_log = bool(_LOG_NAME.search(text.name))
        if is_log or (
            (log_format or is_named_log) and not _is_table(dialect, lines[0], log_format, is_named_log)
        ):
            form = log_format or PLAIN_LINES
            cut = split_log(text, form, lines, workers, state) if workers else []
            return cut if cut[1:] else text_log(text, form, state)
        if not is_table and (dialect.width == 1 or dialect.agreement <= 0.8) and is_prose(lines):
            return text
    return cut_out_table(read_delimited(text, dialect, state), state)


def _is_table(dialect: Dialect, first_line: str, log_format: LogFormat | None, is_named_log: bool) -> bool:
    """Tell a table with times from a log: its first line has no time, and its rows agree in width."""
    if dialect.width == 1 or dialect.agreement <= 0.8 or (log_format and log_format.is_known):
        return False
    has_header = dialect.agreement > 0.95 and not re.search(r"\d\d:\d\d|\d{6}", first_line)
    return has_header or not (is_named_log or (log_format and log_format.has_level))


def _is_log_line(lines: pl.Series) -> bool:
    return bool(re.match(r"\[[^\]]*\] +\w", lines[0]))


def _united(scans: dict[str, pl.LazyFrame], state: ReadState) -> Rows:
    if len(scans) == 1:
        return read_frame(next(iter(scans.values())), state)
    (source,) = distinct_names(
        ["source"], {name for scan in scans.values() for name in scan.collect_schema()}
    )
    united = pl.concat(
        [s.with_columns(pl.lit(n).alias(source)) for n, s in scans.items()], how="diagonal_relaxed"
    )
    rows = read_frame(united.select(pl.all().exclude(source), source), state)
    return Rows(rows.schema, rows.parts, source_column=source)
