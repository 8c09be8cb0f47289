"""What goes wrong around the product: disks, caches, other processes and locales."""

import gc
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time

import psutil
import pytest

import rlm_frames as rlm
from tests import fuzzing
from tests.conftest import ROOT
from tests.models.scripts import orders, partition_of, scripted, sql

pytestmark = pytest.mark.system

ASKING = "result = rlm.analyze('sample_data/tickets.csv', 'Why?')\nprint(result.level, result.value)"


def start(program, **variables):
    command = [sys.executable, "-c", f"import rlm_frames as rlm\n{program}"]
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | variables, text=True, **pipes)


def test_mangled_files_and_queries_raise_only_our_errors():
    rlm.configure(memory_limit="200MB", query_timeout=2)
    assert list(filter(None, itertools.islice(fuzzing.failures(0), 200))) == []


def test_a_full_disk_is_an_error_that_names_it_and_the_process_goes_on(samples):
    program = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
data = rlm.read('sample_data/app.log')
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, -1))
rlm.configure(memory_limit='2MB')
for work in (lambda: rlm.read('sample_data/app.log'), lambda: data.sql('FROM data x, data y LIMIT 1')):
    try:
        work()
    except rlm.Error as error:
        print('too large' in str(error))
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
rlm.configure(memory_limit=None)
print(data.sql('FROM data x, data y LIMIT 1').height)
"""
    assert start(program).communicate()[0].split() == ["True", "True", "1"]


@pytest.mark.parametrize("fault", ["a file in place of the folder", "noise", "cut short"])
def test_an_unusable_cache_costs_only_money(standin, tmp_path, fault):
    if fault == "a file in place of the folder":
        (tmp_path / ".cache").touch()
    else:
        rlm.analyze(orders(days=2), "Why?")
        gc.collect()
        (file,) = tmp_path.glob(".cache/*.sqlite")
        file.write_bytes(os.urandom(9_000) if fault == "noise" else file.read_bytes()[:5_000])
    with pytest.warns(UserWarning, match="not being cached"):
        assert rlm.analyze(orders(days=2), "Why?").value == 120


def test_two_kernels_at_once_with_no_home_and_no_utf_8(standin, saved, tmp_path):
    file = saved("ville,coût\nZürich,3\n東京,4\n", "mes données été.csv")
    plain = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "HOME": os.devnull,
        "FILE": str(file),
    }
    more = """
import os
result = rlm.analyze(os.environ['FILE'], 'Quel co\\xfbt ?')
result.to_html(os.environ['FILE'] + '.html'), result.save(os.environ['FILE'] + '.rlm')
print(ascii(rlm.read(os.environ['FILE']).sql("SELECT string_agg(ville, '') FROM data").item()))
"""
    kernels = [start(ASKING), start(ASKING + more, **plain)]
    assert [kernel.communicate()[0] for kernel in kernels] == [
        "full 4096\n",
        f"full 4096\n{'Zürich東京'!a}\n",
    ]
    assert "mes données été.csv" in (tmp_path / f"{file.name}.html").read_text("utf-8")


def test_after_a_kill_a_rerun_pays_for_the_rest_and_no_rows_are_left_behind(standin, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    released = threading.Event()
    standin.script = lambda request: partition_of(request) == "March 2026" and released.wait(60) and None
    kernel = start(f"rlm.configure(concurrency=1)\n{ASKING}", TMPDIR=str(scratch))
    while "March 2026" not in map(partition_of, list(standin.requests)):
        assert kernel.poll() is None
        time.sleep(0.05)
    kernel.send_signal(signal.SIGKILL)
    kernel.communicate()
    released.set()
    paid, _ = [partition_of(request) for request in standin.requests], standin.requests.clear()
    assert list(scratch.iterdir())
    assert start(ASKING, TMPDIR=str(scratch)).communicate()[0] == "full 4096\n"
    assert set(paid[1:]) & set(map(partition_of, standin.requests)) == {"March 2026"}
    assert list(scratch.iterdir()) == []


def test_analyses_leave_no_threads_files_or_processes_behind(standin, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "tmp"))
    scratch.mkdir()
    process, counts = psutil.Process(), []
    for _ in range(6):
        scripted(standin, [sql("SELECT count(*) FROM data x, data y")], data=orders(days=1), cache=False)
        gc.collect()
        counts.append(
            (threading.active_count(), process.num_fds(), len(process.children()), list(scratch.iterdir()))
        )
    assert counts[-1] == counts[1]
    assert counts[-1][-1] == []


def test_a_temporary_folder_that_cannot_be_written_is_our_error(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "tmp"))
    scratch.mkdir()
    data = rlm.read(orders(days=1))
    scratch.rename(tmp_path / "moved")
    with pytest.raises(rlm.QueryError, match="No such file"):
        data.sql("SELECT count(*) FROM data x, data y")
