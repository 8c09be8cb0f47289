"""Records as a zip of JSON and Parquet. Loading one builds only the plain classes listed here."""

from __future__ import annotations

import base64
import dataclasses
import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import IO, Any
from zoneinfo import ZoneInfo

import polars as pl

from rlm_frames.base.errors import ReadError, first_line
from rlm_frames.claude.calls import Call
from rlm_frames.claude.prices import Tokens
from rlm_frames.evidence.charts import Chart
from rlm_frames.evidence.labels import Labels
from rlm_frames.evidence.ledger import Evidence, Figure, Finding, Provenance, Statement
from rlm_frames.evidence.steps import Step
from rlm_frames.results.run import Frames, Run
from rlm_frames.supervisor.briefing import Earlier
from rlm_frames.survey.partitions import specs as schemes
from rlm_frames.survey.periods import Period

FORMAT, VERSION = "rlm_frames", 1
MOST_BYTES = 4_000_000_000
_INDEX, _TYPE = "result.json", "$type"
# These names, and the names of their fields, are the format.
_CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(
            Run,
            Frames,
            Evidence,
            Provenance,
            Statement,
            Figure,
            Finding,
            Chart,
            Call,
            Tokens,
            Labels,
            Earlier,
            Step,
        ),
        *(Period, *schemes.PartitionSpec.__args__),
    )
}
_FROM_PLAIN: dict[str, Callable[[Any], Any]] = {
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


def write(stream: IO[bytes], content: Mapping[str, Any]) -> None:
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:

        def stored(frame: pl.DataFrame) -> str:
            frame.write_parquet(buffer := io.BytesIO())
            archive.writestr(
                name := f"frames/{len(archive.filelist)}.parquet", buffer.getvalue(), zipfile.ZIP_STORED
            )
            return name

        archive.writestr(
            _INDEX, json.dumps({"format": FORMAT, "version": VERSION, **_plain(content, stored)})
        )


def _plain(value: Any, stored: Callable[[pl.DataFrame], str]) -> Any:
    def inner(item: Any) -> Any:
        return _plain(item, stored)

    def tagged(kind: str, content: Any) -> dict[str, Any]:
        return {_TYPE: kind, "value": content}

    match value:
        case Enum():
            return inner(value.value)
        case float() if not math.isfinite(value):
            return tagged("float", str(value))
        case None | str() | int() | float():
            return value
        case list():
            return list(map(inner, value))
        case Mapping() if all(isinstance(key, str) and key != _TYPE for key in value):
            return {key: inner(item) for key, item in value.items()}
        case Mapping():
            return tagged("dict", [[inner(key), inner(item)] for key, item in value.items()])
        case tuple():
            return tagged("tuple", list(map(inner, value)))
        case set() | frozenset():
            return tagged(type(value).__name__, list(map(inner, sorted(value, key=str))))
        case pl.DataFrame():
            return tagged("frame", stored(value))
        case pl.Series():
            return tagged("series", stored(value.to_frame()))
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
    if dataclasses.is_dataclass(value):
        fields = {field.name: inner(getattr(value, field.name)) for field in dataclasses.fields(value)}
        name = type(value).__name__
        return tagged(name, fields) if _CLASSES.get(name) is type(value) else fields
    # A caller's own class cannot be rebuilt without running its code.
    return inner(value.model_dump()) if hasattr(value, "model_dump") else str(value)


def read(source: str | IO[bytes], name: str) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ReadError(f"{name} unpacks to over {MOST_BYTES:,} bytes, which is the limit.")
            index = json.loads(text := archive.read(_INDEX))
            if index["format"] != FORMAT or index["version"] < 1:
                raise ValueError("it is of another format")
            if index["version"] > VERSION:
                raise ReadError(
                    f"{name} is in format version {index['version']}, from a newer rlm_frames, and this one"
                    f" reads up to {VERSION}. Upgrade rlm_frames."
                )
            return dict(json.loads(text, object_hook=lambda node: _built(node, archive)))
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise ReadError(f"Cannot read {name}: {error.strerror}.") from error
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
        *(LookupError, TypeError, ValueError, ArithmeticError),
        *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
    ) as error:
        raise damaged(name, first_line(error)) from error


def damaged(name: str, reason: str) -> ReadError:
    return ReadError(f"{name} is damaged, or is not a saved result ({reason}). Use another copy of it.")


def _built(node: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    if _TYPE not in node:
        return node
    kind, value = node[_TYPE], node["value"]
    if kind in ("frame", "series"):
        frame = pl.read_parquet(io.BytesIO(archive.read(value)))
        return frame if kind == "frame" else frame.to_series()
    return _CLASSES[kind](**value) if kind in _CLASSES else _FROM_PLAIN[kind](value)
