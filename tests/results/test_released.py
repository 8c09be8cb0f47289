"""Results that a release saved open whole, also once the reader has changed."""

import json
import zipfile

import duckdb
import polars as pl
import pytest

import rlm_frames as rlm
from rlm_frames.results.schema import VERSION
from tests.models.scripts import sql, supervisor_says
from tests.results.readers import later_reader
from tests.results.released.describing import described, with_data
from tests.results.released.fixtures import unpack_release
from tests.results.released.sources import orders_csv, shop_log, source_of
from tests.standin.player import submit

PARTITIONS = {
    "labels": {"by": "time", "period": {"count": 1, "unit": "week"}, "column": "placed"},
    "follow-up": {"by": "time", "period": {"count": 1, "unit": "week"}, "column": "placed"},
    "tables": {"by": "column", "column": "region"},
    "log": {"by": "lines", "size": 200, "overlap": 5},
    "values": "auto",
    "by-rows": {"by": "rows", "size": 1},
    "by-chars": {"by": "chars", "size": 10},
    "by-pattern": {"by": "pattern", "pattern": "south"},
    "by-search": {"by": "search", "query": "Ada", "mode": "literal"},
}


def opened(release, name, data=None):
    return rlm.load(release[0] / f"{name}.rlm", data or source_of(name, release[0]))


@pytest.mark.parametrize("name", PARTITIONS)
def test_a_result_opens_whole_and_stays_so_when_saved_again(release, name, tmp_path):
    folder, expected = release[0], release[1][name]
    (alone := rlm.load(folder / f"{name}.rlm")).save(again := tmp_path / "a.rlm")
    loaded = rlm.load(again, source_of(name, folder))
    assert described(alone) == described(loaded) == expected["alone"]
    assert with_data(loaded) == expected["with_data"]
    index = json.loads(zipfile.ZipFile(again).read("result.json"))
    assert (index["version"], index["arguments"]["partition"]) == (VERSION, PARTITIONS[name])


def test_results_in_format_2_open_whole(tmp_path):
    for name, expected in unpack_release(tmp_path, "119cf51")["results"].items():
        assert described(rlm.load(tmp_path / f"{name}.rlm")) == expected["alone"]


@pytest.mark.parametrize("name", ["follow-up", "tables", "log"])
def test_a_result_without_steps_can_be_rerun_and_written_as_a_script(release, name):
    loaded, source = rlm.load(release[0] / f"{name}.rlm"), source_of(name, release[0])
    assert loaded.rerun(source).changes.filter(evidence="s1", column="rows")["change"].to_list() == [0]
    connection = duckdb.connect()
    for table, rows in rlm.read(source).tables.items():
        connection.register(table, rows.to_polars())
    assert connection.execute(loaded.to_sql()).fetchall()


def test_a_follow_up_has_the_labels_the_context_and_the_exclusions(release, standin):
    standin.script = supervisor_says(
        [sql("FROM labelled_mood JOIN extracted_cases USING (_row)")], [submit("Here.", value="q6")]
    )
    loaded = opened(release, "follow-up")
    assert loaded.ask("Which?").value.height == loaded.labelled["number"].count() > 0
    told = str(standin.requests[0])
    assert ("in euros" in told, "cost most" in told, "zanzibar" in str(standin.requests)) == (
        True,
        True,
        False,
    )


def without_row(number):
    return lambda rows: rows.remove(pl.int_range(1, pl.len() + 1) == number)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("labels", lambda rows: rows.cast({"zip": pl.Float64, "order": pl.String})),
        ("tables", lambda rows: rows.with_columns(further=1)),
        ("log", lambda rows: rows.with_columns(further=1, line=pl.col("line").cast(pl.Float64))),
    ],
)
def test_other_types_and_further_columns_lose_nothing(release, monkeypatch, name, change):
    later_reader(monkeypatch, change)
    loaded = opened(release, name)
    assert with_data(loaded) == release[1][name]["with_data"]
    assert "Checked: the name; the number of rows" in loaded.notes[-1]
    assert "Not checked: " in loaded.notes[-1]


def test_with_fewer_records_nothing_is_attached_to_the_wrong_rows(release, monkeypatch, tmp_path):
    later_reader(monkeypatch, without_row(3))
    loaded = opened(release, "labels")
    assert "(120, now 119)" in loaded.notes[-2]
    assert "the labels in labelled_mood and row numbers" in loaded.notes[-1]
    for numbered in (lambda: loaded.labelled, lambda: loaded.rows("q1"), lambda: loaded.rows("q3")):
        with pytest.raises(rlm.UsageError, match="may point to other rows"):
            numbered()
    assert loaded.rows("s3")["amount"].to_list() == [950.5]
    follow_up = loaded.ask("And now?")
    assert "mood" not in follow_up.labelled
    assert follow_up.evidence["q3"].rows_query is None
    loaded.save(tmp_path / "a.rlm")
    assert described(rlm.load(tmp_path / "a.rlm")) == release[1]["labels"]["alone"]


def test_labels_that_the_trace_confirms_outlast_a_further_record(release, monkeypatch):
    later_reader(monkeypatch, lambda rows: pl.concat([rows, rows.tail(1)]))
    labelled = opened(release, "labels").labelled
    assert (labelled["mood"] == "late").head(120).equals(labelled["note"].str.contains("late").head(120))
    assert labelled["mood"][120] is None


def test_a_template_is_picked_by_number_only_while_that_number_holds(release, monkeypatch):
    later_reader(monkeypatch, without_row(2))
    assert opened(release, "log").rows("s2").height == 30
    later_reader(monkeypatch, lambda rows: rows.with_columns(template_id=4 - pl.col("template_id")))
    with pytest.raises(rlm.UsageError, match="template numbers"):
        opened(release, "log").rows("s2")


def test_saved_again_with_its_source_a_result_knows_the_bytes(release, monkeypatch, tmp_path):
    opened(release, "log").save(tmp_path / "a.rlm")
    later_reader(monkeypatch, without_row(2))
    assert "has the same bytes" in rlm.load(tmp_path / "a.rlm", release[0] / "shop.log").notes[-2]


def test_a_renamed_log_is_the_same_source(release, saved):
    assert described(opened(release, "log", saved(shop_log(), "old.log"))) == release[1]["log"]["alone"]


def reordered(text):
    header, *lines = text.splitlines(keepends=True)
    return "".join([header, *lines[:10], *lines[20:9:-1], *lines[21:]])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("labels", orders_csv().replace(",57.5,", ",57.6,", 1), "values of amount"),
        ("labels", orders_csv().replace("north", "south", 1), "values of region"),
        ("labels", orders_csv().replace("(case 51)", "(case 15)"), "query of q3"),
        ("labels", reordered(orders_csv()), "another order"),
        ("labels", orders_csv()[: orders_csv().index("1100,")], "100 rows rather than 120"),
        ("labels", orders_csv().replace("order,placed,region,zip", "a,b,c,d"), "no column"),
        ("log", shop_log().replace("INFO", "WARN", 1), "values of level"),
    ],
    ids=lambda one: one[:20],
)
def test_edited_or_other_data_is_refused(release, saved, name, text, cause):
    with pytest.raises(rlm.UsageError, match=f"not the data .*{cause}"):
        opened(release, name, saved(text, source_of(name, release[0]).name))
