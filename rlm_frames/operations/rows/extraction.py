"""The task of filling in a schema from each text, and the struct that holds its answers."""

import json
from collections.abc import Mapping
from datetime import UTC, date, datetime
from enum import Enum
from typing import Any

import polars as pl
import pydantic
lazy import anthropic

from rlm_frames.base.errors import UsageError, first_line
from rlm_frames.operations.rows.tasks import Task

Schema = type[pydantic.BaseModel] | Mapping[str, Any]
# The API takes no more fields that can be null.
MOST_NULLABLE = 16
_MOST_DEPTH = 8
_NAMED_TYPES: dict[str, type] = {
    **dict.fromkeys(("str", "string", "text", "varchar"), str),
    **dict.fromkeys(("int", "integer", "bigint"), int),
    **dict.fromkeys(("float", "double", "real"), float),
    **dict.fromkeys(("bool", "boolean"), bool),
    "date": date,
    **dict.fromkeys(("datetime", "timestamp"), datetime),
}
_DTYPES: dict[str, pl.DataType] = {
    "string": pl.String(),
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "date-time": pl.Datetime("us"),
}


def extracting(schema: Schema) -> Task:
    try:
        model = _model(schema)
        described = model.model_json_schema()
    except (pydantic.PydanticUserError, TypeError) as error:
        raise UsageError(f"The schema has a type that cannot be extracted: {first_line(error)}") from error
    # The fields of a dict are named by their aliases, and those of a model by their own names.
    named = model.model_json_schema(by_alias=model is not schema)
    dtype, wanted = _dtype(named, named.get("$defs", {}), 0), anthropic.transform_schema(described)
    if json.dumps(wanted).count('"anyOf"') > MOST_NULLABLE:
        raise UsageError(f"At most {MOST_NULLABLE} fields can be extracted as optional. Split the schema.")

    def finished(answer: object) -> Any:
        try:
            return _native(model.model_validate_json(json.dumps(answer)), dtype)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError("not of the schema") from error

    def checked(answer: object) -> object:
        finished(answer)
        return answer

    words = (
        "Answer with the fields that the text states. Where it does not state one that can be null, give"
        " null."
    )
    return Task(
        words,
        wanted,
        checked,
        dtype,
        16 * json.dumps(wanted).count('"title"'),
        quotes_text=True,
        finished=finished,
    )


def _model(schema: Schema) -> type[pydantic.BaseModel]:
    if isinstance(schema, type) and issubclass(schema, pydantic.BaseModel) and schema.model_fields:
        return schema
    if not isinstance(schema, Mapping) or not schema:
        raise UsageError("schema takes a pydantic model, or a dict of names and types such as {'city': str}.")
    # Under an alias a field may have any name.
    fields: dict[str, Any] = {
        f"field_{i}": (_type(kind) | None, pydantic.Field(alias=name))
        for i, (name, kind) in enumerate(schema.items())
    }
    return pydantic.create_model("Fields", **fields)


def _type(kind: Any) -> Any:
    if isinstance(kind, list) and len(kind) == 1:
        return list[_type(kind[0])]  # type: ignore[misc]
    if isinstance(kind, Mapping):
        return _model(kind)
    if isinstance(kind, list | tuple):
        raise UsageError(f"{kind!r} is no type. For choices or descriptions, pass a pydantic model.")
    if isinstance(kind, str):
        if kind.endswith("[]"):
            return _type([kind.removesuffix("[]")])
        if kind.lower() not in _NAMED_TYPES:
            raise UsageError(f"There is no type {kind!r}. The types are {', '.join(_NAMED_TYPES)}.")
        return _NAMED_TYPES[kind.lower()]
    return kind.to_python() if isinstance(kind, pl.DataType | pl.datatypes.DataTypeClass) else kind


def _dtype(node: dict[str, Any], definitions: dict[str, Any], depth: int) -> pl.DataType:
    if depth > _MOST_DEPTH:
        raise UsageError(f"The schema is recursive, or nested more than {_MOST_DEPTH} levels deep.")
    if "$ref" in node:
        return _dtype(definitions[node["$ref"].rpartition("/")[2]], definitions, depth)
    if options := [option for option in node.get("anyOf", []) if option.get("type") != "null"]:
        dtypes = {_dtype(option, definitions, depth) for option in options}
        is_decimal = [option.get("type") for option in options] == ["number", "string"]
        if len(dtypes) == 1 or dtypes <= {pl.Int64(), pl.Float64()} or is_decimal:
            return dtypes.pop() if len(dtypes) == 1 else pl.Float64()
    elif node.get("properties"):
        return pl.Struct(
            {name: _dtype(field, definitions, depth + 1) for name, field in node["properties"].items()}
        )
    elif node.get("type") == "array" and node.get("items"):
        return pl.List(_dtype(node["items"], definitions, depth + 1))
    elif dtype := _DTYPES.get(node.get("format", "")) or _DTYPES.get(node.get("type", "")):
        return dtype
    raise UsageError(
        f"{node.get('title', 'A field')} needs one plain type: text, a number, a date, a list or a model."
    )


def _native(value: Any, dtype: Any) -> Any:
    """Turn a validated value into what polars takes for `dtype`. A time with an offset is given in UTC."""
    value = value.value if isinstance(value, Enum) else value
    if value is None:
        return None
    if isinstance(dtype, pl.Struct):
        if not isinstance(value, dict):
            fields = type(value).model_fields if isinstance(value, pydantic.BaseModel) else vars(value)
            value = {f.name: getattr(value, name) for f, name in zip(dtype.fields, fields, strict=True)}
        return {field.name: _native(value.get(field.name), field.dtype) for field in dtype.fields}
    if isinstance(dtype, pl.List):
        return [_native(item, dtype.inner) for item in value]
    if dtype == pl.Datetime and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    if dtype == pl.Int64 and abs(value) >= 2**63:
        raise OverflowError
    return float(value) if dtype == pl.Float64 else str(value) if dtype == pl.String else value
