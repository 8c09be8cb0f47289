"""A log's lines, numbered as in the file, without colour codes and NULs."""

from collections.abc import Iterator

import polars as pl

from rlm_frames.reading.files import TextFile
from rlm_frames.reading.state import LINE, ReadState

_TERMINAL_CODES = r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\([A-Z]|\x00+"
_SAMPLE_LINES = 2_000


def numbered_lines(text: TextFile, state: ReadState) -> Iterator[pl.DataFrame]:
    """Yield batches of LINE and text. Only a line feed ends a line, as for grep and editors."""
    first = text.first_line
    for block in text.blocks(newline="\n", errors="replace"):
        if "\ufffd" in block:
            state.note(f"bytes that are not {text.encoding} became \ufffd.", text.name)
        # The old Mac line end counts only where a file has no other.
        lines = split_lines(block if "\n" in block or first > 1 else block.replace("\r", "\n"))
        yield pl.DataFrame({LINE: pl.int_range(first, first + len(lines), eager=True), "text": lines})
        first += len(lines)


def sample_lines(head: str) -> pl.Series:
    """Return lines that are not blank from all over `head`, and always its first ones."""
    lines = split_lines(head).str.head(20_000)
    lines = lines.filter(lines.str.strip_chars() != "")
    return pl.concat([lines.head(50), lines[50:].gather_every(len(lines) // _SAMPLE_LINES + 1)])


def split_lines(block: str) -> pl.Series:
    # A log pasted from a web page has no-break spaces, which would hide the start of a record.
    lines = pl.read_lines(block.replace("\u00a0", " ").encode(), name="text").to_series()
    if "\x1b" in block or "\0" in block:
        lines = lines.str.replace_all(_TERMINAL_CODES, "")
    return lines.str.strip_chars_end("\r") if "\r" in block else lines
