"""What a caller can say about a file, in place of each guess."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from typing import Literal

from rlm_frames.core.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Overrides for the guesses made while reading a file."""

    format: Literal["table", "log"] | None = None
    """Read text as this, whatever it looks like."""
    encoding: str | None = None
    """The text encoding, such as cp1252."""
    separator: str | None = None
    """The character between cells."""

    def __post_init__(self) -> None:
        if self.format not in (None, "table", "log"):
            raise UsageError(f"format must be 'table' or 'log', not {self.format!r}.")
        if self.separator is not None and not (len(self.separator) == 1 and self.separator.isascii()):
            raise UsageError(f"separator must be one ASCII character, not {self.separator!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            raise UsageError(f"There is no encoding {self.encoding!r}. Try 'utf-8' or 'cp1252'.") from error
