"""Possible findings, and the choice of those that are significant and matter most."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from rlm_frames.evidence.facts.anomaly import Anomaly
from rlm_frames.evidence.facts.fact import Fact
from rlm_frames.stats.p_values import benjamini_hochberg
from rlm_frames.survey.question import Question
from rlm_frames.survey.runner import QueryRunner

FALSE_DISCOVERY_RATE, MOST_FINDINGS = 0.01, 12
_ASKED_BONUS, _REPEAT_PENALTY = 0.5, 0.08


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
    """A pattern that a detector saw, with its p-value if it was tested."""

    weight: float
    """How much it would matter, from 0 to 1. At 0 the effect is too small, but the test still counts."""
    columns: tuple[str, ...]
    confirm: Callable[[QueryRunner], Fact]
    """Counts it over all rows and returns the fact. It is called only for the best candidates."""
    p: float | None = None
    record: Anomaly | Trend | Association | None = None
    """Its row in the frame of anomalies, trends or associations."""
    effect: Hashable = None
    """Candidates that share this show the same effect, which is reported once."""

    @property
    def kind(self) -> object:
        """Candidates that one function confirms are of one kind."""
        return getattr(self.confirm, "func", self.confirm)


def significant(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Keep those with weight that need no test, or that pass Benjamini and Hochberg's procedure."""
    q_values = iter(benjamini_hochberg([c.p for c in candidates if c.p is not None]))
    kept = []
    for candidate in candidates:
        q = 0.0 if candidate.p is None else float(f"{next(q_values):.3g}")
        if candidate.weight > 0 and q <= FALSE_DISCOVERY_RATE:
            if isinstance(candidate.record, Trend | Association):
                candidate = replace(candidate, record=replace(candidate.record, q=q))
            kept.append(candidate)
    return kept


def priority(candidate: Candidate, question: Question) -> float:
    return round(candidate.weight * (1 + _ASKED_BONUS * question.mentions(candidate.columns)), 6)


def best(candidates: Sequence[Candidate], question: Question) -> Iterator[Candidate]:
    """Take them by priority, each effect once, and favour columns and kinds that are not yet taken."""
    remaining = {i: priority(candidate, question) for i, candidate in enumerate(candidates)}
    columns, kinds = Counter[tuple[str, ...]](), Counter[object]()
    while remaining and columns.total() < MOST_FINDINGS:
        repeats = {i: columns[candidates[i].columns] + kinds[candidates[i].kind] / 2 for i in remaining}
        position = max(remaining, key=lambda i: remaining[i] - _REPEAT_PENALTY * repeats[i])
        yield (taken := candidates[position])
        columns[taken.columns] += 1
        kinds[taken.kind] += 1
        remaining = {
            i: rank
            for i, rank in remaining.items()
            if i != position and (taken.effect is None or candidates[i].effect != taken.effect)
        }
