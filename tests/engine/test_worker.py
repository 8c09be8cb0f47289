"""The process that runs unbounded queries, started through a launcher as in a venv on Windows."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.conftest import ROOT
from tests.waiting import ENDLESS_QUERY, has_ended, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The launcher is simulated for Linux.")

# The launcher notes the interpreter's id and outlives it. The interpreter notes who reads stdin.
LAUNCHER = """#!/bin/sh
sh -c 'echo $$ >> "{folder}/ids"; exec "$0" "$@"' "{python}" "$@"
exit $?
"""
SITE = """
import os, sys, threading, types

class Watched:
    def __getattr__(self, name):
        with open(os.path.join(os.path.dirname(__file__), "readers"), "a") as notes:
            print(threading.current_thread().name, file=notes)
        return getattr(sys.__stdin__.buffer, name)

sys.stdin = types.SimpleNamespace(buffer=Watched())
"""
KERNEL = """
import json, sys, polars as pl, rlm_frames as rlm
sys.executable = sys.argv[1]
data = rlm.read(pl.DataFrame({"a": [1, 2, 3]}))
for query, settings in json.loads(sys.argv[2]):
    rlm.configure(**settings)
    try:
        print(data.sql(query).item(), flush=True)
    except rlm.QueryError as error:
        print(error, flush=True)
"""
JOIN = "SELECT count(*) FROM data x, data y"


def interpreters(folder):
    return [int(line) for line in (folder / "ids").read_text().split()]


@pytest.fixture
def kernel(tmp_path):
    """Start a process that runs these queries, each with its settings, and prints a line for each."""
    (launcher := tmp_path / "python").write_text(LAUNCHER.format(folder=tmp_path, python=sys.executable))
    launcher.chmod(0o700)
    (tmp_path / "sitecustomize.py").write_text(SITE)
    # On macOS the temporary folder is behind a link.
    (linked := tmp_path / "O'Brien [é]").symlink_to(tmp_path)
    started = []

    def start(*queries):
        command = [sys.executable, "-c", KERNEL, launcher, json.dumps(queries)]
        variables = {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT))), "TMPDIR": str(linked)}
        started.append(
            subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
    for number in interpreters(tmp_path):
        with suppress(psutil.NoSuchProcess):
            psutil.Process(number).kill()


def test_the_memory_watch_ends_the_interpreter_behind_a_launcher(kernel, tmp_path):
    process = kernel(("SELECT length(repeat('x', 1500000000))", {"memory_limit": "10MB"}))
    assert "stopped as it took over" in process.stdout.readline()
    assert has_ended(*interpreters(tmp_path))


def test_a_query_ends_with_its_kernel_though_no_thread_waits_on_stdin(kernel, tmp_path):
    process = kernel((JOIN, {}), (ENDLESS_QUERY, {"query_timeout": 600}))
    assert process.stdout.readline() == "9\n"
    worker = psutil.Process(*interpreters(tmp_path))
    idle = worker.cpu_times().user
    wait_until(lambda: worker.cpu_times().user > idle + 0.1)
    process.kill()
    wait_until(lambda: has_ended(worker.pid))
    assert set((tmp_path / "readers").read_text().split()) == {"MainThread"}
