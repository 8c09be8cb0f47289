"""One Dask worker against two, each held to one core, beside one process on all cores."""

import os
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster

import rlm_frames as rlm
from benchmarks.inputs import write_log, write_orders


def timed(source, **options):
    start = time.perf_counter()
    data = rlm.read(source, **options)
    read = time.perf_counter()
    rlm.analyze(data, "What stands out?", offline=True)
    return read - start, time.perf_counter() - read


def best(source, **options):
    return min(timed(source, **options) for _ in range(3))


def main(folder):
    write_log(folder / "app.log", 4_000_000)
    (folder / "orders").mkdir()
    for number in range(8):
        write_orders(folder / "orders" / f"{number}.csv", 400_000)
    sources = {"a log of 4M lines": folder / "app.log", "eight tables of 400,000 rows": folder / "orders"}
    times = {"no cluster": {name: best(source) for name, source in sources.items()}}
    for count in (1, 2):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with (
            LocalCluster(n_workers=count, env={"POLARS_MAX_THREADS": "1"}, **options) as cluster,
            Client(cluster) as client,
        ):
            for core, worker in zip(sorted(os.sched_getaffinity(0)), client.nthreads(), strict=False):
                client.run(os.sched_setaffinity, 0, {core}, workers=[worker])
            times[f"{count} worker(s)"] = {
                name: best(source, cluster=client) for name, source in sources.items()
            }
    for name in sources:
        print(
            name,
            *(f"{way}: read {own[name][0]:.2f} s, survey {own[name][1]:.2f} s" for way, own in times.items()),
            sep="\n  ",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
