"""Files that others saved, against their recorded truth."""

import json
from datetime import datetime

import polars as pl
import pytest

import rlm_frames as rlm


def truths(folder, name):
    return json.loads((folder / name).read_text(encoding="utf-8"))


def test_published_tables(real_data):
    for truth in truths(real_data, "tables/truth.json"):
        rows = rlm.read(real_data / "tables" / truth["file"]).to_polars()
        checked, check = rows.to_series(truth["check"]["column_index"]), truth["check"]
        assert (rows.height, rows.width) == (truth["rows"], len(truth["columns"])), truth["file"]
        assert all(
            ours.startswith(" ".join(name.split()))
            for ours, name in zip(rows.columns, truth["columns"], strict=True)
        )
        assert (checked.sum(), checked.count()) == pytest.approx(
            (float(check["sum"]), check["numeric_cells"])
        ), truth["file"]


def test_published_logs(real_data):
    for truth in truths(real_data, "logs/truth.json"):
        assert len(rlm.read(real_data / "logs" / truth["file"])) == truth["records"], truth["file"]


def test_reported_cases(real_data):
    for name, truth in truths(real_data, "cases/expected.json").items():
        data = rlm.read(real_data / "cases" / name)
        rows = data.to_polars()
        assert (rows.height, data.kind == "log") == (
            truth.get("rows") or truth["records"],
            truth["kind"] == "log",
        ), name
        assert rows.columns == truth.get("columns", rows.columns), name
        assert {c: rows[c].sum() for c in truth.get("sum", {})} == pytest.approx(truth.get("sum", {})), name
        assert {c: rows[c].n_unique() for c in truth.get("distinct", {})} == truth.get("distinct", {}), name
        assert {c: rows[c].null_count() for c in truth.get("missing", {})} == truth.get("missing", {}), name
        for column, counts in truth.get("count_equal", {}).items():
            assert {value: (rows[column] == value).sum() for value in counts} == counts, name
        if time := truth.get("time"):
            times = rows[time["column"]].cast(pl.Datetime)
            assert [times.min().isoformat(), times.max().isoformat()] == [time["min"], time["max"]]
        if data.kind == "log":
            assert_log_matches(data, rows, truth)


def assert_log_matches(data, rows, truth):
    times, levels = rows["timestamp"], {level.upper(): n for level, n in truth.get("levels", {}).items()}
    assert (times.max() - times.min()).total_seconds() == truth["span_seconds"]
    assert {level: (rows["level"] == level).sum() for level in levels} == levels
    assert data.rejects.height == truth.get("unparsed_lines", 0)
    assert (rows["end_line"] - rows["line"] + 1).sum() + data.rejects.height == truth["lines"]
    if "first_timestamp" in truth:
        assert times[0] == datetime.fromisoformat(truth["first_timestamp"])
