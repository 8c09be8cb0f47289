"""A real local cluster of worker processes gives what one process gives."""

import gc
import gzip
import os
import random
import signal
import threading
import time
from datetime import datetime, timedelta

import pytest
from distributed import Client, LocalCluster, get_task_stream

import rlm_frames as rlm
from rlm_frames.reading.exclusion import without
from tests.models.scripts import orders

pytestmark = pytest.mark.system

FRAMES = "findings frequencies by_partition distributions anomalies trends associations partitions".split()


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as workers, Client(workers, set_as_default=False) as client:
        yield client


def log(seed, records, form="%Y-%m-%d %H:%M:%S", start=datetime(2024, 12, 30), end="\n"):
    """Full of traces, bare and with the prefix on each line, so that a careless cut would land in one."""
    chance, lines = random.Random(seed), []
    for i in range(records):
        prefix = f"{start + timedelta(seconds=7 * i):{form}} {chance.choice(['INFO', 'ERROR'])} app.café:"
        lines.append(f"{prefix} user {chance.choice(['ann', 'bo', 'cy', 'di', 'ed'])} took {i % 97} ms")
        trace = [
            "Traceback (most recent call last):",
            '  File "a.py", line 1, in f',
            "    go()",
            "KeyError: 3",
        ]
        lines += chance.choice([[], [], [], trace, [f"{prefix} {line}" for line in trace]])
    return end.join(lines) + end


def assert_same(spread, local):
    assert spread.to_polars(source=True).equals(local.to_polars(source=True))
    assert (spread.schema, spread.kind, sorted(spread.notes)) == (
        local.schema,
        local.kind,
        sorted(local.notes),
    )
    assert spread.rejects.equals(local.rejects)


@pytest.mark.parametrize(
    ("seed", "form", "end"), [(0, "%Y-%m-%d %H:%M:%S%z", "\n"), (1, "%b %d %H:%M:%S", "\r\n")]
)
def test_a_large_log_is_read_by_byte_range(cluster, saved, tmp_path, seed, form, end):
    file = saved("junk\n" + log(seed, 35_000, form.replace("%z", "+02:00"), end=end), "app.log")
    (storage := tmp_path / "shared [1]").mkdir()
    spread = rlm.read(file, cluster=cluster, storage=storage)
    assert len(list(storage.glob("*/*.parquet"))) == 4
    assert_same(spread, rlm.read(file))
    assert spread.sql("SELECT count(*) FROM data x JOIN data y USING (line)").item() == spread.height
    with pytest.raises(rlm.QueryError):
        spread.sql(f"FROM '{next(storage.glob('*/*.parquet'))}'")
    del spread
    gc.collect()
    assert list(storage.iterdir()) == []


def test_types_and_templates_are_settled_over_all_files(cluster, saved):
    saved("id,n,day,at\n" + "".join(f"{i},{i},01/02/2024,10:00\n" for i in range(60)), "t/1.csv")
    saved("id,n,day,at,more\n007,1.5,13/02/2024,11:30,x\n8,oops,14/02/2024,,y\n", "t/2.csv")
    tables = saved("id,n\n", "t/3.csv").parent
    for i, name in enumerate(["ann", "bo", "cy", "di", "ed", "flo"]):
        logs = saved(
            gzip.compress(f"2025-03-01 10:00:0{i} INFO session opened for {name} today\n".encode()),
            f"l/{i}.log.gz",
        ).parent
    for data in (tables, logs, {"a": logs, "b": orders()}):
        assert_same(rlm.read(data, cluster=cluster), rlm.read(data))
    assert rlm.read(logs, cluster=cluster).to_polars()["template"].n_unique() == 1


@pytest.mark.parametrize(("name", "condition"), [("app.log", "line % 7 > 0"), ("tickets.csv", None)])
def test_an_analysis_gives_the_same_frames_and_prompts_and_the_key_stays_here(
    cluster, standin, samples, name, condition
):
    def data(cluster):
        return rlm.read(samples / name, cluster=cluster).where(condition) if condition else samples / name

    local = rlm.analyze(data(None), "Why?", cache=False)
    with get_task_stream(cluster) as tasks:
        spread = rlm.analyze(data(cluster), "Why?", cluster=cluster, cache=False)
    assert any("digesting" in str(task["key"]) for task in tasks.data)
    assert all(getattr(spread, frame).equals(getattr(local, frame)) for frame in FRAMES)
    # A later turn holds the ids that the server gave to the tool calls.
    first, second = (
        {c.prompt_hash for c in r.trace if not c.request["messages"][1:]} for r in (spread, local)
    )
    assert first == second
    assert not any(cluster.run(lambda: "anthropic" in __import__("sys").modules).values())


def test_a_workers_error_comes_back_as_it_is(cluster, saved):
    with pytest.raises(rlm.ReadError, match="binary file"):
        rlm.read(saved(random.Random(0).randbytes(4_000)), cluster=cluster)
    with pytest.raises(rlm.UsageError, match=r"distributed\.Client"):
        rlm.read(orders(), cluster="tcp://127.0.0.1:1")


def test_a_worker_killed_mid_run_loses_no_row(cluster, saved, tmp_path):
    file, killed = saved(log(2, 60_000), "app.log"), []
    victim = next(iter(cluster.run(os.getpid).values()))

    def kill_once_it_has_begun():
        deadline = time.monotonic() + 60
        while not list(tmp_path.glob("rlm-frames-*/spools/*")) and time.monotonic() < deadline:
            time.sleep(0.002)
        os.kill(victim, signal.SIGKILL)
        killed.append(victim)

    threading.Thread(target=kill_once_it_has_begun, daemon=True).start()
    spread = rlm.read(file, cluster=cluster, storage=tmp_path)
    assert killed
    assert_same(spread, rlm.read(file))


def test_secrets_are_masked_and_numbered_as_in_one_process(cluster, saved):
    keys = ["", "api_key=Zq9first", "api_key=Zq9second"]
    files = [saved(log(i, 50).replace(" ms", f" ms {key}"), f"{i}.log") for i, key in enumerate(keys)]
    spread, local = rlm.read(files, cluster=cluster), rlm.read(files)
    assert_same(spread, local)
    assert_same(seen := without(spread, [])[0], without(local, [])[0])
    words = seen.sql("SELECT DISTINCT unnest(regexp_extract_all(message, 'api_key=.*')) FROM data ORDER BY 1")
    assert words.to_series().to_list() == ["api_key=[secret]", "api_key=[secret]#2"]
