"""The options that override what is detected about a file."""

import zoneinfo
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from rlm_frames.base.errors import UsageError
from rlm_frames.base.settings import require_count

DateOrder = Literal["dmy", "mdy", "ymd"]
ColumnType = Literal["text", "number", "date"]
_KINDS: dict[str, Any] = {
    **dict.fromkeys(("encoding", "sheet", "separator", "zone", "pattern", "time_format"), str | None),
    "types": Mapping,
    "missing": Collection | None,
}
_CHOICES = {
    "format": ("table", "json", "log", "text"),
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
    "quote": ('"', "'", ""),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Overrides for the guesses made while reading a file."""

    format: Literal["table", "json", "log", "text"] | None = None
    """Read text as this, whatever it looks like."""
    encoding: str | None = None
    """The text encoding, such as cp1252."""
    sheet: str | None = None
    """The sheet of a workbook. Default: the first that has cells."""
    separator: str | None = None
    """The character between cells."""
    quote: str | None = None
    """The character around cells: a double quote, a single quote, or empty for none."""
    header: int | None = None
    """The line that names the columns, counted from 1, or 0 for none."""
    keep_footer: bool = False
    """Keep totals, footnotes and further tables as rows."""
    keep_spaces: bool = False
    """Keep the spaces around text."""
    missing: Sequence[str] | None = None
    """The words that mean a missing value, in place of the usual ones."""
    types: dict[str, ColumnType] = field(default_factory=dict)
    """For each column named: text, number or date. On the command line: --types.zip text."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    date_order: DateOrder | None = None
    """The order of day, month and year in dates such as 01/02/24."""
    first_year: int = field(default_factory=lambda: date.today().year - 89)
    """The earliest year that two digits can mean."""
    zone: str | None = None
    """The zone of times that name none, and in which all are shown, such as Europe/Paris."""
    pattern: str | None = None
    """A regular expression for the first line of a log record. Its named groups become columns."""
    time_format: str | None = None
    """The strftime format of a log's times."""
    year: int | None = None
    """The year of the first record, in a log that states none."""

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            if not isinstance(value := getattr(self, name), kind):
                raise UsageError(
                    f"{name} cannot be {value!r}. The manual's page on reading says what it takes."
                )
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise UsageError(f"{name} must be one of {choices}, not {getattr(self, name)!r}.")
        if self.separator is not None and not (len(self.separator) == 1 and self.separator.isascii()):
            raise UsageError(f"separator must be one ASCII character, not {self.separator!r}.")
        if wrong := [kind for kind in self.types.values() if kind not in ("text", "number", "date")]:
            raise UsageError(f"types takes 'text', 'number' or 'date', not {wrong[0]!r}.")
        if isinstance(self.missing, str) or not all(isinstance(word, str) for word in self.missing or ()):
            raise UsageError(f"missing takes a list of words, such as [{self.missing!r}].")
        require_count("header", self.header or 0, 0)
        require_count("first_year", self.first_year)
        require_count("year", 1 if self.year is None else self.year)
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise UsageError(f"There is no encoding {self.encoding!r}. Try 'utf-8' or 'cp1252'.") from error
        if self.zone is not None and self.zone not in zoneinfo.available_timezones():
            raise UsageError(f"There is no zone {self.zone!r}. Use a name such as 'Europe/Paris'.")


def require_options(options: Mapping[str, Any]) -> None:
    if unknown := sorted(options.keys() - ReadOptions.__dataclass_fields__.keys()):
        known = ", ".join(ReadOptions.__dataclass_fields__)
        raise UsageError(f"There is no option {unknown[0]!r}. The options for reading are {known}.")
