"""The cells of a file or a sheet as text, before anything is known about header, footer or types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from rlm_frames.reading.job import LINE, Job
from rlm_frames.reading.spool import Spool, in_parallel


def cell(position: int) -> str:
    return f"c{position}"


@dataclass(frozen=True)
class Row:
    """One row, for the few that are looked at singly."""

    line: int
    cells: tuple[str | None, ...]

    @property
    def filled(self) -> list[str]:
        return [text for text in self.cells if text is not None]


@dataclass(frozen=True)
class Grid:
    """Batches of LINE and cells. An empty cell is null."""

    source: str
    spool: Spool
    width: int
    separator: str
    short_lines: Sequence[int] = ()

    def batches(self, drain: bool = False) -> Iterator[pl.DataFrame]:
        names = [cell(i) for i in range(self.width)]
        for batch in self.spool.drain() if drain else self.spool:
            absent = [pl.lit(None, pl.String).alias(name) for name in names[batch.width - 1 :]]
            yield batch.with_columns(absent).select(LINE, *names) if absent else batch

    def where(self, *conditions: pl.Expr) -> pl.DataFrame:
        return pl.concat(batch.filter(*conditions) for batch in self.batches())

    def head(self, count: int) -> list[Row]:
        rows: list[Row] = []
        for batch in self.batches():
            rows += as_rows(batch.head(count - len(rows)))
            if len(rows) == count:
                break
        return rows

    def leave_out(self, rows: pl.DataFrame, reason: str, job: Job) -> None:
        cells = pl.exclude(LINE).fill_null("")
        text = pl.concat_str(cells, separator=self.separator).str.strip_chars_end(self.separator)
        job.reject(self.source, rows.select(LINE, text=text), reason)


def as_rows(batch: pl.DataFrame) -> list[Row]:
    return [Row(row[0], row[1:]) for row in batch.rows()]


def grid_of(
    source: str, batches: Iterable[pl.DataFrame], job: Job, separator: str, short_lines: Sequence[int] = ()
) -> Grid:
    spool, width = Spool(job.workspace), 0
    for batch, was_padded in in_parallel(lambda b: _trimmed(b, job.options.keep_spaces), batches):
        spool.append(batch)
        width = max(width, batch.width - 1)
        if was_padded:
            job.note("spaces around cells were removed; keep_spaces=True keeps them.", source)
    return Grid(source, spool, width, separator, short_lines)


def _trimmed(batch: pl.DataFrame, keep_spaces: bool) -> tuple[pl.DataFrame, bool]:
    columns, was_padded = [], False
    for column in batch.drop(LINE):
        trimmed = column if keep_spaces else column.str.strip_chars()
        lengths = trimmed.str.len_bytes()
        was_padded = was_padded or lengths.sum() != column.str.len_bytes().sum()
        columns.append(trimmed.set(lengths == 0, None) if lengths.min() == 0 else trimmed)
    return pl.DataFrame([batch[LINE], *columns]), was_padded
