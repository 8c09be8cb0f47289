"""What is saved cannot change without a new version. docs/saved-results.md says how to add one."""

import dataclasses
import json
import zipfile
from datetime import UTC, date, datetime
from pathlib import Path

import polars as pl

import rlm_frames as rlm
from rlm_frames.interfaces.mcp import records
from rlm_frames.results import conversion, migrations, schema, typed_values


def fields_of(model):
    """Write each field's type on a line, with those of nested models in place of their names."""
    root = model.model_json_schema()

    def lines(node, path):
        if "$ref" in node:
            yield from lines(root["$defs"][node["$ref"].rpartition("/")[2]], path)
        elif members := node.get("anyOf") or node.get("oneOf") or node.get("prefixItems"):
            for position, member in enumerate(members):
                yield from lines(member, f"{path}|{position}")
        elif node.get("properties"):
            for name, field in node["properties"].items():
                yield from lines(field, f"{path}.{name}")
        elif isinstance(inner := node.get("items") or node.get("additionalProperties"), dict):
            yield from lines(inner, path + ("[]" if "items" in node else "{}"))
        else:
            yield f"{path}: {node.get('const') or node.get('type') or node['format']}"

    return list(lines(root, ""))


def test_the_schema_is_the_one_pinned_for_its_version():
    models = {"result": schema.Result, "content": records.Content, **records.RECORDS}
    lines = [name + line for name, model in models.items() for line in fields_of(model)]
    lines.append(f"types of values: {', '.join(typed_values.DECODERS)}")
    assert lines == (Path(__file__).parent / f"schema-{schema.VERSION}.txt").read_text().splitlines()


def test_every_older_version_has_a_migration():
    for known in (migrations.RESULT_MIGRATIONS, records.RECORD_MIGRATIONS, records.CONTENT_MIGRATIONS):
        assert list(known) == list(range(1, schema.VERSION))


def test_no_class_has_a_field_that_saving_would_drop():
    for model, kind in conversion.CLASSES.items():
        assert {field.name for field in dataclasses.fields(kind)} == {*conversion.attributes(model).values()}


def test_the_hashes_that_files_hold_stay_the_same(tmp_path):
    rows = {
        "number": [1, None],
        "share": [0.5, float("nan")],
        "text": ["é", None],
        "day": [date(2025, 3, 1), None],
        "at": [datetime(2025, 3, 1, tzinfo=UTC), None],
        "list": [[True], []],
    }
    rlm.analyze(pl.DataFrame(rows), "Why?").save(tmp_path / "a.rlm")
    (table,) = json.loads(zipfile.ZipFile(tmp_path / "a.rlm").read("result.json"))["origin"]["tables"]
    assert table["fingerprint"][:16] == "79056fea410a08af"
