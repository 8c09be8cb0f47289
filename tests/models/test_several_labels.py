"""`label` and `estimate` with several labels for a row."""

from types import SimpleNamespace

import duckdb
import numpy as np
import polars as pl
import pytest

import rlm_frames as rlm
from rlm_frames.display.inline_charts import columns
from tests.models.scripts import label, scripted, sql, supervisor_says
from tests.standin import Reply, text
from tests.standin.player import submit
from tests.standin.rows import answer_rows, rows_of

THEMES = {"late and broken": "broken;late", "late again": "late", "all fine": ""}
NAMES = ("late", "broken", "lost")


def notes(repeats=25):
    return pl.DataFrame({"note": [*THEMES, None] * repeats, "region": ["north", "south"] * 2 * repeats})


def numbered_notes(standin, count):
    standin.labels = {f"note {i:05}": [*THEMES.values(), ""][i % 4] for i in range(count)}
    return pl.DataFrame({"note": list(standin.labels), "region": ["north", "south"] * (count // 2)})


def test_a_row_counts_once_under_each_of_its_labels(standin, tmp_path):
    standin.labels = THEMES
    uses = [
        label(labels=NAMES, several=True, by=["upper(region) AS area"]),
        sql("SELECT count(*) AS n FROM labelled_mood WHERE list_contains(mood, 'late')"),
    ]
    answer = submit("Of the rows, {{q1[0].share|percent}} are late: {{q3.n}}.", value="q3.n")
    scripted(standin, uses, [answer], data=notes()).save(tmp_path / "saved.rlm")
    result = rlm.load(tmp_path / "saved.rlm", notes())
    assert "50% are late: 50" in result.answer
    assert result.labelled["mood"].head(4).to_list() == [["late", "broken"], ["late"], [], None]
    totals = [("late", 50, 0.5), ("broken", 25, 0.25), (None, 25, 0.25), ("lost", 0, 0)]
    assert result.frequencies.filter(column="mood").select("value", "count", "share").rows() == totals
    by_area = [("NORTH", "broken"), ("NORTH", "late"), ("SOUTH", "late"), ("SOUTH", None)]
    assert result.evidence["q2"].frame.rows() == [(*cell, 25, 0.5) for cell in by_area]
    assert not result.evidence["q2"].caveats
    late = result.by_partition.filter(column="mood", value="late")
    assert (late["count"] / late["share"]).sum() == pytest.approx(100)
    assert late["count"].sum() == 50

    connection = duckdb.connect()
    connection.register("data", notes())
    ran = [connection.execute(one).fetchall() for one in connection.extract_statements(result.to_sql())]
    assert ran[-3:] == [result.evidence[name].frame.rows() for name in ("q1", "q2", "q3")]

    standin.requests.clear()
    assert result.rerun(notes(40)).value == 80
    assert not standin.requests


def test_several_labels_are_estimated_as_shares_of_the_rows(standin):
    use = label(using="estimate", labels=NAMES, several=True, margin=0.1, by=["region"])
    result = scripted(standin, [use], data=numbered_notes(standin, 2_000))
    for row in result.frequencies.filter(column="mood").iter_rows(named=True):
        assert row["low"] <= {"late": 1_000, "broken": 500, "lost": 0}[row["value"]] <= row["high"]
    south = result.evidence["q2"].frame.filter(region="south", mood="late").row(0, named=True)
    assert south["share_low"] == pytest.approx(south["low"] / 1_000)
    assert 0.35 < south["share_low"] < 0.5 < south["share_high"] < 0.65


def test_texts_are_packed_by_the_hundreds_and_in_no_order_of_the_data(standin):
    scripted(standin, [label(labels=NAMES, several=True)], data=numbered_notes(standin, 400))
    packs = [[int(note[5:]) for _, note in rows] for rows in map(rows_of, standin.requests) if rows]
    assert list(map(len, packs)) == [200, 200]
    assert all(abs(np.corrcoef(pack, range(200))[0, 1]) < 0.2 and 170 < np.mean(pack) < 230 for pack in packs)


@pytest.mark.parametrize("spoiled", ["1:4", "1:0", "1:late", "1", 1])
def test_an_answer_that_names_no_label_by_number_is_asked_for_again(standin, spoiled):
    standin.labels = THEMES
    turns = supervisor_says([label(labels=NAMES, several=True)], [submit("Done.")])

    def script(request):
        if len(rows_of(request)) < len(THEMES):
            return turns(request)
        return Reply([text({"answers": [spoiled, *answer_rows(request, THEMES)["answers"][1:]]})])

    standin.script = script
    result = rlm.analyze(notes(1), "Why?")
    assert result.labelled["mood"].to_list() == [["late", "broken"], ["late"], [], None]
    assert [len(rows) for rows in map(rows_of, standin.requests) if rows] == [3, 1]


def test_a_page_adds_up_no_shares_of_labels_that_overlap():
    counts = {
        "value": list("abcdefgh"),
        "count": [10] * 7 + [0],
        "share": [0.1] * 7 + [0],
        "basis": "labelled",
    }
    frequencies = pl.DataFrame(counts).with_columns(column=pl.lit("theme"), label=None)
    frames = SimpleNamespace(frequencies=frequencies, distributions=pl.DataFrame())
    assert columns(frames, 1)[0].remark == "2 more labels"
