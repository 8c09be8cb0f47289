"""Keep every test, and every example in the docs, away from a hosted model and the user's own files."""

import os
import tempfile

import pytest

import rlm_frames as rlm


def pytest_configure(config):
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
