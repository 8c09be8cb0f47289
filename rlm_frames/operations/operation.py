"""What every operation is made of. Its fields are its arguments, and its docstring is its help."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from rlm_frames.base.formatting import snake_case

if TYPE_CHECKING:
    from rlm_frames.engine.database import Database
    from rlm_frames.evidence.facts.fact import Fact
    from rlm_frames.evidence.ledger import Evidence
    from rlm_frames.operations.context import Context

# A model may change the case of an enum's value.
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Where = Annotated[str, Field(description="A SQL condition, which may use _row. Empty means all rows.")]


class Arguments(BaseModel):
    """Arguments as a person or a model gives them."""

    # A misspelt `where` that was passed over would give the wrong rows.
    model_config = ConfigDict(extra="forbid")

    @field_validator("*", mode="before")
    @classmethod
    def _as_declared(cls, value: object, info: ValidationInfo) -> object:
        """No grammar holds a model to the schema, so it may write a list as text, or the reverse."""
        field = cls.model_fields[str(info.field_name)]
        kind = field.annotation
        if value is None and not field.is_required():
            return field.get_default()
        if kind is str and not isinstance(value, str):
            return "" if value is None else json.dumps(value, ensure_ascii=False)
        is_nested = get_origin(kind) is list or (isinstance(kind, type) and issubclass(kind, BaseModel))
        if isinstance(value, str) and is_nested:
            with suppress(ValueError):
                return json.loads(value)
        return value


@dataclass(frozen=True)
class Outcome:
    """What an operation found. The last piece of evidence is its main result."""

    evidence: Sequence[Evidence]
    facts: Sequence[Fact] = ()
    remark: str = ""
    """What a model should be told beside the evidence."""
    replay: Operation | None = None
    """The operation to repeat on other data, where it made choices that a rerun must keep."""


class Operation(Arguments):
    """Declare a subclass in a module of this package, and every interface offers it."""

    needs_model: ClassVar[bool] = False
    """One that asks a model is offered only to the supervisor, which has a budget."""
    shows_text: ClassVar[bool] = False
    """Its result is rows to read rather than figures, so cells are shown whole and a rerun compares none."""
    sql_columns: ClassVar[Sequence[tuple[str, str]]] = ()
    """The names and SQL types of its result's columns, where they are fixed. It is then a table function."""

    @classmethod
    def called(cls) -> str:
        """Return its name in every interface, such as `top_k` for `TopK`."""
        return snake_case(cls.__name__)

    @classmethod
    def suits(cls, database: Database) -> bool:
        """Tell whether the supervisor should be offered it for these tables."""
        return True

    def run(self, context: Context) -> Outcome:
        raise NotImplementedError
