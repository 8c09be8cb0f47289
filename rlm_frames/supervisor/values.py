"""The direct answer for a program: JSON whose figures are references, checked against the caller's type."""

import json
import re
import typing
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import polars as pl
lazy import pydantic

from rlm_frames.base.errors import UsageError, first_line
from rlm_frames.evidence.claims.known_figures import KnownFigures
from rlm_frames.evidence.references import CELL, WHOLE, References, Unsupported

_MOST_SCHEMA_CHARS = 20_000


class Output:
    """The type that the caller wants `value` to have."""

    def __init__(self, wanted: Any) -> None:
        self._wanted = wanted
        if wanted is pl.DataFrame:
            self.schema = json.dumps({"description": "A whole result, by its id, such as q1."})
            return
        try:
            if isinstance(wanted, str) or not (callable(wanted) or typing.get_origin(wanted)):
                raise TypeError("it is a value")
            self._adapter = pydantic.TypeAdapter(wanted)
            self.schema = json.dumps(self._adapter.json_schema(), ensure_ascii=False)
        except (pydantic.PydanticUserError, TypeError) as error:
            raise UsageError(
                f"output takes a type such as int, list[str] or a pydantic model, not {wanted!r}:"
                f" {first_line(error)}"
            ) from error
        if len(self.schema) > _MOST_SCHEMA_CHARS:
            raise UsageError(f"The schema of output is over {_MOST_SCHEMA_CHARS:,} characters.")

    def checked(self, value: Any) -> Any:
        if self._wanted is pl.DataFrame:
            if not isinstance(value, pl.DataFrame):
                raise Unsupported("give the id of a whole result.")
            return value
        problem = ""
        for reading in _readings(value):
            try:
                return self._adapter.validate_python(reading)
            except ValueError as error:
                problem = problem or " ".join(str(error).split())[:600]
        raise Unsupported(f"it does not fit <output>: {problem}")


def _readings(value: Any) -> Iterator[Any]:
    """Yield the forms that a value can take.

    A whole result may stand for its records, its one row, column or cell, or its pairs.
    """
    if not isinstance(value, pl.DataFrame):
        yield _records(value)
        yield from [str(value)] if isinstance(value, int | float) else []
        return
    yield value.to_dicts()
    yield from [value.item()] if value.shape == (1, 1) else []
    yield from [value.to_series().to_list()] if value.width == 1 else []
    yield from [dict(value.rows())] if value.width == 2 and value.to_series().is_unique().all() else []
    yield from value.to_dicts() if value.height == 1 else []
    yield value.rows()


def _records(value: Any) -> Any:
    if isinstance(value, pl.DataFrame):
        return value.to_dicts()
    if isinstance(value, dict):
        return {key: _records(item) for key, item in value.items()}
    return list(map(_records, value)) if isinstance(value, list) else value


def value_of(
    written: str,
    references: References,
    support: KnownFigures,
    say: Callable[[str], str],
    output: Output | None,
    require_under: Callable[[str, str], None] = lambda key, reference: None,
) -> Any:
    """Work out the direct answer from its references.

    `say` writes the references into a piece of text, or raises Unsupported. `require_under` raises it where a
    key names another row than that of its reference.
    """

    def leaf(item: Any, key: str = "") -> Any:
        if isinstance(item, dict):
            return {say(name): leaf(inner, name) for name, inner in item.items()}
        if isinstance(item, list):
            return list(map(leaf, item))
        if isinstance(item, int | float) and not isinstance(item, bool):
            raise Unsupported(f'write a reference such as "{{{{q1.total}}}}" in place of {item}.')
        if not isinstance(item, str):
            return item
        is_braced = re.fullmatch(r"\{\{[^{}]*\}\}", item := item.strip())
        inner = item[2:-2].strip() if is_braced else item
        if WHOLE.fullmatch(inner) and (is_braced or inner in references.ledger):
            return references.whole(inner)
        if is_braced or (CELL.fullmatch(inner) and "{{" not in inner):
            require_under(key, inner)
            return _plain(references.value(inner, support))
        return say(item)

    if not written.strip():
        if output:
            raise Unsupported("it is empty, and <output> asks for one.")
        return None
    try:
        parsed = json.loads(written)
    except ValueError, RecursionError:
        # A reference is easily left without its quotes.
        try:
            parsed = json.loads(
                re.sub(r'("(?:[^"\\]|\\.)*")|\{\{[^{}]*\}\}', lambda m: m[1] or json.dumps(m[0]), written)
            )
        except ValueError, RecursionError:
            parsed = written
    value = leaf(parsed)
    if output:
        return output.checked(value)
    return _plain(value.item()) if isinstance(value, pl.DataFrame) and value.shape == (1, 1) else value


def _plain(value: Any) -> Any:
    if isinstance(value, pl.Series | list):
        return list(map(_plain, value))
    # A Decimal with more digits than a float holds stays as it is.
    return float(value) if isinstance(value, Decimal) and Decimal(str(float(value))) == value else value
