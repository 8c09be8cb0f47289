"""Time each feature through each interface, beside its floor: `python -m benchmarks [WORD]`."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import duckdb

from benchmarks.features import FEATURES, at_each_size, fifty_analyses
from benchmarks.inputs import write_syslog, write_trips
from benchmarks.measuring import seconds
from benchmarks.rows import use

SIZES = (2_000, 200_000, 2_000_000)
STARTS = {
    "import polars and duckdb": ["-c", "import polars, duckdb"],
    "import rlm_frames": ["-c", "import rlm_frames"],
    "rlm-frames --help": ["-m", "rlm_frames", "--help"],
}


def written(folder, size):
    csv, parquet = write_trips(folder / f"{size}.csv", size), folder / f"{size}.parquet"
    duckdb.read_csv(str(csv)).write_parquet(str(parquet))
    return SimpleNamespace(csv=csv, parquet=parquet, log=write_syslog(folder / f"{size}.log", size))


def main(folder, word):
    for name, arguments in STARTS.items():
        best = min(
            seconds(lambda a=arguments: subprocess.check_output([sys.executable, *a])) for _ in range(5)
        )
        print(f"{name}: {best:.2f} s")
    inputs = [written(folder, size) for size in SIZES]
    print(f"\n| | | {' | '.join(f'{size:,} rows' for size in SIZES)} | peak MB |\n{'|---' * 6}|")
    for feature in (feature for feature in FEATURES if word in feature):
        floor = None
        for interface in FEATURES[feature]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                times, peak = pool.submit(at_each_size, feature, interface, inputs).result()
            cells = [
                f"{own:.2g} s" + (f" ({own / floor[i]:.1f}×)" if floor else "") for i, own in enumerate(times)
            ]
            print(
                f"| {'' if floor else feature} | {interface} | {' | '.join(cells)} | {peak:,.0f} |",
                flush=True,
            )
            floor = floor or times
    if word in "fifty":
        print("\nAfter 10 analyses: {}. After 50: {}.".format(*fifty_analyses(inputs[0])))


if __name__ == "__main__":
    os.environ["RLM_FRAMES_CACHE"] = (scratch := tempfile.TemporaryDirectory()).name
    serving = [sys.executable, "-m", "tests.standin", "--port", "0", "--latency", "0.2"]
    with scratch, subprocess.Popen(serving, stdout=subprocess.PIPE, text=True) as standin:
        try:
            use(standin.stdout.readline().strip().partition("=")[2])
            main(Path(scratch.name), "".join(sys.argv[1:]))
        finally:
            standin.kill()
