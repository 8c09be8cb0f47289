"""The steps of a run, which `rerun` and `to_sql` replay."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Step:
    """An operation, its arguments as JSON values, and the ids of the evidence that it made."""

    operation: str
    arguments: Mapping[str, Any]
    evidence: tuple[str, ...]
