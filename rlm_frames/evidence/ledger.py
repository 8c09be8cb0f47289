"""Query results that figures are traced to, and the sentences that cite them."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import polars as pl

from rlm_frames.engine.lineage.result import Lineage, lineage_of
from rlm_frames.evidence.charts import Chart

Basis = Literal["exact", "labelled", "estimated", "modelled"]
BASES: tuple[Basis, ...] = ("exact", "labelled", "estimated", "modelled")
"""From the firmest. A result is as firm as the least firm of what it reads."""
SHOWN_ROWS = 100


@dataclass(frozen=True)
class Provenance:
    """The request behind a model's label."""

    model: str
    prompt_hash: str
    time: datetime


@dataclass(frozen=True)
class Evidence:
    """A query and its result."""

    id: str
    title: str
    query: str
    frame: pl.DataFrame
    basis: Basis = "exact"
    method: str | None = None
    """How the frame was derived from the query's rows, where it is not those rows."""
    rows_query: str | None = None
    is_cut: bool = False
    typed: frozenset[str] = frozenset()
    """Columns whose values were typed into the query, and so prove nothing."""
    terms: tuple[str, ...] = ()
    """Words and constants that a sentence about this evidence may repeat."""
    provenance: tuple[Provenance, ...] = ()
    caveats: tuple[str, ...] = ()
    """Whole sentences that a reader of its figures must see, such as that its join repeats rows."""

    @cached_property
    def lineage(self) -> Lineage:
        return lineage_of(self.query, self.frame.columns)


class Ledger(dict[str, Evidence]):
    """The evidence of one run by id: `s1` from the survey, `a1` from analysts, `q1` from queries.

    That of a delegated analysis has its number before it, as in `d2q1`.
    """

    taken: Collection[str] = ()
    """Ids that are in use elsewhere."""
    next_ids: Sequence[str] = ()
    """Ids to give out before any others, so that a rerun's evidence has the ids of the old."""

    @classmethod
    def following(cls, earlier: Mapping[str, Evidence]) -> Ledger:
        ledger = cls(earlier)
        ledger.taken = earlier.taken if isinstance(earlier, Ledger) else ()
        return ledger

    def free_id(self, prefix: str) -> str:
        names = (f"{prefix}{number}" for number in itertools.count(1))
        free = (name for name in names if name not in self.taken)
        return next(name for name in itertools.chain(self.next_ids, free) if name not in self)

    def add(self, prefix: str, title: str, query: str, frame: pl.DataFrame, **details: Any) -> Evidence:
        evidence = Evidence(self.free_id(prefix), title, query, frame, **details)
        self[evidence.id] = evidence
        return evidence

    def add_once(self, prefix: str, title: str, query: str, frame: pl.DataFrame, **details: Any) -> Evidence:
        """Use equal evidence where there is any, since a follow-up finds much of its work done already."""
        for known in self.values():
            is_same_query = (known.title, known.query) == (title, query)
            if is_same_query and known.rows_query == details.get("rows_query") and known.frame.equals(frame):
                return known
        return self.add(prefix, title, query, frame, **details)


@dataclass(frozen=True)
class Figure:
    """A cell of evidence, written out for a reader."""

    text: str
    evidence: str
    basis: Basis


@dataclass(frozen=True)
class Statement:
    """One or more sentences and the evidence that they rest on."""

    parts: tuple[str | Figure, ...]
    evidence: tuple[str, ...] = ()
    confidence: float | None = None
    """A model's opinion. None for what the survey computed."""

    @property
    def text(self) -> str:
        return "".join(part if isinstance(part, str) else part.text for part in self.parts)


@dataclass(frozen=True)
class Finding:
    """A statement worth a reader's time, and the chart that shows it."""

    kind: str
    statement: Statement
    chart: Chart | None = None
    is_aside: bool = False
    """It does not bear on the question, so it is kept but not shown with the answer."""
