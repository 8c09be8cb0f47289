"""The cells of a file or a sheet as text, before anything is known about header, footer or types."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from rlm_frames.reading.spool import Spool
from rlm_frames.reading.state import LINE, ReadState


def cell(position: int) -> str:
    return f"c{position}"


@dataclass(frozen=True)
class Row:
    """One row as Python values, for the few that are examined one at a time."""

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

    def leave_out(self, rows: pl.DataFrame, reason: str, state: ReadState) -> None:
        cells = pl.exclude(LINE).fill_null("")
        text = pl.concat_str(cells, separator=self.separator).str.strip_chars_end(self.separator)
        state.reject(self.source, rows.select(LINE, text=text), reason)


def as_rows(batch: pl.DataFrame) -> list[Row]:
    return [Row(row[0], row[1:]) for row in batch.rows()]


def grid_of(
    source: str,
    batches: Iterable[pl.DataFrame],
    state: ReadState,
    separator: str,
    short_lines: Sequence[int] = (),
) -> Grid:
    spool, width = Spool(state.workspace), 0
    for batch in batches:
        spool.append(batch)
        width = max(width, batch.width - 1)
    return Grid(source, spool, width, separator, short_lines)


def trimmed(source: str, batch: pl.DataFrame, unpadded: Collection[str], state: ReadState) -> pl.DataFrame:
    """Remove the spaces around cells, but for the columns known to have none, and make empty cells null."""
    columns = []
    for column in batch.drop(LINE):
        text = column if state.options.keep_spaces or column.name in unpadded else column.str.strip_chars()
        lengths = text.str.len_bytes()
        if text is not column and lengths.sum() != column.str.len_bytes().sum():
            state.note("spaces around cells were removed; keep_spaces=True keeps them.", source)
        columns.append(text.set(lengths == 0, None) if lengths.min() == 0 else text)
    return pl.DataFrame([batch[LINE], *columns])
