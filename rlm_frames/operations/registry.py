"""All operations by name, from which the tools, the commands and the SQL functions are made."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import ValidationError

from rlm_frames.base.discovery import import_modules
from rlm_frames.base.errors import UsageError
from rlm_frames.operations.operation import Operation


@cache
def operations() -> Mapping[str, type[Operation]]:
    """Return all operations by name, in a fixed order, since it is part of a prompt."""
    found = (
        kind
        for module in import_modules("rlm_frames.operations")
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, Operation) and kind is not Operation
    )
    return {kind.called(): kind for kind in sorted(found, key=lambda kind: (kind.needs_model, kind.called()))}


def operations_without_model() -> dict[str, type[Operation]]:
    return {name: kind for name, kind in operations().items() if not kind.needs_model}


def build(kind: type[Operation], arguments: Mapping[str, Any]) -> Operation:
    """Check a caller's arguments, and name the first that is wrong."""
    try:
        return kind.model_validate(arguments)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{kind.called()}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
