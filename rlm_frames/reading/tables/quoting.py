"""Quotes that break the rules of CSV, and would let a parser swallow the rows after them."""

import re

import numpy as np
import polars as pl

from rlm_frames.reading.tables.dialect import Dialect


class Quoting:
    """Cuts blocks of text between records, and encloses badly quoted cells properly."""

    def __init__(self, dialect: Dialect) -> None:
        self.mended = 0
        self._quote = dialect.quote
        self._edges = list(f"{dialect.separator}{dialect.quote}\n".encode())
        q, s = dialect.quote or '"', f"\\x{ord(dialect.separator):02x}"
        inside = f"[^{q}]*(?:{q}{q}[^{q}]*)*"
        field = rf"(?:{q}{inside}{q}| *(?:[^{q}{s}\n ][^{s}\n]*)?)"
        self._records = rf"\A(?:{field}(?:{s}{field})*\n)*"
        self._open_record = rf"\A(?:{field}{s})*{q}{inside}\z"
        enclosed = rf"(?:[^{q}]++|{q}{q})*+"
        proper = rf"{q}(?P<proper>{enclosed})(?<![^\\]\\){q} *(?=[{s}\n])"
        # Inner quotes left single or escaped with a backslash, in a cell that ends on its line.
        loose = rf"{q}(?P<loose>(?:\\{q}|(?!{s}{q})[^\n])*?)(?<!\\){q}(?=[{s}\n])"
        ends_in_backslash = rf"{q}(?P<path>{enclosed}){q}(?=[{s}\n])"
        stray = rf"(?P<stray>{q}[^{s}\n]*)"
        start = rf"(?<![^{s}\n]) *+"
        self._cell = rf"{start}(?:{proper}|{loose}|{ends_in_backslash}|{stray})"
        self._cell_or_open = rf"{start}(?:{proper}|{q}{enclosed}\Z|{loose}|{ends_in_backslash}|{stray})"

    def split(self, block: str) -> tuple[str, str]:
        """Return the block's whole records, mended, and a last one whose quote is still open."""
        if not self._quote or self._quote not in block or self._is_plainly_quoted(block):
            return block, ""
        rest = pl.Series([block]).str.replace(self._records, "")
        if rest[0] and not rest.str.contains(self._open_record)[0]:
            block = re.sub(self._cell_or_open, self._requoted, block)
            rest = pl.Series([block]).str.replace(self._records, "")
        return block[: len(block) - len(rest[0])], rest[0]

    def _is_plainly_quoted(self, block: str) -> bool:
        """Tell, ten times as fast as the patterns, that quotes pair up and stand at the ends of cells."""
        text = np.frombuffer(block.encode(), np.uint8)
        quotes = np.flatnonzero(text == ord(self._quote))
        # The block ends in a line break, which also serves as the character before its first.
        neighbours = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])
        return len(quotes) % 2 == 0 and bool(np.isin(neighbours, self._edges).all())

    def mend(self, last_block: str) -> str:
        return re.sub(self._cell, self._requoted, last_block)

    def _requoted(self, match: re.Match[str]) -> str:
        q = self._quote
        if match.lastgroup is None:
            return match[0].lstrip(" ")
        text = match[match.lastgroup]
        if match.lastgroup in ("loose", "stray"):
            self.mended += 1
            text = text.replace("\\" + q, q).replace(q, q + q)
        return q + text + q
