import ast
import functools
import inspect
import subprocess
import sys

import pytest

import rlm_frames as rlm
from tests.conftest import ROOT

ORDER = "core reading survey claude analysts supervisor results display pipeline interfaces".split()
HEAVY = {"anthropic", "matplotlib", "pandera", "scipy", "ipywidgets", "distributed", "mcp", "pandas"}


def test_each_part_imports_only_from_those_before_it():
    wrong = []
    for file in (ROOT / "rlm_frames").rglob("*.py"):
        own = file.relative_to(ROOT / "rlm_frames").with_suffix("").parts[0]
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if own in ORDER and isinstance(node, ast.ImportFrom) and node.module.startswith("rlm_frames"):
                used = [*node.module.split("."), node.names[0].name][1]
                wrong += [(file.name, used)] * (ORDER.index(used) > ORDER.index(own))
    assert wrong == []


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
def test_heavy_libraries_load_when_they_are_used(program, unloaded):
    command = [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"]
    assert not unloaded & set(subprocess.check_output(command, cwd=ROOT, text=True).split())
