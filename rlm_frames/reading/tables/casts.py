"""The types and helpers shared by the parsers of numbers, dates and times of day."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from rlm_frames.reading.doubts import DoubtKind
from rlm_frames.reading.options import DateOrder, ReadOptions

# Counts over some of a column's values. They add up over batches and files.
Tally = Counter[str]

# In a column of text, "none" or "-" may well be an answer; these never are.
MISSING_TEXT = ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>", "\\N")
MISSING = (
    r"^(?i:n\.?/?a\.?|<na>|-?nan|nat|\(?null\)?|none|nil|missing|undefined|n\.d\.|\\N|\?|:"
    r"|#[a-z/0]+[!?]?|[$£€]? *[-–—]+|\*+|\.+|…)$"
)


@dataclass(frozen=True)
class Clues:
    """What the rest of the table shows, for a column that can be read in two ways."""

    options: ReadOptions
    separator: str
    decimal: str | None
    date_order: DateOrder | None


@dataclass(frozen=True)
class Cast:
    """How a column's text becomes its values. What cannot be read becomes null."""

    dtype: pl.DataType
    convert: Callable[[pl.Series], pl.Series]
    readable: int
    notes: Sequence[str] = ()
    doubts: Mapping[str, DoubtKind] = field(default_factory=dict)
    """Those of the notes that tell of a loss or a guess."""


def is_missing(values: pl.Series, options: ReadOptions) -> pl.Series:
    return values.str.contains(MISSING) if options.missing is None else values.is_in(list(options.missing))
