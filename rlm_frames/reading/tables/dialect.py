"""Detect the separator and the quote character of delimited text."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from rlm_frames.reading.options import ReadOptions

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
# The unit separator, which text does not hold, leaves each line whole.
ONE_COLUMN = "\x1f"
_HEAD_CHARS = 100_000
_HEAD_LINES = 300
_PLAIN_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_NUMBER_WITH_COMMA = re.compile(r"[-+]?[\d.]+(?:,\d+)*(?:\.\d+)?")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    width: int
    """The usual number of cells in a row."""
    agreement: float
    """The share of the first rows that have that many."""


def find_dialect(text: str, options: ReadOptions) -> Dialect:
    """Choose the dialect under which the first rows agree best on their number of cells."""
    enough = max(text.find("\n", _HEAD_CHARS), len("\n".join(text.split("\n", 12)[:12])))
    head = text[:enough] if enough > _HEAD_CHARS else text
    head = single_spaced(head) if options.separator == " " else head
    declared = re.match(r'"?sep=(.)"?\n', head)
    given = options.separator or (declared and declared[1])
    candidates = [
        _measure(head, separator, quote)
        for separator in ([given] if given else SEPARATORS)
        if given or separator in head
        for quote in ([options.quote] if options.quote is not None else _quotes(head, separator))
    ]
    # Commas lose ties, because they also stand inside numbers and sentences, unless they part every row.
    best = max(
        candidates,
        key=lambda d: (d.width > 1, round(d.agreement, 1), d.agreement == 1, d.separator != ",", d.width),
        default=None,
    )
    if best and (given or (best.width > 1 and not _is_one_column(head, best))):
        return best
    spaced = single_spaced(head)
    by_spaces = _measure(spaced, " ", _quotes(spaced, " ")[0] if options.quote is None else options.quote)
    if _is_mostly_numbers(spaced, by_spaces):
        return by_spaces
    return Dialect(ONE_COLUMN, '"' if options.quote is None else options.quote, 1, 1.0)


def single_spaced(text: str) -> str:
    """Leave one space between the cells of a table that is aligned with spaces or tabs."""
    cells = pl.Series([text]).str.replace_all(r'[ \t]*("[^"\n]*"|[^ \t\n]+)', " $1")
    return str(cells.str.replace_all(r"(?m)^ |[ \t]+$", "")[0])


def _is_mostly_numbers(spaced: str, dialect: Dialect) -> bool:
    """Tell whether the rows are an even table of numbers, the only kind that spaces may separate."""
    rows = [row for row in _rows(spaced, " ", dialect.quote) if len(row) == dialect.width]
    numbers = sum(bool(_PLAIN_NUMBER.fullmatch(text)) for row in rows[1:] for text in row)
    is_grouped = all(re.fullmatch(r"\d{3}([.,]\d+)?", text) for row in rows[1:] for text in row[1:])
    has_header = not any(_PLAIN_NUMBER.fullmatch(text) for text in rows[0]) if rows else False
    cells = dialect.width * (len(rows) - 1)
    is_even = dialect.width > 1 and dialect.agreement >= 0.8 and len(rows) > 2
    return is_even and (numbers >= cells / 2 if has_header else numbers > 0.7 * cells and not is_grouped)


def _quotes(head: str, separator: str) -> list[str]:
    edge = re.escape(separator)
    enclosed = len(re.findall(rf"(?m)(?:^|{edge})'[^'\n]*'(?={edge}|$)", head))
    opened = len(re.findall(rf"(?m)(?:^|{edge})'", head))
    has_double = re.search(rf'(?m)(?:^|{edge})"', head)
    return ["'"] if enclosed > opened / 2 and not has_double else ['"']


def _rows(head: str, separator: str, quote: str) -> list[list[str]]:
    reader = csv.reader(
        io.StringIO(head), delimiter=separator, quotechar=quote or None, skipinitialspace=separator != " "
    )
    rows = []
    try:
        for row in reader:
            rows += [row] if row else []
            if len(rows) == _HEAD_LINES:
                break
    except csv.Error:
        # A cell past the csv module's limit ends the sample; the real reader has no such limit.
        pass
    return rows


def _measure(head: str, separator: str, quote: str) -> Dialect:
    widths = [len(row) for row in _rows(head, separator, quote)] or [1]
    several = Counter(width for width in widths if width > 1)
    width, agreeing = max(several.items(), key=lambda item: item[::-1], default=(1, len(widths)))
    return Dialect(separator, quote, width, agreeing / len(widths))


def _is_one_column(head: str, best: Dialect) -> bool:
    """Tell whether the separator is only part of the values: no header has it, and rows differ."""
    rows = _rows(head, best.separator, best.quote)
    if len(rows[0]) > 1:
        return False
    lines = [best.separator.join(row) for row in rows[1:]]
    if best.separator == "," and all(_NUMBER_WITH_COMMA.fullmatch(line) for line in lines):
        return True
    first = next(i for i, row in enumerate(rows) if len(row) == best.width)
    below = rows[first:]
    split = sum(len(row) > 1 for row in below)
    is_prose = all(re.search(r"\w, \w", line) for line in head.split("\n")[1:20] if "," in line)
    is_ragged = len({len(row) for row in below}) > 1
    return split < 2 or split < 0.6 * len(below) or (best.separator == "," and is_prose and is_ragged)
