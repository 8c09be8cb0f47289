"""The options and the output that all commands share."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from rlm_frames.base.errors import UsageError
from rlm_frames.engine.masking import masked_output
from rlm_frames.reading.options import ReadOptions

Reading = Annotated[ReadOptions | None, Parameter(name="*", group=Group("Reading", sort_key=3))]
Json = Annotated[bool, Parameter(name="--json")]


def require_writable(output: Path, source: Path) -> None:
    """Refuse before any money is spent, and never write over the data."""
    if output.is_dir() or not output.parent.is_dir():
        raise UsageError(f"Cannot write {output}: it must be a file in a folder that exists.")
    if output.exists() and source.exists() and output.samefile(source):
        raise UsageError(f"{output} is the data. Choose another name for the report.")


def _plain(value: Any) -> Any:
    """Make a value fit for strict JSON, which has no NaN or infinity."""
    if hasattr(value, "to_dicts"):
        value = value.to_dicts()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str):
        return masked_output(value)
    return value.isoformat() if hasattr(value, "isoformat") else value


def print_json(fields: dict[str, Any]) -> None:
    print(json.dumps(_plain(fields), indent=1, default=str))
