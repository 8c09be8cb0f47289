"""What the server keeps on disk, where open files cannot be deleted."""

import json
import threading

import pytest

import rlm_frames as rlm
from rlm_frames.base.cancellation import Cancelled, cancelled_by
from rlm_frames.interfaces.mcp.contents import Roots
from rlm_frames.interfaces.mcp.service import Service
from rlm_frames.interfaces.mcp.tools import TOOLS

pytestmark = pytest.mark.usefixtures("open_files_stay")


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
