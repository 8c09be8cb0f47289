"""The `label`, `estimate` and `extract` operations, in which a model reads rows one by one."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from rlm_frames.engine.sql import TABLE
from rlm_frames.operations.context import Context
from rlm_frames.operations.operation import AnyCase, Operation, Outcome, Where
lazy from rlm_frames.operations.rows.labelling import extract, label

Name = Annotated[str, Field(description="One short word in lower case, which is no column's name.")]
Text = Annotated[str, Field(description="The column to read, or a SQL expression that joins several.")]


class Choice(BaseModel):
    """A label, and what belongs under it."""

    name: str
    description: str


class Label(Operation):
    """Have every chosen row read and given a label, and count the labels, overall and by group.

    Makes the table labelled_<name>: the chosen rows with all their columns, `_row`, and the label in the
    column <name>. Where that is over the budget, it estimates from a sample instead, and says so.
    """

    needs_model = True

    name: Name
    text: Text
    instruction: str = Field(
        description="What to sort the texts by. The readers see only this and the labels."
    )
    labels: list[Choice] = Field(
        [], description="Empty to have them found from a sample, with 'other' added."
    )
    several: bool = Field(
        False, description="True to give each row a list of all the labels that fit, which may be none."
    )
    by: list[str] = Field([], description="Groups to count within, as SQL, such as: year(day) AS year.")
    where: Where = ""
    table: str = TABLE

    def run(self, context: Context) -> Outcome:
        return label(self, context)


class Estimate(Label):
    """Count labels from a random sample of each group, with 95% intervals. For when rough shares will do.

    Gives the weighted totals too, and makes the table estimated_<name> of the counts by group.
    """

    margin: float = Field(description="The error allowed in each share, such as 0.03.")


class Wanted(BaseModel):
    """A field to fill in. Its name is a word in lower case, which is no column's name."""

    name: str
    type: Annotated[Literal["text", "integer", "number", "boolean", "date"], AnyCase]
    description: str


class Extract(Operation):
    """Have fields filled in from the text of every chosen row. Use regexp_extract where a pattern will do.

    Makes the table extracted_<name>: the chosen rows with all their columns, `_row` and the fields.
    """

    needs_model = True

    name: Name
    text: Text
    fields: list[Wanted]
    where: Where = ""
    table: str = TABLE

    def run(self, context: Context) -> Outcome:
        return extract(self, context)
