"""The supervisor's tools, as the model sees them: every operation, and those that only it has."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from rlm_frames.operations.operation import AnyCase, Arguments
from rlm_frames.operations.registry import operations
from rlm_frames.survey.partitions.specs import WRITTEN_FORMS


class AskAnalysts(Arguments):
    """Have analysts read the texts of each partition, and report their themes and what is odd.

    The themes are then counted over all rows, and tested against time and groups. Of a table with no text, an
    analyst sees the anomalous rows, the rare and a random few.
    """

    question: str = Field(description="What to look for. The analysts see nothing of this conversation.")
    partitions: list[int] = Field([], description="Partition numbers. Empty means all.")
    partition: str = Field("auto", description=f"Another way to cut the rows: {WRITTEN_FORMS}.")
    where: str = Field("", description="Instead, read only the rows that meet this plain SQL condition.")


class Draw(Arguments):
    """Chart a piece of evidence. It is shown beside the first finding that cites it, or under the summary."""

    evidence: str
    kind: Annotated[Literal["bars", "series", "heatmap", "scatter"], AnyCase] = Field(
        description="bars: x is a label. series: x is a time or a number. heatmap: x is a time; needs group."
    )
    title: str = Field(description="The finding, in words and without figures.")
    x: str
    y: str = Field(description="A column of numbers. Columns named low and high are drawn as its interval.")
    group: str = Field("", description="The column that names each line, row or set of bars, or empty.")
    unit: Annotated[Literal["plain", "percent", "bytes", "seconds"], AnyCase] = "plain"


class Slice(BaseModel):
    """A question about some of the rows of `data`."""

    question: str = Field(description="It must stand alone.")
    where: str


class Delegate(Arguments):
    """Have up to five slices analysed by other supervisors, in parallel. Each costs as much as you do."""

    slices: list[Slice]


class Python(Arguments):
    """Run Python in a sandbox, and see what it prints. Variables last from one use to the next."""

    code: str


class Claim(BaseModel):
    """A few sentences, with figures as references such as {{q1.total}}."""

    text: str
    evidence: list[str] = Field(description="The ids of the evidence that it rests on.")


class KeyFinding(Claim):
    """A claim that supports the answer. Confidence runs from 0 to 1."""

    confidence: float


class Part(BaseModel):
    """One thing that the question asks, in a few words."""

    asks: str
    evidence: list[str] = Field(description="The ids of the evidence that answers it.")
    is_answerable: bool = Field(description="False where the data or the tools cannot answer it.")


class Submit(Arguments):
    """Give the answer and end the analysis."""

    model_config = ConfigDict(extra="ignore")

    parts: list[Part]
    summary: Claim = Field(description="The answer to the question, in up to four sentences.")
    value: str = Field(description="The direct answer for a program, or empty where there is none.")
    findings: list[KeyFinding] = Field(description="At most six, the most important first.")
    patterns: list[Claim] = Field([], description="What holds or differs across partitions.")
    trends: list[Claim] = Field([])
    risks: list[Claim] = Field([])
    recommendations: list[Claim] = Field([])
    confidence: float = Field(description="In the answer as a whole, from 0 to 1.")


_OWN_TOOLS: dict[str, type[Arguments]] = {
    "ask_analysts": AskAnalysts,
    "chart": Draw,
    "delegate": Delegate,
    "python": Python,
    "submit": Submit,
}


def all_tools() -> Mapping[str, type[Arguments]]:
    return {**operations(), **_OWN_TOOLS}


@cache
def definition(name: str) -> dict[str, Any]:
    schema = _trimmed(all_tools()[name].model_json_schema())
    description = " ".join(schema.pop("description").split())
    if name == "sql":
        # Readers see the title, so a model is asked for it although a query runs without.
        schema["required"] = ["title", "query"]
    # Not strict: so many tools would pass the API's ceiling on a grammar, and the clouds refuse it.
    return {"name": name, "description": description, "input_schema": schema}


def _trimmed(node: Any) -> Any:
    """Drop pydantic's titles and the empty defaults, which would be paid for in every request."""
    if not isinstance(node, dict):
        return node
    return {
        key: _trimmed(item)
        for key, item in node.items()
        if isinstance(item, dict) or not (key == "title" or (key == "default" and not item))
    }
