"""What masking adds to reading a million log lines: `python -m benchmarks.masking [EVERY ...]`."""

import hashlib
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import rlm_frames as rlm
from benchmarks.inputs import write_log
from benchmarks.measuring import seconds
from rlm_frames.reading.masked_cells import CellMasker

LINES, PAIRS, FEW_PAIRS = 1_000_000, 7, 3


def with_secrets(source, path, every):
    """Add a different key to one line in `every`."""
    with source.open() as lines, path.open("w") as written:
        for i, line in enumerate(lines):
            is_chosen = every and i % every == 0
            written.write(
                f"{line[:-1]} api_key={hashlib.md5(b'%d' % i).hexdigest()}\n" if is_chosen else line
            )
    return path


def unmasked_read(path):
    with mock.patch.object(CellMasker, "with_twins", lambda _, batches: batches):
        rlm.read(path)


def times_of(read, path):
    start = time.process_time()
    return seconds(partial(read, path)), time.process_time() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        clean = write_log(Path(scratch) / "clean.log", LINES)
        for every in map(int, sys.argv[1:] or (0, 1_000, 100, 1)):
            file = with_secrets(clean, Path(scratch) / "a.log", every)
            # The two take turns, so that a change in the machine's load falls on both.
            pairs = [
                [times_of(read, file) for read in (unmasked_read, rlm.read)]
                for _ in range(FEW_PAIRS if every == 1 else PAIRS)
            ]
            wall, cpu = (statistics.median(whole[i] / bare[i] for bare, whole in pairs) for i in (0, 1))
            bare, whole = (min(runs)[0] for runs in zip(*pairs, strict=True))
            print(
                f"{every and LINES // every:,} secrets: at best {whole:.2f} s, and {bare:.2f} s unmasked;"
                f" median ratio {wall:.2f}, and {cpu:.2f} in CPU time",
                flush=True,
            )
