"""What a user can see of a result, as JSON that any release can make and compare."""

import dataclasses
import hashlib
import json

import polars as pl

FRAMES = (
    "findings frequencies by_partition distributions anomalies trends associations partitions usage".split()
)
EVIDENCE = "id title query frame basis method rows_query is_cut typed terms provenance".split()
CALL = "purpose model started seconds prompt_hash request reply error tokens dollars is_cached".split()


def _plain(value):
    if isinstance(value, pl.DataFrame):
        # The stored digests hold this form, which a schema's own repr had only under some Pythons.
        return [f"Schema({list(value.schema.items()) or ''})", value.rows()]
    if dataclasses.is_dataclass(value):
        return vars(value)
    return sorted(value) if isinstance(value, frozenset) else repr(value)


def digest(value):
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()[:12]


def described(result):
    return {
        "answer": digest(result.answer),
        "report": digest(result.to_markdown()),
        "level": result.level,
        "notes": digest(result.notes),
        "value": digest(result.value) if isinstance(result.value, pl.DataFrame) else repr(result.value),
        "frames": {name: digest(getattr(result, name)) for name in FRAMES},
        "evidence": {name: digest([getattr(e, f) for f in EVIDENCE]) for name, e in result.evidence.items()},
        "trace": digest([[getattr(call, field) for field in CALL] for call in result.trace]),
        "charts": list(result.charts),
    }


def with_data(result):
    selecting = [name for name, one in result.evidence.items() if one.rows_query]
    labelled = result.labelled
    return {
        "rows": {name: result.rows(name).height for name in selecting},
        "labels": {name: digest(labelled[name].to_list()) for name in ("mood", "number") if name in labelled},
    }
