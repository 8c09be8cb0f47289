"""The cells of evidence that a model's references name."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import polars as pl

from rlm_frames.base.formatting import clipped
from rlm_frames.evidence.claims.known_figures import KnownFigures
from rlm_frames.evidence.ledger import Evidence, Ledger

WHOLE = re.compile(r"(?:d\d+)*[saq]\d+")
CELL = re.compile(
    rf"\s*(?P<id>{WHOLE.pattern})(?:\[(?P<row>\d{{1,9}}|\*)\])?\.(?P<column>.+?)(?:\s*\|\s*(?P<unit>\w+))?\s*",
    re.DOTALL,
)


class Unsupported(Exception):
    """A figure has no evidence. The message tells the model what is wrong."""


@dataclass(frozen=True)
class Cell:
    """The cell of evidence that a reference names.

    `row` is None and `value` is a list where the reference names a whole column.
    """

    evidence: Evidence
    column: str
    row: int | None
    value: Any
    unit: str | None

    def require_computed(self, support: KnownFigures) -> None:
        """Raise if the cell is a figure that was typed into the query. Typed words may be repeated."""
        typed = self.value if isinstance(self.value, list) else [self.value]
        is_plain = all(isinstance(v, str | bool) and not support.unsupported(str(v)) for v in typed)
        if self.column in self.evidence.typed and not is_plain:
            raise Unsupported(
                f"{self.evidence.id}.{self.column} was typed into the query, or equals a constant in it."
                " Have a query compute it, or pick it as arg_max does."
            )


@dataclass(frozen=True)
class References:
    """Looks references up in a ledger."""

    ledger: Ledger

    def cell(self, reference: str) -> Cell:
        match = CELL.fullmatch(reference)
        if not match or match["id"] not in self.ledger:
            raise Unsupported(
                f"{clipped(reference, 60)} names no evidence. Write it like q1.total or q1[2].total."
            )
        evidence, row, column = self.ledger[match["id"]], match["row"] or "0", match["column"].strip('"')
        frame, (outer, _, inner) = evidence.frame, column.partition(".")
        values = frame.get_column(column, default=None)
        if values is None and outer in frame.columns and frame[outer].dtype == pl.Struct:
            values, column = frame[outer].struct.unnest().get_column(inner, default=None), outer
        if values is None or (evidence.is_cut if row == "*" else int(row) >= frame.height):
            raise Unsupported(
                f"{evidence.id} has {'over ' * evidence.is_cut}{frame.height} rows and the columns"
                f" {frame.columns[:40]}."
            )
        value = values if row == "*" else values[int(row)]
        value = value.to_list() if isinstance(value, pl.Series) else value
        return Cell(evidence, column, None if row == "*" else int(row), value, match["unit"])

    def value(self, reference: str, support: KnownFigures) -> Any:
        """Return what a reference names, rounded where its unit is a number of decimals."""
        (cell := self.cell(reference)).require_computed(support)

        def rounded(value: Any) -> Any:
            is_rounded = isinstance(value, float | Decimal) and cell.unit and cell.unit.isdigit()
            return round(value, int(cell.unit or 0)) if is_rounded else value

        return list(map(rounded, cell.value)) if isinstance(cell.value, list) else rounded(cell.value)

    def whole(self, name: str) -> pl.DataFrame:
        if not (evidence := self.ledger.get(name)):
            raise Unsupported(f"there is no evidence {name}.")
        typed = [evidence.frame[column] for column in evidence.typed]
        is_typed_figure = len(typed) == evidence.frame.width or any(c.dtype.is_numeric() for c in typed)
        if evidence.is_cut or is_typed_figure:
            raise Unsupported(f"{name} was cut, or holds figures that were not computed from the data.")
        return evidence.frame
