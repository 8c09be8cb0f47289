import json
import os
import random
import resource
import signal
import zipfile
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pydantic
import pytest

import rlm_frames as rlm
from rlm_frames.results.schema import VERSION
from tests.models.scripts import label, orders, scripted, sent, sql, supervisor_says
from tests.standin import tool
from tests.standin.player import submit

FRAMES = (
    "findings frequencies by_partition distributions anomalies trends associations partitions usage".split()
)
VERSION_1 = Path(__file__).parent / "version-1.rlm"


def full_run(standin, **options):
    standin.labels = {"parcel was late": "late", "all fine": "fine"}
    drawing = tool(
        "chart",
        evidence="q1",
        kind="bars",
        title="Most are fine",
        x="mood",
        y="count",
        group="",
        unit="plain",
    )
    uses = [label(), tool("ask_analysts", question="Why?", partitions=[1]), drawing]
    return scripted(standin, uses, [submit("A stand-in found {{q1[1].count}} late.", value="q1")], **options)


def assert_same(loaded, result):
    assert all(getattr(loaded, name).equals(getattr(result, name)) for name in FRAMES)
    assert (loaded.trace, loaded.notes, loaded.answer) == (result.trace, result.notes, result.answer)
    assert loaded.to_html() == result.to_html()
    assert all(loaded.evidence[name].frame.equals(one.frame) for name, one in result.evidence.items())


def test_a_result_comes_back_whole_without_its_data(standin, tmp_path):
    result = full_run(standin)
    result.save(file := tmp_path / "a.rlm")
    assert {Path(name).suffix for name in zipfile.ZipFile(file).namelist()} == {".json", ".parquet"}
    rlm.load(file).save(file)
    assert_same(loaded := rlm.load(file), result)
    assert loaded.value.equals(result.value)
    for needs_data in (lambda: loaded.rows("q1"), lambda: loaded.ask("And?"), lambda: loaded.labelled):
        with pytest.raises(rlm.UsageError, match=r"rlm\.load\(path, data\)"):
            needs_data()


@pytest.mark.parametrize("name", ["app.log", "metrics.csv"])
def test_with_its_data_again_it_gives_rows(samples, tmp_path, name):
    result = rlm.analyze(samples / name, "Why?", zone="Europe/Paris", partition=rlm.by_time("1d"))
    result.save(tmp_path / "a.rlm")
    assert_same(loaded := rlm.load(tmp_path / "a.rlm", samples / name), result)
    assert loaded.rows("s2").equals(result.rows("s2"))


def test_a_follow_up_after_loading_has_the_labels_and_still_excludes(standin, tmp_path):
    data = orders().with_columns(owner=pl.lit("zanzibar"))
    full_run(standin, data=data, exclude="owner").save(tmp_path / "a.rlm")
    standin.script = supervisor_says(
        [sql("FROM labelled_mood WHERE mood = 'late'")], [submit("Here.", value="q2")]
    )
    assert rlm.load(tmp_path / "a.rlm", data).ask("Which?").value.height == 150
    assert "zanzibar" not in sent(standin)


@pytest.mark.parametrize(
    "change",
    [
        pl.DataFrame.reverse,
        lambda d: d.head(599),
        lambda d: d.rename({"note": "n"}),
        lambda d: d.with_columns(d["amount"].scatter(7, 0.5)),
    ],
)
def test_other_data_is_refused(change):
    with pytest.raises(rlm.UsageError, match="fingerprint differs"):
        rlm.load(VERSION_1, change(orders()))


def test_version_1_opens():
    loaded = rlm.load(VERSION_1, orders())
    assert loaded.answer.startswith("A stand-in found 150 late. (q1; labelled figures)")
    assert loaded.value.rows() == [("fine", 450, 0.75), ("late", 150, 0.25)]
    assert (loaded.level, len(loaded.trace), loaded.rows("q1").height) == ("full", 4, 600)
    assert loaded.labelled["mood"][0] == "late"
    assert loaded.charts["Most are fine"].axes[0].patches[0].get_width() == 450
    assert "Timeline of the calls" in loaded.to_html()
    assert loaded.ask("And now?").level == "offline"


class Total(pydantic.BaseModel):
    rows: int


@pytest.mark.parametrize(
    ("value", "written", "output", "expected"),
    [
        (date(2025, 3, 1), "q1.v", None, None),
        (datetime(2025, 10, 26, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=1), "q1.v", None, None),
        (timedelta(days=-1, microseconds=5), "q1.v", None, None),
        (float("inf"), "q1.v", None, None),
        (b"\xff\0", "q1.v", None, None),
        (Decimal("1.50"), "q1.v", Decimal, None),
        (7, '{"$type": ["q1.v"]}', None, None),
        (7, '{"7": "q1.v"}', dict[int, int], None),
        (7, '{"rows": "q1.v"}', Total, {"rows": 7}),
    ],
    ids=lambda one: type(one).__name__,
)
def test_each_kind_of_value_is_kept(standin, tmp_path, value, written, output, expected):
    turns = [sql("FROM data")], [submit("Here.", "q1", value=written)]
    result = scripted(standin, *turns, data=pl.DataFrame({"v": [value]}), output=output)
    result.save(tmp_path / "a.rlm")
    assert result.value is not None
    assert repr(rlm.load(tmp_path / "a.rlm").value) == repr(expected or result.value)


@pytest.mark.parametrize("is_current", [False, True])
def test_damage_gives_a_clear_error_or_the_same_result(tmp_path, is_current):
    rlm.load(VERSION_1).save(file := tmp_path / "a.rlm")
    whole, chance = (file if is_current else VERSION_1).read_bytes(), random.Random(0)
    expected, refused = rlm.load(VERSION_1).to_markdown(), 0
    for _ in range(75):
        at = chance.randrange(len(whole))
        file.write_bytes(whole[:at] + chance.choice([b"", chance.randbytes(3) + whole[at + 3 :]]))
        try:
            assert rlm.load(file).to_markdown() == expected
        except rlm.ReadError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        ({"format": "rlm_frames", "version": 99, "run": {"$type": "New", "value": 1}}, "newer rlm_frames"),
        ({"format": "rlm_frames", "version": 1}, "damaged"),
        ({"format": "rlm_frames", "version": 1, "run": {"$type": "eval", "value": "1"}}, "damaged"),
        ({"format": "rlm_frames", "version": VERSION, "run": {}}, "damaged.*run.question"),
        ([], "not a saved result"),
    ],
)
def test_a_newer_or_foreign_file_is_named(tmp_path, index, cause):
    with zipfile.ZipFile(tmp_path / "a.rlm", "w") as archive:
        archive.writestr("result.json", json.dumps(index))
    with pytest.raises(rlm.ReadError, match=cause):
        rlm.load(tmp_path / "a.rlm")


def test_a_file_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr("rlm_frames.results.archive.MOST_BYTES", 1_000)
    with pytest.raises(rlm.ReadError, match="unpacks to over 1,000 bytes"):
        rlm.load(VERSION_1)


def test_text_that_is_not_valid_unicode_is_kept(tmp_path):
    rlm.analyze(orders(days=1), "Why \ud83d?", context="\udc00").save(tmp_path / "a.rlm")
    assert rlm.load(tmp_path / "a.rlm").question == "Why \ud83d?"


def test_the_file_holds_no_path_no_key_and_nothing_of_hidden_columns(standin, saved, tmp_path):
    data = orders(days=1).with_columns(owner=pl.lit("zanzibar"), password=pl.lit("hunter22"))
    full_run(standin, data=saved(data.write_csv()), exclude="owner").save(tmp_path / "a.rlm")
    with zipfile.ZipFile(tmp_path / "a.rlm") as archive:
        index = archive.read("result.json").decode()
        frames = [pl.read_parquet(archive.read(name)) for name in archive.namelist() if "/" in name]
    everything = index + str([frame.rows() for frame in frames])
    hidden = ("zanzibar", "hunter22", tmp_path.name, os.environ["ANTHROPIC_API_KEY"])
    assert [text for text in hidden if text in everything] == []
    assert not {"owner", "password"} & json.loads(index)["origin"]["tables"][0]["columns"].keys()


@pytest.mark.parametrize("method", ["save", "to_html"])
def test_a_write_that_fails_leaves_the_old_file(saved, method):
    result, file = rlm.load(VERSION_1), saved("old", "a.rlm")
    result.to_html()
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, limits[1]))
    try:
        with pytest.raises(rlm.UsageError, match="Cannot write"):
            getattr(result, method)(file)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [(path.name, path.read_text()) for path in file.parent.iterdir()] == [("a.rlm", "old")]
