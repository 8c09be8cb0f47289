"""Files that others saved, against their recorded truth."""

import json
from datetime import datetime

import polars as pl
import pytest

import rlm_frames as rlm

# Shapes that the readers are known to get wrong. Mending one fails the test until it is taken out of here.
NOT_READ_YET = {
    "access_with_errors.log",
    "aligned_columns.txt",
    "balancer_status.log",
    "boxed_table.txt",
    "compose_json.log",
    "cover_sheet.xlsx",
    "credit_marks.csv",
    "durations.csv",
    "epoch_by_name.json",
    "few_accents.csv",
    "glued_errors.log",
    "js_date.csv",
    "markup_as_xls.xls",
    "multi_select.csv",
    "mysql_slow.log",
    "one_unit_row.csv",
    "prometheus.json",
    "rule_row.csv",
    "scaled_peaks.csv",
    "survey_header_rows.csv",
    "total_row_kept.csv",
    "units_in_cells.csv",
    "weeks_quarters.csv",
    "wrapped_log.json",
}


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


@pytest.mark.system
def test_reported_cases(real_data):
    misread = set()
    for name, truth in truths(real_data, "cases/expected.json").items():
        try:
            assert_case_matches(rlm.read(real_data / "cases" / name), name, truth)
        except AssertionError, KeyError, TypeError, rlm.Error, pl.exceptions.PolarsError:
            misread.add(name)
    assert misread == NOT_READ_YET


def assert_case_matches(data, name, truth):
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
