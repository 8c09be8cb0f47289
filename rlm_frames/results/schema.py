"""The schema of a saved result, in the current format version.

Files that users have stored depend on these fields. Any change needs a new version and a migration, as
docs/saved-results.md describes. The names of the models are not written to a file.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer
from pydantic_core import core_schema

from rlm_frames.results import typed_values

VERSION = 3


@dataclass(frozen=True)
class _Typed:
    """Marks a field that `typed_values` writes. Pydantic's context is the function that handles frames."""

    name: str
    kind: type

    def __get_pydantic_core_schema__(self, *_: Any) -> core_schema.CoreSchema:
        writing = core_schema.plain_serializer_function_ser_schema(
            lambda value, info: typed_values.encode(value, info.context), info_arg=True
        )
        return core_schema.with_info_plain_validator_function(self._read, serialization=writing)

    def __get_pydantic_json_schema__(self, *_: Any) -> dict[str, str]:
        return {"format": self.name}

    def _read(self, value: Any, info: core_schema.ValidationInfo) -> Any:
        # There is no context when a model is filled from objects in memory.
        value = typed_values.decode(value, info.context) if info.context else value
        if not isinstance(value, self.kind):
            raise ValueError(f"it is not a {self.name}")
        return value


Frame = Annotated[pl.DataFrame, _Typed("frame", pl.DataFrame)]
Series = Annotated[pl.Series, _Typed("series", pl.Series)]
Moment = Annotated[date, _Typed("moment", date)]
Value = Annotated[Any, _Typed("value", object)]
Json = dict[str, Any]


class Model(BaseModel):
    """An unknown field is an error, so that no migration can lose one unnoticed."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class Provenance(Model):
    model: str
    prompt_hash: str
    time: Moment


class Evidence(Model):
    id: str
    title: str
    query: str
    frame: Frame
    basis: str
    method: str | None
    rows_query: str | None
    is_cut: bool
    typed: Annotated[frozenset[str], PlainSerializer(lambda names: sorted(names))]
    terms: tuple[str, ...]
    provenance: tuple[Provenance, ...]
    caveats: tuple[str, ...]


class Figure(Model):
    text: str
    evidence: str
    basis: str


class Statement(Model):
    parts: tuple[str | Figure, ...]
    evidence: tuple[str, ...]
    confidence: float | None


class Chart(Model):
    kind: str
    title: str
    frame: Frame
    x_label: str
    y_label: str
    unit: str | None
    highlight: Value
    periods: tuple[tuple[Moment, Moment], ...]
    band: str
    whole: Frame | None


class Finding(Model):
    kind: str
    statement: Statement
    chart: Chart | None
    is_aside: bool


class Tokens(Model):
    input: int
    output: int
    cache_write: int
    cache_read: int


class Call(Model):
    purpose: str
    model: str
    started: Moment
    seconds: float
    prompt_hash: str
    request: Json
    reply: Json | None
    error: str | None
    tokens: Tokens
    dollars: float | None
    is_cached: bool


class Labels(Model):
    table: str
    source: str
    chosen: str
    rows: Frame
    read: Series
    provenance: Provenance
    counts: Frame | None
    estimates: Frame | None
    failed: int
    remark: str
    answers: Frame | None
    weight: float | None


class Earlier(Model):
    question: str
    said: tuple[Statement, ...]


class Step(Model):
    operation: str
    arguments: Json
    evidence: tuple[str, ...]


class Frames(Model):
    frequencies: Frame
    by_partition: Frame
    distributions: Frame
    anomalies: Frame
    trends: Frame
    associations: Frame
    partitions: Frame
    rejects: Frame
    usage: Frame


class Run(Model):
    question: str
    source: str
    level: str
    warnings: tuple[str, ...]
    summary: Statement | None
    confidence: float | None
    value: Value
    overview: Statement
    key_findings: tuple[Finding, ...]
    sections: dict[str, tuple[Statement, ...]]
    survey_findings: tuple[Finding, ...]
    coverage: tuple[str, ...]
    reading: tuple[str, ...]
    frames: Frames
    evidence: dict[str, Evidence]
    calls: tuple[Call, ...]
    labels: tuple[Labels, ...]
    history: tuple[Earlier, ...]
    charts: tuple[Chart, ...]
    anomaly_conditions: tuple[str, ...]
    partition_conditions: tuple[str, ...]
    steps: tuple[Step, ...]
    changes: Frame | None
    checks: tuple[str, ...]
    remarks: tuple[str, ...]
    doubts: tuple[str, ...]


class Period(Model):
    count: int
    unit: str


class ByRows(Model):
    by: Literal["rows"] = "rows"
    size: int


class ByLines(Model):
    by: Literal["lines"] = "lines"
    size: int
    overlap: int


class ByTime(Model):
    by: Literal["time"] = "time"
    period: Period
    column: str | None


class ByColumn(Model):
    by: Literal["column"] = "column"
    column: str


class ByChars(Model):
    by: Literal["chars"] = "chars"
    size: int


class ByPattern(Model):
    by: Literal["pattern"] = "pattern"
    pattern: str


class BySearch(Model):
    by: Literal["search"] = "search"
    query: str
    mode: str


Partition = Annotated[
    ByRows | ByLines | ByTime | ByColumn | ByChars | ByPattern | BySearch, Field(discriminator="by")
]


class Arguments(Model):
    context: str | None
    partition: str | Partition
    exclude: tuple[str, ...]
    repl: bool


class FileDigest(Model):
    name: str
    sha256: str


class TableOrigin(Model):
    name: str
    files: tuple[FileDigest, ...]
    rows: int
    columns: dict[str, str]
    fingerprint: str


class Origin(Model):
    options: Annotated[Any, _Typed("options", Mapping)]
    filters: tuple[Json, ...]
    tables: tuple[TableOrigin, ...]
    format_1_fingerprint: str | None


class Result(Model):
    run: Run
    arguments: Arguments
    origin: Origin
