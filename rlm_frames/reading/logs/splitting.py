"""Cut a large log into ranges of bytes that give the same rows when they are read apart."""

import itertools
from dataclasses import dataclass, replace
from typing import BinaryIO

import polars as pl

from rlm_frames.reading.files import TextFile
from rlm_frames.reading.logs.clock import Clock
from rlm_frames.reading.logs.formats import LogFormat
from rlm_frames.reading.logs.lines import split_lines
from rlm_frames.reading.logs.records import lone_records, parse_lines
from rlm_frames.reading.logs.w3c import W3C
from rlm_frames.reading.state import LINE, ReadState

_LEAST_BYTES, _MOST_BYTES, _WINDOW_BYTES, _PLAIN_AROUND = 1 << 20, 128 << 20, 1 << 17, 3


@dataclass(frozen=True)
class LogRange:
    """A log file, or a byte range of one, and its format."""

    text: TextFile
    form: LogFormat


def split_log(
    text: TextFile, form: LogFormat, sample: pl.Series, workers: int, state: ReadState
) -> list[LogRange]:
    size = text.file.path.stat().st_size
    step = min(max(size // (2 * workers) + 1, _LEAST_BYTES), _MOST_BYTES)
    if size < 2 * step - 2 or not _can_be_cut(text, form, sample, state):
        return [LogRange(text, form)]
    with text.file.path.open("rb") as stream:
        found = (_cut_after(at, stream, text.encoding, form) for at in range(step, size, step))
        spans = list(itertools.pairwise([0, *filter(None, found), size]))
        stream.seek(0)
        breaks = (_breaks(stream, end - start) for start, end in spans[:-1])
        firsts = list(itertools.accumulate(breaks, initial=1))
    return [
        LogRange(replace(text, span=span, first_line=first), form)
        for span, first in zip(spans, firsts, strict=True)
    ]


def _can_be_cut(text: TextFile, form: LogFormat, sample: pl.Series, state: ReadState) -> bool:
    """Tell whether ranges can be parsed apart. W3C fields and an unclear date order need the whole file."""
    times = parse_lines(form, sample.to_frame("text").with_row_index(LINE))["time"]
    is_open = Clock(text.name, form.time_format, 0, state).needs_order(times) and not state.options.date_order
    return not (is_open or form.name == W3C or text.file.is_compressed or b"\0" in "\n".encode(text.encoding))


def _cut_after(at: int, stream: BinaryIO, encoding: str, form: LogFormat) -> int | None:
    """Find the first line start after `at` that lies among one-line events, so that no trace is split."""
    stream.seek(at)
    first, *raw = stream.read(_WINDOW_BYTES).split(b"\n")[:-1] or [b""]
    if not raw:
        return None
    lone = lone_records(form, split_lines((b"\n".join(raw) + b"\n").decode(encoding, "replace")))
    calm = (
        lone.cast(pl.Int32).rolling_sum(2 * _PLAIN_AROUND + 1, center=True) > 2 * _PLAIN_AROUND
    ).arg_true()
    return at + len(first) + 1 + sum(len(line) + 1 for line in raw[: calm[0]]) if len(calm) else None


def _breaks(stream: BinaryIO, size: int) -> int:
    return sum(stream.read(min(_LEAST_BYTES, size - at)).count(b"\n") for at in range(0, size, _LEAST_BYTES))
