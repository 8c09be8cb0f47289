"""The supervisor's tools, as the model sees them."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from rlm_frames.engine.sql import TABLE
from rlm_frames.survey.partitions.specs import WRITTEN_FORMS

# The API may change the case of an enum's value.
_AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Where = Annotated[str, Field(description="A SQL condition, which may use _row. Empty means all rows.")]
Name = Annotated[str, Field(description="One short word in lower case, which is no column's name.")]
Text = Annotated[str, Field(description="The column to read, or a SQL expression that joins several.")]


class Tool(BaseModel):
    """The arguments of one use of a tool."""

    # A misspelt `where` that was passed over would give the wrong rows.
    model_config = ConfigDict(extra="forbid")

    @field_validator("*", mode="before")
    @classmethod
    def _as_declared(cls, value: object, info: ValidationInfo) -> object:
        """No grammar holds a model to the schema, so it may write a list as text, or the reverse."""
        field = cls.model_fields[str(info.field_name)]
        if value is None and not field.is_required():
            return field.get_default()
        if field.annotation is str and not isinstance(value, str):
            return "" if value is None else json.dumps(value, ensure_ascii=False)
        if isinstance(value, str) and (get_origin(field.annotation) is list or field.annotation is Claim):
            with suppress(ValueError):
                return json.loads(value)
        return value


class Sql(Tool):
    """Run one read-only SELECT. The result is kept as evidence."""

    title: str = Field(default="", description="What the result shows, in a few words and without figures.")
    query: str


class Peek(Tool):
    """Show rows in file order with their numbers, such as those around a row that a search found."""

    first_row: int = Field(default=1, description="The least _row to show, from 1.")
    rows: int = Field(default=20, description="At most 100, or 300 lines of a document.")
    where: Where = ""
    from_char: int = Field(
        default=0, description="Show text from this character on, to read through a long cell."
    )
    table: str = TABLE


class Search(Tool):
    """Find text in every field, stack traces included. Gives two results: the count, and the best rows."""

    query: str
    mode: Annotated[Literal["words", "literal", "regex", "spellings"], _AnyCase] = Field(
        default="words",
        description=(
            "words: rows with any of them, ranked by BM25. literal: the exact text, in any case. regex: RE2."
            " spellings: the values in any column that are written like this one, with their counts."
        ),
    )
    table: str = TABLE


class AskAnalysts(Tool):
    """Have one analyst read each partition and report what recurs and what is odd, which is then counted.

    An analyst sees 100 to 150 rows: of a larger partition, the anomalous, the rare and a random few.
    """

    question: str = Field(description="What to look for. The analysts see nothing of this conversation.")
    partitions: list[int] = Field([], description="Partition numbers, at most 20. Empty means all.")
    partition: str = Field("auto", description=f"Another way to cut the rows: {WRITTEN_FORMS}.")
    where: str = Field("", description="Instead, read only the rows that meet this plain SQL condition.")


class Choice(BaseModel):
    """A label, and what belongs under it."""

    name: str
    description: str


class Label(Tool):
    """Have every chosen row read and given one label, and count the labels, overall and by group.

    Makes the table labelled_<name>: the chosen rows with all their columns, `_row`, and the label in the
    column <name>. Where that is over the budget, it estimates from a sample instead, and says so.
    """

    name: Name
    text: Text
    instruction: str = Field(
        description="What to sort the texts by. The readers see only this and the labels."
    )
    labels: list[Choice] = Field(
        [], description="Empty to have them found from a sample, with 'other' added."
    )
    by: list[str] = Field([], description="Groups to count within, as SQL, such as: year(day) AS year.")
    where: Where = ""
    table: str = TABLE


class Estimate(Label):
    """Count labels from a random sample of each group, with 95% intervals. For when rough shares will do.

    Makes the table estimated_<name> of the counts by group.
    """

    margin: float = Field(description="The error allowed in each share, such as 0.03.")


class Wanted(BaseModel):
    """A field to fill in. Its name is a word in lower case, which is no column's name."""

    name: str
    type: Annotated[Literal["text", "integer", "number", "boolean", "date"], _AnyCase]
    description: str


class Extract(Tool):
    """Have fields filled in from the text of every chosen row. Use regexp_extract where a pattern will do.

    Makes the table extracted_<name>: the chosen rows with all their columns, `_row` and the fields.
    """

    name: Name
    text: Text
    fields: list[Wanted]
    where: Where = ""
    table: str = TABLE


class Draw(Tool):
    """Chart a piece of evidence. It is shown beside the first finding that cites it, or under the summary."""

    evidence: str
    kind: Annotated[Literal["bars", "series", "heatmap", "scatter"], _AnyCase] = Field(
        description="bars: x is a label. series: x is a time or a number. heatmap: x is a time; needs group."
    )
    title: str = Field(description="The finding, in words and without figures.")
    x: str
    y: str = Field(description="A column of numbers. Columns named low and high are drawn as its interval.")
    group: str = Field("", description="The column that names each line, row or set of bars, or empty.")
    unit: Annotated[Literal["plain", "percent", "bytes", "seconds"], _AnyCase] = "plain"


class Slice(BaseModel):
    """A question about some of the rows of `data`."""

    question: str = Field(description="It must stand alone.")
    where: str


class Delegate(Tool):
    """Have up to five slices analysed by other supervisors, in parallel. Each costs as much as you do."""

    slices: list[Slice]


class Python(Tool):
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


class Submit(Tool):
    """Give the answer and end the analysis."""

    model_config = ConfigDict(extra="ignore")

    parts: list[Part]
    summary: Claim = Field(description="The answer to the question, in up to four sentences.")
    value: str = Field(description="The direct answer for a program, or empty where there is none.")
    findings: list[KeyFinding] = Field(description="At most six, the most important first.")
    patterns: list[Claim] = Field([], description="What holds or differs across partitions.")
    trends: list[Claim] = []
    risks: list[Claim] = []
    recommendations: list[Claim] = []
    confidence: float = Field(description="In the answer as a whole, from 0 to 1.")


TOOLS: dict[str, type[Tool]] = {
    "sql": Sql,
    "peek": Peek,
    "search": Search,
    "ask_analysts": AskAnalysts,
    "label": Label,
    "estimate": Estimate,
    "extract": Extract,
    "chart": Draw,
    "delegate": Delegate,
    "python": Python,
    "submit": Submit,
}


@cache
def definition(name: str) -> dict[str, Any]:
    schema = _trimmed(TOOLS[name].model_json_schema())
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
