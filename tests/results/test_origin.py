"""How a saved result knows its data again."""

import os

import polars as pl
import pytest

import rlm_frames as rlm
from tests.models.scripts import label, scripted, sql
from tests.results.readers import later_reader
from tests.standin import tool

ROWS = pl.DataFrame({"id": range(30), "note": [f"note {i}" for i in range(30)], "size": [1, 2, 3] * 10})
LOG = "".join(f"2025-03-03 08:00:{i:02} {'INFO' if i % 5 else 'ERROR'} step {i} done\n" for i in range(40))


@pytest.fixture
def kept(tmp_path):
    """Save a result, and return a function that loads it."""

    def keep(result):
        result.save(tmp_path / "a.rlm")
        return lambda data, **options: rlm.load(tmp_path / "a.rlm", data, **options)

    return keep


def further_column(rows):
    return rows.with_columns(further=1)


def test_a_file_a_dataset_and_a_frame_of_the_same_rows_stand_for_each_other(saved, kept):
    file = saved(ROWS.write_csv())
    for made_from, other in ((file, ROWS), (ROWS, file)):
        load = kept(result := rlm.analyze(made_from, "Why?"))
        assert [load(data).notes for data in (other, rlm.read(file))] == [result.notes] * 2
    with pytest.raises(rlm.UsageError, match="fingerprint differs"):
        load(saved(ROWS.write_csv().replace("note 7", "note 8")))


def test_moved_and_renamed_files_are_the_same_source(standin, saved, kept, monkeypatch):
    files = [saved(LOG, "a.log"), saved(LOG + LOG, "b.log")]
    load = kept(result := scripted(standin, [sql("FROM data WHERE source = 'b.log'")], data=files))
    moved = [saved(LOG, "old/y.log"), saved(LOG + LOG, "old/x.log")]
    assert (loaded := load(moved)).notes == result.notes
    assert loaded.rows("q1").equals(result.rows("q1"))
    later_reader(monkeypatch, further_column)
    assert load(moved).rows("q1").height == 80
    with pytest.raises(rlm.UsageError, match="same bytes"):
        load(moved[::-1])


def test_the_same_bytes_read_otherwise_keep_labels_only_on_their_own_rows(standin, saved, kept, monkeypatch):
    standin.labels = {f"note {i}": "late" if i % 3 else "fine" for i in range(30)}
    uses, file = (
        [label(), tool("peek", first_row=5), sql("FROM data WHERE size = 2")],
        saved(ROWS.write_csv()),
    )
    # The second run is answered from the cache, so its trace cannot vouch for the labels.
    load = kept(result := [scripted(standin, uses, data=file) for _ in range(2)][1])

    later_reader(monkeypatch, lambda rows: further_column(rows).cast({"size": pl.Float64}))
    loaded = load(file)
    assert "same bytes as when this result was made, but is now read differently" in loaded.notes[-1]
    assert loaded.labelled["mood"].equals(result.labelled["mood"])
    assert loaded.rows("q2")["id"][0] == 4

    for change in (lambda rows: rows.tail(-1), lambda rows: rows[[*range(3, 30), 0, 1, 2]]):
        later_reader(monkeypatch, change)
        loaded = load(file)
        assert "the labels in labelled_mood and row numbers" in loaded.notes[-1]
        assert (loaded.answer, loaded.rows("q3").height) == (result.answer, 10)
        for name in ("q1", "q2"):
            with pytest.raises(rlm.UsageError, match="may point to other rows"):
                loaded.rows(name)


def test_a_log_that_grew_before_saving_is_known_by_the_bytes_that_were_read(saved, kept, monkeypatch):
    result = rlm.analyze(live := saved(LOG, "live.log"), "Why?")
    with live.open("a") as stream:
        stream.write(LOG[:37])
    load = kept(result)
    later_reader(monkeypatch, further_column)
    assert "same bytes" in load(saved(LOG, "copy.log")).notes[-1]
    with pytest.raises(rlm.UsageError, match="same bytes"):
        load(live)


@pytest.mark.parametrize("text", [LOG.replace("step 3", "step 4"), LOG.replace("08:", "09:") * 2], ids=len)
def test_a_file_that_was_rewritten_before_saving_is_not_taken_for_what_was_read(saved, kept, text):
    result = rlm.analyze(file := saved(LOG, "live.log"), "Why?")
    before = file.stat()
    os.utime(saved(text, "live.log"), ns=(before.st_atime_ns, before.st_mtime_ns))
    load = kept(result)
    with pytest.raises(rlm.UsageError, match="fingerprint differs"):
        load(saved(text[: len(LOG)], "other/live.log"))
    assert load(saved(LOG, "live.log")).notes == result.notes


def test_a_file_that_grew_while_it_was_read_is_known_only_by_its_rows(saved, kept, monkeypatch):
    def growing(rows):
        saved(LOG + LOG, "live.log")
        return pl.concat([rows, rows])

    with monkeypatch.context() as patch:
        later_reader(patch, growing)
        load = kept(rlm.analyze(saved(LOG, "live.log"), "Why?"))
    with pytest.raises(rlm.UsageError, match="fingerprint differs"):
        load(saved(LOG, "live.log"))


def test_a_frame_beside_a_file_is_still_checked_by_its_rows(saved, kept, monkeypatch):
    file = saved(ROWS.write_csv())
    load = kept(rlm.analyze({"a": file, "b": ROWS}, "Why?"))
    later_reader(monkeypatch, further_column)
    assert "same bytes" in load({"a": file, "b": ROWS}).notes[-1]
    for other in ({"a": file, "b": ROWS.reverse()}, file):
        with pytest.raises(rlm.UsageError, match="fingerprint differs"):
            load(other)


def test_filters_are_applied_again_and_only_once(saved, kept):
    whole = rlm.read(file := saved(LOG, "a.log"))
    recent = whole.last("20s")
    load = kept(result := rlm.analyze(part := recent.where("random() < 0.7"), "Why?"))
    assert all(load(data).labelled.equals(result.labelled) for data in (file, recent, part))
    assert load(None).rerun(file).labelled.height == len(part)
    with pytest.raises(rlm.UsageError, match="other filters"):
        load(whole.where("level = 'INFO'"))
