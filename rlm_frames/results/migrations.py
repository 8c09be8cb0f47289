"""Bring the JSON of an older saved result up to the current schema, one version at a time."""

from collections.abc import Callable, Mapping
from typing import Any

from rlm_frames.results.typed_values import TYPE

Document = dict[str, Any]
Migrations = Mapping[int, Callable[[Document], Document]]
"""For each older version, the function that turns its JSON into that of the next."""

# These fields may hold any type, so their tags are still needed.
_FREE_VALUES = {("Run", "value"), ("Chart", "highlight")}


def untagged(node: Any) -> Any:
    """Turn the objects and collections of format 1 into plain JSON. Frames and times keep their tags."""
    if isinstance(node, list):
        return list(map(untagged, node))
    if not isinstance(node, dict):
        return node
    if TYPE not in node:
        return {key: untagged(item) for key, item in node.items()}
    kind, value = node[TYPE], node["value"]
    # Format 1 tagged each object with the name that its class had then.
    if kind[0].isupper():
        return {
            name: item if (kind, name) in _FREE_VALUES else untagged(item) for name, item in value.items()
        }
    if kind in ("tuple", "set", "frozenset"):
        return untagged(value)
    if kind == "dict":
        return dict(untagged(value))
    return float(value) if kind == "float" else node


def _from_1(document: Document) -> Document:
    run, asked, origin = untagged(document["run"]), untagged(document["asked"]), document["origin"]
    partition = asked.pop("scheme")
    if isinstance(partition, dict):
        partition["by"] = document["asked"]["scheme"][TYPE].removeprefix("By").lower()
    labels = [{"answers": None} | one for one in run["labels"]]
    return {
        "run": {"steps": [], "changes": None} | run | {"labels": labels},
        "arguments": asked | {"partition": partition},
        "origin": {
            "options": origin["options"],
            "filters": [],
            "tables": [],
            "format_1_fingerprint": origin["fingerprint"],
        },
    }


def _from_2(document: Document) -> Document:
    """Version 2 did not tell its warnings apart, so they all stay above the answer, as they were shown."""
    run = document["run"] | {"checks": [], "remarks": [], "doubts": []}
    run["evidence"] = {name: one | {"caveats": []} for name, one in run["evidence"].items()}
    run["labels"] = [one | {"weight": None} for one in run["labels"]]
    for findings in ("key_findings", "survey_findings"):
        run[findings] = [one | {"is_aside": False} for one in run[findings]]
    return document | {"run": run}


RESULT_MIGRATIONS: Migrations = {1: _from_1, 2: _from_2}
