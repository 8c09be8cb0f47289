"""Write and read a document of the saved schema as a zip of JSON and Parquet. Reading runs no code."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from functools import cache
from typing import IO, Any

import polars as pl
from pydantic import ValidationError

from rlm_frames.base.errors import ReadError, first_line
from rlm_frames.results.conversion import to_fields, to_objects
from rlm_frames.results.migrations import Migrations
from rlm_frames.results.schema import VERSION, Model

FORMAT = "rlm_frames"
MOST_BYTES = 4_000_000_000
_INDEX = "result.json"


def write(stream: IO[bytes], model: type[Model], content: Mapping[str, Any]) -> None:
    """Write `content`, which has the fields of `model`."""
    frames: dict[str, pl.DataFrame] = {}

    def add_frame(frame: pl.DataFrame) -> str:
        frames[name := f"frames/{len(frames)}.parquet"] = frame
        return name

    document = model.model_validate(to_fields(content)).model_dump(context=add_frame)
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, frame in frames.items():
            frame.write_parquet(buffer := io.BytesIO())
            archive.writestr(name, buffer.getvalue(), zipfile.ZIP_STORED)
        archive.writestr(_INDEX, json.dumps({"format": FORMAT, "version": VERSION, **document}, default=str))


def read(source: str | IO[bytes], name: str, model: type[Model], migrations: Migrations) -> dict[str, Any]:
    """Return the fields of `model`, from any version up to the current one. `name` is for errors."""
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ReadError(f"{name} unpacks to over {MOST_BYTES:,} bytes, which is the limit.")
            document = json.loads(archive.read(_INDEX))
            if document.pop("format") != FORMAT or (version := document.pop("version")) < 1:
                raise ValueError("it is of another format")
            require_known_version(name, version)
            for older in range(version, VERSION):
                document = migrations[older](document)
            # A member that is named many times is unpacked once, so that the limit on size holds.
            read_frame = cache(lambda member: pl.read_parquet(io.BytesIO(archive.read(member))))
            return dict(to_objects(model.model_validate(document, context=read_frame)))
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise ReadError(f"Cannot read {name}: {error.strerror}.") from error
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise _damaged(name, f"{place}: {problem['msg']}"[:200]) from error
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
        *(LookupError, TypeError, ValueError, ArithmeticError, AttributeError),
        *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
    ) as error:
        raise _damaged(name, first_line(error)) from error


def require_known_version(name: str, version: int) -> None:
    if version > VERSION:
        raise ReadError(
            f"{name} is in format version {version}, from a newer rlm_frames, and this one reads up to"
            f" {VERSION}. Upgrade rlm_frames."
        )


def _damaged(name: str, reason: str) -> ReadError:
    return ReadError(f"{name} is damaged, or is not a saved result ({reason}). Use another copy of it.")
