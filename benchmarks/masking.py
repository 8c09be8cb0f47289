"""What masking adds to reading a million log lines: `python -m benchmarks.masking`."""

import hashlib
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

import rlm_frames as rlm
from benchmarks.inputs import write_log
from rlm_frames.reading.masked_cells import CellMasker

LINES, RUNS = 1_000_000, 5


def with_secrets(source, path, every):
    """Add a different key to one line in `every`."""
    with source.open() as lines, path.open("w") as written:
        for i, line in enumerate(lines):
            is_chosen = every and i % every == 0
            written.write(
                f"{line[:-1]} api_key={hashlib.md5(b'%d' % i).hexdigest()}\n" if is_chosen else line
            )
    return path


def timed_read(path):
    """Return the seconds of a read, and those of them in which it waited for masking."""
    twins, masking = CellMasker.twins, []

    def timed(masker, batch):
        start = time.perf_counter()
        found = twins(masker, batch)
        masking.append(time.perf_counter() - start)
        return found

    with mock.patch.object(CellMasker, "twins", timed):
        start = time.perf_counter()
        rlm.read(path)
        return time.perf_counter() - start, sum(masking)


def unmasked_read(path):
    with mock.patch.object(CellMasker, "twins", lambda *_: []):
        return timed_read(path)[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        clean = write_log(Path(scratch) / "clean.log", LINES)
        for every in (0, 1_000, 100, 1):
            file = with_secrets(clean, Path(scratch) / "a.log", every)
            # The two take turns, so that a change in the machine's load falls on both.
            runs = [(unmasked_read(file), *timed_read(file)) for _ in range(1 if every == 1 else RUNS)]
            bare, whole = (min(run[i] for run in runs) for i in (0, 1))
            inside = statistics.median(masking / (total - masking) for _, total, masking in runs)
            print(
                f"{every and LINES // every:,} secrets: {whole:.2f} s, and {bare:.2f} s without masking;"
                f" ratio {whole / bare:.2f}; timed inside a read, masking adds {inside:.0%}",
                flush=True,
            )
