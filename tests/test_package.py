import functools
import inspect
import subprocess
import sys

import pytest

import rlm_frames as rlm
from tests.conftest import ROOT

HEAVY = {"anthropic", "matplotlib", "pandera", "scipy", "ipywidgets", "distributed", "mcp", "pandas"}


def public():
    for name in rlm.__all__:
        yield name, (found := getattr(rlm, name))
        if inspect.isclass(found) and not issubclass(found, Exception):
            own = inspect.getmembers(
                found,
                lambda member: (
                    inspect.isfunction(member) or isinstance(member, property | functools.cached_property)
                ),
            )
            yield from ((f"{name}.{member}", value) for member, value in own if not member.startswith("_"))


def test_every_public_name_has_an_example():
    assert [name for name, found in public() if ">>>" not in (inspect.getdoc(found) or "")] == []


@pytest.mark.parametrize(
    ("program", "unloaded"),
    [
        ("import rlm_frames", {*HEAVY, "duckdb", "numpy"}),
        ("import rlm_frames.interfaces.cli", {*HEAVY, "duckdb"}),
        ("import rlm_frames as rlm; rlm.read('sample_data/tickets.csv')", HEAVY - {"pandas"}),
    ],
)
@pytest.mark.system
def test_heavy_libraries_load_when_they_are_used(program, unloaded):
    command = [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"]
    assert not unloaded & set(subprocess.check_output(command, cwd=ROOT, text=True).split())
