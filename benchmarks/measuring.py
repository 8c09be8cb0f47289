"""Run a piece of work in a fresh process, and report its time and peak memory."""

import contextlib
import multiprocessing
import resource
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Measure:
    seconds: float
    megabytes: float
    result: object

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def _timed(work, arguments, warm_up):
    if warm_up:
        warm_up()
    start = time.perf_counter()
    result = work(*arguments)
    seconds = time.perf_counter() - start
    return Measure(seconds, _peak_megabytes(), result)


def _peak_megabytes():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux a new process inherits its parent's ru_maxrss.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1e3


def measure(work, *arguments, repeats=3, warm_up=None):
    """Return the fastest of several runs. `warm_up` does the imports, outside the time."""
    runs = []
    for _ in range(repeats):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            runs.append(pool.submit(_timed, work, arguments, warm_up).result())
    return min(runs, key=lambda run: run.seconds)


def compare(title, ours, other, name):
    print(f"{title}: {ours}; {name}: {other}; ratio of times {ours.seconds / other.seconds:.2f}", flush=True)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@contextlib.contextmanager
def peak_of_all_processes():
    own, peak, done = psutil.Process(), [0], threading.Event()

    def watch():
        while not done.wait(0.05):
            with contextlib.suppress(psutil.Error):
                peak[0] = max(
                    peak[0], sum(one.memory_info().rss for one in (own, *own.children(recursive=True)))
                )

    threading.Thread(target=watch, daemon=True).start()
    yield peak
    done.set()
