"""The ways of Windows and macOS, as far as Linux can imitate them."""

import errno
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from unittest.mock import Mock

import anthropic
import pytest

import rlm_frames as rlm
from rlm_frames.base.temp_folders import TempFolder
from rlm_frames.claude.cache import Cache, cache_folder
from rlm_frames.claude.credentials import find_client


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RLM_FRAMES_CACHE", str(tmp_path / "cache"))
    return Cache(rlm.configure())


def test_the_cache_needs_no_hard_links(cache, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    cache.put({b"key": 1})
    assert cache.get([b"key"]) == {b"key": 1}


def test_a_cache_that_is_in_use_can_be_cleared(cache, open_files_stay):
    cache.put({b"key": 1})
    rlm.clear_cache()
    assert list(cache_folder().iterdir()) == []
    cache.put({b"key": 2})
    with closing(sqlite3.connect(*cache_folder().glob("*.sqlite"))) as other:
        assert other.execute("SELECT count(*) FROM answers").fetchall() == [(1,)]
        rlm.clear_cache()
        assert cache.get([b"key"]) == {}


def test_a_temporary_folder_with_an_open_file_goes_at_the_next_sweep(tmp_path, monkeypatch, open_files_stay):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    temporary = TempFolder()
    with (temporary.path / "rows").open("wb"):
        temporary.remove()
    assert temporary.path.exists()
    # A process sweeps each place once, so another spelling stands for the next process.
    monkeypatch.setattr(tempfile, "tempdir", f"{tmp_path}/.")
    TempFolder().remove()
    assert list(tmp_path.iterdir()) == []


def test_what_explorer_leaves_in_a_folder_is_not_data(saved):
    saved(b"\xd0\xcf\x11\xe0", "sales/Thumbs.db")
    saved("[.ShellClassInfo]\r\n", "sales/desktop.ini")
    assert rlm.read(saved("a,b\n1,2\n", "sales/may.csv").parent).to_polars().rows() == [(1, 2)]


def test_on_windows_the_sdk_is_not_asked_without_a_profile(tmp_path, monkeypatch):
    settings = rlm.configure()
    with monkeypatch.context() as patch:
        patch.setenv("APPDATA", str(tmp_path))
        patch.setattr(sys, "platform", "win32")
        patch.setattr(anthropic, "Anthropic", Mock(side_effect=LookupError))
        assert find_client(settings) is None
        (tmp_path / "Anthropic").mkdir()
        with pytest.raises(LookupError):
            find_client(settings)
