"""The JSON that an analyst returns, and the SQL for the rows that it selects."""

import re
from typing import Literal

import polars as pl
from pydantic import BaseModel, field_validator

from rlm_frames.engine.sql import ROW, literal, quote


class _Model(BaseModel):
    @field_validator("op", "shape", mode="before", check_fields=False)
    @classmethod
    def _in_lower_case(cls, value: object) -> object:
        # The API may change the case of an enum's value.
        return value.lower() if isinstance(value, str) else value


class Condition(_Model):
    """A test on one column. `value` is empty for is_missing."""

    column: str
    op: Literal["=", "!=", "<", "<=", ">", ">=", "contains", "is_missing"]
    value: str

    def sql(self, schema: pl.Schema, types: dict[str, str]) -> str:
        column = quote(self.column)
        if self.op == "is_missing":
            return f"{column} IS NULL"
        if self.op == "contains":
            return f"contains(lower({column}::VARCHAR), lower({literal(self.value)}))"
        dtype, value = schema[self.column], literal(self.value)
        if dtype.is_numeric() and dtype != pl.Float32:
            # A cast to the column's own type would round 1.7 to 2.
            value = (
                self.value if re.fullmatch(r"-?[0-9]{1,30}", self.value) else f"TRY_CAST({value} AS DOUBLE)"
            )
        elif dtype.is_temporal() or dtype in (pl.Boolean, pl.Float32):
            value = f"TRY_CAST({value} AS {types[self.column]})"
        elif dtype != pl.String:
            column += "::VARCHAR"
        return f"{column} {self.op} {value}"

    def __str__(self) -> str:
        return (
            f"{self.column} is missing"
            if self.op == "is_missing"
            else f"{self.column} {self.op} {self.value}"
        )


class RowSelection(_Model):
    """An item of a report that selects rows, by conditions or by ids."""

    text: str
    conditions: list[Condition]
    rows: list[int]
    confidence: float

    def where(self, schema: pl.Schema, types: dict[str, str]) -> str:
        if not self.conditions:
            return f"{ROW} IN ({', '.join(map(str, sorted(set(self.rows))))})"
        return " AND ".join(sorted({condition.sql(schema, types) for condition in self.conditions}))


class Frequency(RowSelection):
    """A recurring kind of row. `text` is a short label for it, and `meaning` says which rows belong."""

    meaning: str = ""


class Oddity(RowSelection):
    """Rows or a period out of the ordinary. `text` says what is odd and why it matters."""


class Distribution(_Model):
    """`text` says how the column differs here from the whole data."""

    column: str
    shape: Literal["symmetric", "skewed", "bimodal", "uniform", "constant", "heavy-tailed"]
    text: str
    confidence: float


class Report(_Model):
    """What one partition says about the question."""

    frequencies: list[Frequency]
    distributions: list[Distribution]
    anomalies: list[Oddity]
    summary: str
    confidence: float
