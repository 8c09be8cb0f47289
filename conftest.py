"""Keep every test, and every example in the docs, away from a hosted model and the user's own files."""

import gc
import os
import tempfile
import uuid

import polars as pl
import pytest

import rlm_frames as rlm
from tests.standin import StandIn


def pytest_configure(config):
    # With so many large libraries loaded, the collector would take a tenth of the time.
    gc.set_threshold(100_000, 20, 20)
    if config.getoption("markexpr") == "live":
        return
    for name in [
        name for name in os.environ if name.upper().startswith(("ANTHROPIC_", "XDG_", "RLM_FRAMES_"))
    ]:
        del os.environ[name]
    home = tempfile.TemporaryDirectory(prefix="rlm-frames-home-")
    config.add_cleanup(home.cleanup)
    os.environ.update(HOME=home.name, USERPROFILE=home.name, APPDATA=home.name, NO_PROXY="127.0.0.1")


@pytest.fixture(autouse=True)
def default_settings():
    before = vars(rlm.configure())
    yield
    rlm.configure(**before)


@pytest.fixture
def standin(monkeypatch, tmp_path):
    """A running stand-in, which the SDK finds through its own variables, and an empty cache."""
    with StandIn() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", f"dummy-{uuid.uuid4()}")
        monkeypatch.setenv("RLM_FRAMES_CACHE", str(tmp_path / ".cache"))
        yield server
    assert not server.refused, "The real API would have refused a request."


@pytest.fixture(autouse=True)
def standin_for_docstrings(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("standin")
        request.getfixturevalue("among_samples")
        request.getfixturevalue("doctest_namespace").update(request.getfixturevalue("shared_examples"))


@pytest.fixture(scope="session")
def shared_examples():
    """The names that the docstrings of classes set up for those of their attributes."""
    sales = pl.DataFrame({"region": ["north"] * 3 + ["south"], "amount": [1.5, 2.5, 3.0, 9.0]})
    return {"result": rlm.analyze(sales, "What stands out?", offline=True), "plan": rlm.plan(sales, "Why?")}


@pytest.fixture
def among_samples(request, tmp_path, monkeypatch):
    """Work in a scratch folder that has the files which examples name."""
    for name in ("sample_data", "README.md"):
        (tmp_path / name).symlink_to(request.config.rootpath / name)
    monkeypatch.chdir(tmp_path)
