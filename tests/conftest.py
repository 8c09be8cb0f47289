import errno
import os
import shutil
from pathlib import Path

import polars as pl
import psutil
import pytest

ROOT = Path(__file__).parent.parent
KINDS = ["billing", "bug", "delivery"]


@pytest.fixture(scope="session")
def samples():
    return ROOT / "sample_data"


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("REAL_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("Set REAL_DATA to the folder of real files.")
    return folder


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tickets(standin):
    """Make that many distinct texts, whose labels the stand-in knows."""

    def make(count, kinds=KINDS):
        rows = pl.DataFrame(
            {
                "text": [f"Ticket {i} needs a look" for i in range(count)],
                "kind": [kinds[i * 7 % 11 % len(kinds)] for i in range(count)],
            }
        )
        standin.labels = dict(rows.iter_rows())
        return rows

    return make


@pytest.fixture
def open_files_stay(monkeypatch):
    """Refuse, as Windows does, to delete or replace a file that this process has open."""

    def refusing(change):
        def checked(*paths, dir_fd=None):
            folder = "" if dir_fd is None else os.readlink(f"/proc/self/fd/{dir_fd}")
            held = {file.path for file in psutil.Process().open_files()}
            if held & {os.path.realpath(os.path.join(folder, path)) for path in paths}:
                raise PermissionError(errno.EACCES, "The file is being used by another process")
            return change(*(os.path.join(folder, path) for path in paths))

        return checked

    for name in ("unlink", "replace"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
