"""What the server keeps on disk, where open files cannot be deleted."""

import gc
import io
import json
import sqlite3
import threading
import zipfile
from contextlib import closing

import duckdb
import polars as pl
import pytest

import rlm_frames as rlm
from rlm_frames.base.cancellation import Cancelled, cancelled_by
from rlm_frames.interfaces.mcp.contents import Roots
from rlm_frames.interfaces.mcp.service import Service
from rlm_frames.interfaces.mcp.tools import TOOLS
from rlm_frames.results.schema import VERSION
from tests.results.readers import later_reader
from tests.results.released.fixtures import unpack_release

pytestmark = [pytest.mark.system, pytest.mark.usefixtures("open_files_stay")]


@pytest.fixture
def start(tmp_path, saved):
    """Start a service on the same folders, and return a function that calls its tools."""
    saved("a,b\n1,x\n2,y\n")

    def started():
        service = Service(Roots([tmp_path]), tmp_path / "state")
        return lambda tool, **given: service.call(TOOLS[tool](**given))

    return started


def stored(tmp_path, pattern="*"):
    return [path for path in (tmp_path / "state").rglob(pattern) if path.is_file()]


def opened(call, **given):
    return json.loads(call("open", **given or {"path": "data.csv"}))["session"]


def test_forget_closes_files_first_and_keeps_the_rows_of_other_sessions(start, tmp_path):
    call = start()
    first, second = opened(call), opened(call)
    call("forget", session=first)
    assert '"y"' in call("peek", session=second)
    call("forget", session=second)
    assert stored(tmp_path) == []


def test_files_that_another_server_holds_are_deleted_later(start, tmp_path):
    call = start()
    session = opened(call)
    with stored(tmp_path, "*.duckdb")[0].open("rb"), stored(tmp_path, "*.sqlite")[0].open("rb") as held:
        assert call("forget", session=session) == "Forgotten."
        assert session not in call("list_sessions")
        assert b"data.csv" not in held.read()
        with pytest.raises(rlm.UsageError, match="There is no session"):
            call("peek", session=session)
    start()
    assert stored(tmp_path) == []


class SetOnceStored(threading.Event):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    def is_set(self):
        return bool(stored(self._folder, "*.zip"))


def test_an_open_that_is_cancelled_or_fails_after_reading_leaves_no_rows(start, tmp_path):
    call = start()
    with cancelled_by(SetOnceStored(tmp_path)), pytest.raises(Cancelled):
        opened(call)
    assert stored(tmp_path) == []
    with pytest.raises(rlm.UsageError, match="absent"):
        opened(call, path="data.csv", exclude=["absent"])
    assert stored(tmp_path) == []


def test_rows_that_another_server_deleted_are_read_again(start, tmp_path):
    session = opened(start())
    stored(tmp_path, "*.zip")[0].unlink()
    assert '"y"' in start()("peek", session=session)


@pytest.mark.parametrize(("name", "safe"), [("12:30 <a>?.md", "12_30 _a__.md"), ("aux.md", "_aux.md")])
def test_inline_text_gets_a_file_name_that_windows_allows(start, name, safe):
    call = start()
    session = opened(call, text="# Title\nSome words.\n", name=name)
    assert safe in call("sql", query="SELECT min(source) FROM data", session=session, source=name)


def rewrite_sources(state, change):
    """Change the JSON of each source's record, and nothing else."""
    (file,) = (state / "sessions").iterdir()
    with closing(sqlite3.connect(file)) as connection, connection:
        for row, record in connection.execute("SELECT rowid, record FROM records WHERE kind = 'source'"):
            index = zipfile.ZipFile(io.BytesIO(record)).read("result.json").decode()
            with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
                archive.writestr("result.json", change(index))
            connection.execute("UPDATE records SET record = ? WHERE rowid = ?", (buffer.getvalue(), row))


@pytest.fixture
def released(tmp_path, request):
    """The state that a release stored, moved to this folder, and its responses to some calls."""
    expected = unpack_release(tmp_path, getattr(request, "param", "89cdc0e"))["mcp"]
    rewrite_sources(tmp_path / "state", lambda index: index.replace("/data/", f"{tmp_path.as_posix()}/"))
    return expected


@pytest.mark.parametrize("released", ["89cdc0e", "119cf51"], indirect=True)
def test_the_state_of_a_release_opens_whole_under_a_later_reader(start, released, tmp_path, monkeypatch):
    later_reader(monkeypatch, lambda rows: rows.head(1))
    call, own = start(), released[1][1]
    assert [call(tool, **given) for tool, given, _ in released] == [said for _, _, said in released]
    call("store_finding", text="Again {{q1.n}}.", source="shop.log", **own)
    call("export_report", path="report.html", source="shop.log", **own)
    report = (tmp_path / "report.html").read_text()
    assert all(words in report for words in ("There are", "Again", "level = "))
    assert "zanzibar" not in call("survey", source="orders.csv", **own)
    assert (tmp_path / "state" / f"version-{VERSION}").is_dir()


def test_old_rows_stay_with_their_session_and_a_new_one_reads_afresh(start, released, tmp_path, monkeypatch):
    later_reader(monkeypatch, lambda rows: rows.with_columns(further=pl.lit(1)))
    call, own = start(), released[1][1]
    assert "further" not in call("open", path="shop.log", **own)
    assert "further" in call("open", path="shop.log")
    (tmp_path / "orders.csv").unlink()
    assert "950.5" in call("sql", query="SELECT max(amount) FROM data", source="orders.csv", **own)
    assert '"is_outdated":true' not in call("list_findings", **own)


@pytest.mark.parametrize("has_twins", [True, False])
def test_stored_rows_are_masked_even_if_a_release_stored_them_bare(start, saved, tmp_path, has_twins):
    saved("a,b\n1,password=Zq9hidden\n2,y\n")
    session = opened(start())
    gc.collect()
    if not has_twins:
        with duckdb.connect(stored(tmp_path, "*.duckdb")[0]) as rows:
            rows.execute("DROP TABLE store.masked")
    said = start()("sql", query="SELECT string_split(reverse(b), '=') FROM data", session=session)
    assert "]terces[" in said and "9qZ" not in said


def test_a_newer_state_is_refused_and_left_alone(start, tmp_path):
    session = opened(start())
    rewrite_sources(tmp_path / "state", lambda index: index.replace(f'"version": {VERSION}', '"version": 99'))
    with pytest.raises(rlm.ReadError, match="version 99, from a newer rlm_frames"):
        start()("peek", session=session)
    (tmp_path / "state" / f"version-{VERSION}").rename(tmp_path / "state" / "version-99")
    with pytest.raises(rlm.ReadError, match=r"The state in .* version 99, from a newer rlm_frames"):
        start()
    assert not (tmp_path / "state" / f"version-{VERSION}").exists()
