"""The schema of what the MCP server stores, and its migrations. It shares the version of saved results."""

from pathlib import Path

from rlm_frames.results import schema
from rlm_frames.results.archive import require_known_version
from rlm_frames.results.migrations import Document, Migrations, untagged
from rlm_frames.results.schema import Frame, Json, Model, Value


class Source(Model):
    name: str
    paths: dict[str, str]
    options: Value
    exclude: list[str]
    key: str
    sha256: str
    stamp: str
    reader: str


class Evidence(Model):
    evidence: schema.Evidence


class Finding(Model):
    statement: schema.Statement
    source: str
    sha256: str
    span: Json | None
    model: str | None
    prompt_hash: str | None
    time: str


class Default(Model):
    """Marks the source that was opened last."""


class Doubt(Model):
    kind: str
    sentence: str
    about: str
    column: str | None


class Table(Model):
    name: str
    source: str
    kind: str
    columns: Frame
    height: int
    source_column: str | None
    notes: tuple[str, ...]
    rejects: Frame
    doubts: tuple[Doubt, ...]


class Content(Model):
    tables: tuple[Table, ...]
    undescribed_tables: tuple[str, ...]
    queries: dict[str, str]
    zone: str
    options: Value


RECORDS: dict[str, type[Model]] = {
    "source": Source,
    "evidence": Evidence,
    "finding": Finding,
    "default": Default,
}


def _record_from_1(document: Document) -> Document:
    record = document["record"]
    added = {"options": record["options"], "reader": ""} if "paths" in record else {}
    return dict(untagged(record)) | added


def _content_from_1(document: Document) -> Document:
    """Version 1 described only the first table, and gave it the notes and rejects of all."""
    old = untagged(document["dataset"])
    queries, zone = old["database"]
    first = {name: old[name] for name in ("kind", "height", "source_column")}
    first |= {"name": next(iter(queries)), "source": old["name"], "columns": old["schema"]}
    return {
        "tables": [first | {"notes": old["_notes"], "rejects": old["_rejects"]}],
        "undescribed_tables": old["other_tables"],
        "queries": queries,
        "zone": zone,
        "options": document["dataset"]["options"],
    }


def _record_from_2(document: Document) -> Document:
    return {"evidence": document["evidence"] | {"caveats": []}} if "evidence" in document else document


def _content_from_2(document: Document) -> Document:
    return document | {"tables": [table | {"doubts": []} for table in document["tables"]]}


RECORD_MIGRATIONS: Migrations = {1: _record_from_1, 2: _record_from_2}
CONTENT_MIGRATIONS: Migrations = {1: _content_from_1, 2: _content_from_2}


def claim_version(state: Path) -> None:
    """Refuse a folder that a newer release has used, and mark any other as being in this version.

    The mark is an empty folder, which cannot be half written. State without one is in version 1. Its
    records are migrated as they are read, never in place.
    """
    marks = (path.name.removeprefix("version-") for path in state.glob("version-*"))
    require_known_version(f"The state in {state}", max(map(int, filter(str.isdecimal, marks)), default=1))
    (state / f"version-{schema.VERSION}").mkdir(mode=0o700, exist_ok=True)
