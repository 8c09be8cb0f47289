"""Python values as JSON. A value of a type that JSON lacks is written as `{"$type": name, "value": ...}`."""

import base64
import dataclasses
import math
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

TYPE = "$type"
DECODERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "frozenset": frozenset,
    "set": set,
    "dict": dict,
    "float": float,
    "decimal": Decimal,
    "bytes": base64.b64decode,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda parts: timedelta(*parts),
    "datetime": lambda pair: _in_zone(datetime.fromisoformat(pair[0]), pair[1]),
}


def _in_zone(moment: datetime, zone: str | None) -> datetime:
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def encode(value: Any, add_frame: Callable[[pl.DataFrame], str]) -> Any:
    """`add_frame` stores a frame and returns the name to write in its place."""

    def inner(item: Any) -> Any:
        return encode(item, add_frame)

    def tagged(kind: str, content: Any) -> dict[str, Any]:
        return {TYPE: kind, "value": content}

    match value:
        case Enum():
            return inner(value.value)
        case float() if not math.isfinite(value):
            return tagged("float", str(value))
        case None | str() | int() | float():
            return value
        case list():
            return list(map(inner, value))
        case Mapping() if all(isinstance(key, str) and key != TYPE for key in value):
            return {key: inner(item) for key, item in value.items()}
        case Mapping():
            return tagged("dict", [[inner(key), inner(item)] for key, item in value.items()])
        case tuple():
            return tagged("tuple", list(map(inner, value)))
        case set() | frozenset():
            return tagged(type(value).__name__, list(map(inner, sorted(value, key=str))))
        case pl.DataFrame():
            return tagged("frame", add_frame(value))
        case pl.Series():
            return tagged("series", add_frame(value.to_frame()))
        case datetime():
            return tagged("datetime", [value.isoformat(), getattr(value.tzinfo, "key", None)])
        case date() | time():
            return tagged("date" if isinstance(value, date) else "time", value.isoformat())
        case timedelta():
            return tagged("timedelta", [value.days, value.seconds, value.microseconds])
        case Decimal():
            return tagged("decimal", str(value))
        case bytes():
            return tagged("bytes", base64.b64encode(value).decode())
    # A caller's own class cannot be rebuilt without running its code, so only its fields are kept.
    if dataclasses.is_dataclass(value):
        return {field.name: inner(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return inner(value.model_dump()) if hasattr(value, "model_dump") else str(value)


def decode(node: Any, read_frame: Callable[[str], pl.DataFrame]) -> Any:
    if isinstance(node, list):
        return [decode(item, read_frame) for item in node]
    if not isinstance(node, dict):
        return node
    if TYPE not in node:
        return {key: decode(item, read_frame) for key, item in node.items()}
    kind, value = node[TYPE], node["value"]
    if kind in ("frame", "series"):
        return read_frame(value) if kind == "frame" else read_frame(value).to_series()
    return DECODERS[kind](decode(value, read_frame))
