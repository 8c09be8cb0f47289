"""Delimited text as a grid of cells, each row with its line in the file."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from rlm_frames.base.errors import ReadError
from rlm_frames.base.formatting import counted
from rlm_frames.reading.files import BLOCK_CHARS, MAX_LINE_CHARS, TextFile
from rlm_frames.reading.spool import in_parallel
from rlm_frames.reading.state import LINE, ReadState, require_width
from rlm_frames.reading.tables.dialect import ONE_COLUMN, SEPARATORS, Dialect, single_spaced
from rlm_frames.reading.tables.grid import Grid, cell, grid_of, trimmed
from rlm_frames.reading.tables.quoting import Quoting


def read_delimited(text: TextFile, dialect: Dialect, state: ReadState) -> Grid:
    require_width(text.name, dialect.width)
    parted = (SEPARATORS | {" ": "spaces"}).get(dialect.separator, repr(dialect.separator))
    layout = "one column" if dialect.separator == ONE_COLUMN else f"cells parted by {parted}"
    state.note(f"read as {text.encoding} text, with {layout}.", text.name)
    short_lines: list[int] = []
    parse = partial(_parse, dialect, text.name, short_lines, state)
    batches = in_parallel(parse, _whole_records(text, dialect, state))
    return grid_of(text.name, batches, state, dialect.separator, short_lines)


def _whole_records(text: TextFile, dialect: Dialect, state: ReadState) -> Iterator[tuple[int, str]]:
    """Yield blocks that end between records and are properly quoted, each with its first line."""
    quoting = Quoting(dialect)
    line, open_record = 1, ""
    # Each column of each block has a fixed cost, so a wide table takes larger blocks.
    for block in text.blocks(min(max(BLOCK_CHARS, dialect.width << 15), 6 * BLOCK_CHARS)):
        block = single_spaced(block) if dialect.separator == " " else block
        block = open_record + block + ("" if block.endswith("\n") else "\n")
        whole, open_record = quoting.split(block)
        if len(open_record) > MAX_LINE_CHARS:
            raise ReadError(
                f"{text.name} opens a quote after line {line:,} and never closes it. Pass quote=''."
            )
        if whole:
            yield line, whole
            line += whole.count("\n")
    if open_record:
        yield line, quoting.mend(open_record)
    if quoting.mended:
        state.note(f"{counted(quoting.mended, 'cell')} had stray quotes, which were kept as text.", text.name)


def _parse(
    dialect: Dialect, source: str, short_lines: list[int], state: ReadState, block: tuple[int, str]
) -> pl.DataFrame:
    first_line, text = block
    names = [cell(i) for i in range(dialect.width)]
    ragged: list[tuple[int, str, int]] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append((row.number - 1, row.text, row.actual_columns))
        return "skip"

    def cells(data: bytes, names: list[str]) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    table = cells(text.encode(), names)
    frame, unpadded = pl.DataFrame(table), set() if ragged else {n for n in names if _is_unpadded(table[n])}
    if ragged:
        widest = max(width for _, _, width in ragged)
        require_width(source, widest)
        positions = pl.Series([position for position, _, _ in ragged])
        padded = "".join(row + dialect.separator * (widest - width) + "\n" for _, row, width in ragged)
        order = pl.int_range(frame.height + len(ragged), eager=True)
        order = pl.concat([order.filter(~order.is_in(positions.implode())), positions])
        odd = pl.DataFrame(cells(padded.encode(), [cell(i) for i in range(widest)]))
        frame = pl.concat([frame, odd], how="diagonal")[order.arg_sort()]
    line = pl.int_range(first_line, first_line + pl.len())
    if text.count("\n") != frame.height:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        line += breaks.cum_sum() - breaks
    frame = frame.with_columns(line.cast(pl.Int64).alias(LINE))
    short_lines += frame[LINE].gather([at for at, _, width in ragged if width < dialect.width]).to_list()
    return trimmed(source, frame, unpadded, state)


def _is_unpadded(column: pa.ChunkedArray) -> bool:
    """Tell from the bytes at the ends of each cell, five times as fast as trimming, that none is a space."""
    for chunk in column.chunks:
        _, offsets, data = chunk.buffers()
        if data is None or not data.size:
            continue
        bounds, text = np.frombuffer(offsets, np.int32, len(chunk) + 1), np.frombuffer(data, np.int8)
        # As signed bytes, those of wide characters are below the space too.
        if min(text.take(bounds[:-1], mode="clip").min(), text.take(bounds[1:] - 1, mode="clip").min()) <= 32:
            return False
    return True
