"""The state that the readers of one table share, and the typed rows that each returns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from rlm_frames.base.errors import ReadError
from rlm_frames.base.executors import Executor
from rlm_frames.base.formatting import counted
from rlm_frames.engine.sql import ROW
from rlm_frames.reading.doubts import Doubt, DoubtKind, sentences
from rlm_frames.reading.options import ReadOptions
from rlm_frames.reading.spool import Workspace
from rlm_frames.reading.table import REJECTS, Kind

MAX_COLUMNS = 20_000
# Until rows are stored and numbered, the name that no column may take holds their line in the file.
LINE = ROW
# Starts the names of other columns that readers keep for themselves.
OWN = "_rlm_"
# Starts the name of a column that carries the unmasked values of another.
OWN_VALUE = f"{OWN}own_"


@dataclass(frozen=True)
class Part:
    """A source of batches that can be read only once. If its `height` is known, a worker can read it."""

    batches: Callable[[ReadState], Iterable[pl.DataFrame]]
    height: int | None = None


@dataclass(frozen=True)
class Rows:
    """Typed rows in file order."""

    schema: pl.Schema
    parts: Sequence[Part]
    kind: Kind = "table"
    source_column: str | None = None
    """The column that was added to tell several files apart."""


@dataclass
class ReadState:
    """The options and scratch space for reading one table, and the notes and rejects so far."""

    options: ReadOptions
    workspace: Workspace
    executor: Executor = field(default_factory=Executor)
    _notes: dict[str, list[str]] = field(default_factory=dict)
    _rejects: list[pl.DataFrame] = field(default_factory=list)
    _doubts: dict[Doubt, None] = field(default_factory=dict)
    _reasons_for_losses: set[str] = field(default_factory=set)

    def map[Item, Result](
        self, work: Callable[[Item, ReadState], Result], items: Sequence[Item], step: str
    ) -> list[Result]:
        """Run `work` on each item with a fresh state, and merge its notes and rejects into this one."""
        results = []
        for result, own in self.executor.map(
            partial(_with_own_state, work, self.options, self.workspace), items, step
        ):
            results.append(result)
            self._rejects += own._rejects
            self._doubts |= own._doubts
            self._reasons_for_losses |= own._reasons_for_losses
            for sentence, subjects in own._notes.items():
                for about in subjects or [""]:
                    self.note(sentence, about)
        return results

    def note(self, sentence: str, about: str = "") -> None:
        """Record a decision. One that holds for many files or columns is said once, naming them."""
        subjects = self._notes.setdefault(sentence, [])
        if about and about not in subjects[-1:]:
            subjects.append(about)

    def doubt(self, kind: DoubtKind, sentence: str, about: str, column: str | None = None) -> None:
        """Note a loss or a guess that could change an answer. It is said beside any that it bears on."""
        self.note(sentence, about)
        self._doubts[Doubt(kind, sentence, about, column)] = None

    def reject(self, source: str, lines: pl.DataFrame, reason: str) -> None:
        """List `lines`, a frame of LINE and text, as left out."""
        if lines.height:
            entries = lines.select(source=pl.lit(source), line=LINE, text="text", reason=pl.lit(reason))
            self._rejects.append(entries.cast(REJECTS))

    def skip(self, source: str, reason: str) -> None:
        """List a whole file as left out."""
        self.reject(source, pl.DataFrame({LINE: [1], "text": ["(the whole file)"]}), reason)
        self.doubt("loss", f"left out: {reason}.", source)

    def reject_lines(self, source: str, lines: pl.DataFrame, reason: str) -> None:
        """List whole lines of a file as left out, and say so unless they are blank."""
        is_blank = pl.col("text").str.strip_chars("\0 \t\r") == ""
        self.reject(source, lines.filter(is_blank), "empty")
        self.reject(source, written := lines.remove(is_blank), reason)
        if written.height:
            self.note(f"lines were left out ({reason}); see the rejects.", source)
            self._reasons_for_losses.add(reason)

    @property
    def notes(self) -> list[str]:
        return sentences((said, one) for said, about in self._notes.items() for one in about or [""])

    @property
    def doubts(self) -> list[Doubt]:
        """Lines are left out batch by batch, so they can be counted only at the end."""
        lost = self.rejects.filter(pl.col("reason").is_in(sorted(self._reasons_for_losses)))
        counts = lost.group_by("source", "reason", maintain_order=True).len()
        lines = (
            Doubt("loss", f"left out {counted(count, 'line')} ({reason}); see the rejects.", source)
            for source, reason, count in counts.iter_rows()
        )
        return [*lines, *self._doubts]

    @property
    def rejects(self) -> pl.DataFrame:
        return pl.concat([pl.DataFrame(schema=REJECTS), *self._rejects]).sort("source", "line", "reason")


def _with_own_state[Item, Result](
    work: Callable[[Item, ReadState], Result], options: ReadOptions, workspace: Workspace, item: Item
) -> tuple[Result, ReadState]:
    return work(item, state := ReadState(options, workspace)), state


def require_width(source: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ReadError(f"{source} has over {MAX_COLUMNS:,} columns, which is the limit. Select fewer.")
