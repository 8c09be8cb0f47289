"""Possible findings, and the choice of those that hold up and matter."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from rlm_frames.evidence.ledger import Finding

FALSE_DISCOVERY_RATE = 0.01


@dataclass(frozen=True)
class Anomaly:
    """`at` is the peak. `where` selects its rows."""

    kind: str
    column: str | None
    group: str | None
    at: datetime | None
    start: datetime | None
    end: datetime | None
    row: int | None = None
    observed: float | None = None
    expected: float | None = None
    score: float | None = None
    explanation: str = ""
    where: str = "true"


@dataclass(frozen=True)
class Trend:
    """`change` is relative for a level, a difference for a share, and peak over trough for a season."""

    column: str
    group: str | None
    kind: str
    change: float | None
    q: float = 1.0


@dataclass(frozen=True)
class Association:
    """`strength` runs from 0 to 1, and is negative where one number falls as another rises."""

    left: str
    right: str
    strength: float
    q: float = 1.0


@dataclass(frozen=True)
class Candidate:
    """A fact, or a test with its p-value. Only the best are written up, since that takes a query."""

    weight: float
    """How much it would matter, from 0 to 1. At 0 the effect is too small, but the test still counts."""
    columns: tuple[str, ...]
    tell: Callable[[], Finding]
    p: float | None = None
    record: Anomaly | Trend | Association | None = None
    effect: Hashable = None
    """Candidates that share this show the same effect, which is reported once."""

    @property
    def kind(self) -> object:
        """Candidates that one function writes up are of one kind."""
        return getattr(self.tell, "func", self.tell)


def holding(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Keep the facts, and the tests that pass Benjamini and Hochberg's procedure over the whole run."""
    tests = sorted((c.p, i) for i, c in enumerate(candidates) if c.p is not None)
    scaled = np.array([p for p, _ in tests]) * len(tests) / np.arange(1, len(tests) + 1)
    q_values = dict(zip((i for _, i in tests), np.minimum.accumulate(scaled[::-1])[::-1], strict=True))
    kept = []
    for i, candidate in enumerate(candidates):
        q = float(f"{q_values.get(i, 0.0):.3g}")
        if candidate.weight > 0 and q <= FALSE_DISCOVERY_RATE:
            if isinstance(candidate.record, Trend | Association):
                candidate = dataclasses.replace(candidate, record=dataclasses.replace(candidate.record, q=q))
            kept.append(candidate)
    return kept
