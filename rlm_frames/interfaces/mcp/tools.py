"""The server's tools, as a client sees them. Each operation that needs no model is one."""

import inspect
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from rlm_frames.operations.operation import Operation
from rlm_frames.operations.registry import operations_without_model
from rlm_frames.survey.partitions.specs import WRITTEN_FORMS


class Use(BaseModel):
    """A misspelt argument is refused, since one such as `exclude` must not be passed over."""

    model_config = ConfigDict(extra="forbid")


class InSession(Use):
    """A tool that works on a session."""

    session: str


class OnSource(InSession):
    """A tool that works on one of a session's sources."""

    source: str = Field(default="", description="The name that open gave. Default: the last one opened.")


class Open(Use):
    """Read a table, a log or documents into a session, as the table `data`. Give path, text or tables."""

    path: str = Field(default="", description="A file, a folder or a glob.")
    text: str = Field(default="", description="The content itself.")
    tables: dict[str, str] = Field(default={}, description="Paths by table name, for SQL to join.")
    name: str = Field(
        default="", description="A name for the source. For text, a file name such as notes.md."
    )
    session: str = Field(default="", description="Add to this session. Default: start a new one.")
    exclude: list[str] = Field(default=[], description="Columns to keep out of every result.")
    options: dict[str, Any] = Field(
        default={}, description='Overrides for reading, such as {"date_order": "dmy"}.'
    )


class Survey(OnSource):
    """Get the columns, partitions and ranked exact findings: anomalies, trends, groups and log templates."""

    question: str = Field(default="", description="Columns that it names come first.")


class Partition(OnSource):
    """Cut the rows into partitions, and get each one's size and the SQL condition for its rows."""

    by: str = Field(default="auto", description=f"{WRITTEN_FORMS}.")
    first: int = Field(default=1, ge=1, description="The number of the first partition to list.")


class StoreFinding(OnSource):
    """Keep a finding for the report. It is refused if it has a figure that its evidence does not hold."""

    text: str = Field(
        description="Plain sentences. {{q1.total}} or {{q1[2].share|percent}} writes in a cell."
    )
    evidence: list[str] = Field(default=[], description="The ids of the results that it rests on.")
    first_row: int = Field(default=0, ge=0, description="With last_row, the span of _row that it is about.")
    last_row: int = Field(default=0, ge=0)
    model: str = Field(default="", max_length=200, description="The model that found it.")
    prompt: str = Field(default="", description="What that model was asked. Only its hash is kept.")
    confidence: float | None = Field(default=None, ge=0, le=1)


class ListFindings(InSession):
    """List the stored findings, each with its source span, model, prompt hash and time."""

    first: int = Field(default=1, ge=1, description="The number of the first finding to list.")


class ExportReport(OnSource):
    """Write the stored findings and the survey as one HTML file."""

    path: str = Field(description="A name that ends in .html.")
    title: str = Field(default="What stands out?", max_length=2_000)


class Analyze(OnSource):
    """Have Claude answer a question about the source, with the server's own credentials. It costs money."""

    question: str
    context: str = Field(default="", description="What the columns mean.")
    partition: str = Field(default="auto", description=f"How to cut the rows for analysts: {WRITTEN_FORMS}.")
    analysts: bool | Literal["auto"] = Field(
        default="auto",
        description="Whether analysts read the rows. Auto: if the question is open and there is text.",
    )
    report: str = Field(default="", description="Also write an HTML report here.")


class ListSessions(Use):
    """List the sessions, which last across restarts."""


class Forget(InSession):
    """Delete a session, its findings, and the stored rows that no other session uses."""


def _on_source(tool: type[Operation]) -> Any:
    return create_model(tool.__name__, __base__=(tool, OnSource), __doc__=inspect.getdoc(tool))


TOOLS: dict[str, type[Use]] = {
    "open": Open,
    "survey": Survey,
    "partition": Partition,
    **{name: _on_source(kind) for name, kind in operations_without_model().items()},
    "store_finding": StoreFinding,
    "list_findings": ListFindings,
    "export_report": ExportReport,
    "analyze": Analyze,
    "list_sessions": ListSessions,
    "forget": Forget,
}
