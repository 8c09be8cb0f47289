"""Stand in for the reader of a later release."""

from dataclasses import replace

import polars as pl

from rlm_frames.reading.sources import read_files
from rlm_frames.reading.state import Part


def later_reader(monkeypatch, change):
    """From now on, pass the rows of every file through `change`."""

    def read(files, state):
        rows = read_files(files, state)
        frame = change(pl.concat(batch for part in rows.parts for batch in part.batches(state)))
        return replace(rows, schema=frame.schema, parts=[Part(lambda _: [frame])])

    monkeypatch.setattr("rlm_frames.reading.read.read_files", read)
