"""Turn a submitted answer into statements whose every figure comes from evidence."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import clipped
from rlm_frames.evidence.claims.known_figures import KnownFigures
from rlm_frames.evidence.claims.sentences import REFERENCE, SentenceWriter
from rlm_frames.evidence.ledger import Figure, Ledger, Statement
from rlm_frames.evidence.references import CELL, Unsupported
from rlm_frames.supervisor.tools import Claim, KeyFinding, Submit
from rlm_frames.supervisor.values import Output, value_of

SECTIONS = ("patterns", "trends", "risks", "recommendations")
_SENTENCE = re.compile(r"(?:\{\{.*?\}\}|.)+?(?:(?<=[.!?])[\"”’)]*\s+(?![a-z])|$)", re.DOTALL)
_MOST_CLAIMS, _MOST_CHARS, _SAME_WORDS = 12, 4_000, 0.8


@dataclass(frozen=True)
class Sentence:
    """A sentence that cites evidence and has passed code's check, as submitted and as written."""

    submitted: str
    evidence: tuple[str, ...]
    parts: tuple[str | Figure, ...] = field(compare=False)


@dataclass(frozen=True)
class Narrative:
    """The supervisor's answer, less the sentences that failed."""

    summary: Statement | None
    findings: tuple[Statement, ...]
    sections: dict[str, tuple[Statement, ...]]
    value: Any
    written_value: str
    """The references from which `value` was made."""
    confidence: float
    withheld: int
    problems: tuple[str, ...]
    """For the model's repair round. They quote the figures, so they are never shown to a reader."""
    parts: int
    open_parts: tuple[str, ...]
    """What the question asks that has no evidence yet."""
    unanswerable: tuple[str, ...]
    lacks_value: bool
    sentences: tuple[Sentence, ...]
    checks: tuple[str, ...] = ()
    """What the reader is told about how the sentences were checked."""

    @property
    def statements(self) -> list[Statement]:
        rest = (statement for said in self.sections.values() for statement in said)
        return [*filter(None, [self.summary]), *self.findings, *rest]


class _Writer:
    def __init__(self, sentences: SentenceWriter, objections: Mapping[Sentence, str]) -> None:
        self.ledger, self._writer, self._objections = sentences.ledger, sentences, objections
        self.problems: list[str] = []
        self.sentences: list[Sentence] = []
        self.withheld = 0
        self._said: list[tuple[set[str], set[str]]] = []

    def statement(self, claim: Claim, *, needs_evidence: bool, also: Sequence[str] = ()) -> Statement | None:
        text = " ".join(claim.text.split())
        referenced = (match["id"] for inner in REFERENCE.findall(text) if (match := CELL.fullmatch(inner)))
        cited = [name for name in dict.fromkeys([*claim.evidence, *referenced]) if name in self.ledger]
        cited = cited or [name for name in dict.fromkeys(also) if name in self.ledger]
        support, parts = self._writer.support(cited), list[str | Figure]()
        for sentence in _SENTENCE.findall(text[:_MOST_CHARS]):
            try:
                written = self._writer.write(sentence, support)
                if needs_evidence and not any(self._is_computed(name) for name in cited):
                    raise Unsupported("it cites no evidence that was computed from the data.")
                passed = Sentence(sentence.strip(), tuple(cited), tuple(written))
                if objection := self._objections.get(passed):
                    raise Unsupported(f"a second reader objects: {objection}")
                self.sentences += [passed] * bool(cited)
                parts += written
            except Unsupported as error:
                self.problems.append(f"In “{clipped(sentence.strip(), 120)}”: {error}")
                self.withheld += 1
        if parts and isinstance(parts[-1], str):
            parts[-1] = parts[-1].rstrip()
        confidence = _share(claim.confidence) if isinstance(claim, KeyFinding) else None
        return Statement(tuple(parts), tuple(cited), confidence) if parts else None

    def _is_computed(self, name: str) -> bool:
        return len(self.ledger[name].typed) < self.ledger[name].frame.width

    def statements(self, claims: Sequence[Claim], *, needs_evidence: bool = True) -> tuple[Statement, ...]:
        written = (self.statement(claim, needs_evidence=needs_evidence) for claim in claims[:_MOST_CLAIMS])
        return tuple(statement for statement in written if statement and self._is_new(statement))

    def _is_new(self, statement: Statement) -> bool:
        """Tell whether a statement is no duplicate.

        A duplicate has the same words, or the same figures and nearly the same words.
        """
        words = set(re.findall(r"\w+", statement.text.lower()))
        figures = {part.text for part in statement.parts if isinstance(part, Figure)}
        is_new = not any(
            words == other
            or (figures and figures == its and len(words & other) >= _SAME_WORDS * len(words | other))
            for other, its in self._said
        )
        self._said.append((words, figures))
        return is_new


def _share(confidence: float) -> float:
    return min(max(confidence, 0.0), 1.0)


def checked_statement(claim: Claim, ledger: Ledger, given: Sequence[str]) -> Statement:
    """Write one claim whole, or raise with all that is wrong with it."""
    writer = _Writer(SentenceWriter(ledger, given), {})
    if len(claim.text) > _MOST_CHARS:
        raise UsageError(f"A finding has at most {_MOST_CHARS:,} characters.")
    if not (statement := writer.statement(claim, needs_evidence=True)) or writer.problems:
        raise UsageError("\n".join(writer.problems) or "The text is empty.")
    return statement


def synthesise(
    submitted: Submit, sentences: SentenceWriter, output: Output | None, objections: Mapping[Sentence, str]
) -> Narrative:
    """Check a submitted answer and write its figures in. A sentence with an objection is left out."""
    writer, parts, ledger = _Writer(sentences, objections), submitted.parts[:_MOST_CLAIMS], sentences.ledger
    is_declined = bool(parts) and not any(part.is_answerable for part in parts)
    answering = [name for part in parts for name in part.evidence]
    summary = writer.statement(submitted.summary, needs_evidence=not is_declined, also=answering)
    findings = writer.statements(submitted.findings)
    sections = {
        name: writer.statements(getattr(submitted, name), needs_evidence=name in ("patterns", "trends"))
        for name in SECTIONS
    }
    if not submitted.summary.text.strip():
        writer.problems.append("The summary is empty.")
    support = sentences.support([*answering, *(summary.evidence if summary else ())])

    def say(text: str) -> str:
        return Statement(tuple(sentences.write(text, support))).text

    value, lacks_value = None, False
    try:
        if not is_declined:
            value = value_of(
                submitted.value, sentences.references, support, say, output, sentences.require_under
            )
    except Unsupported as error:
        lacks_value = output is not None
        writer.problems.append(f"In value: {error}")

    def asks(words: str) -> str:
        return (
            "a part of the question"
            if KnownFigures(sentences.given).unsupported(words)
            else clipped(words.rstrip(".?"), 200)
        )

    return Narrative(
        summary=summary,
        findings=findings,
        sections=sections,
        # No evidence means no answer.
        value=value if summary else None,
        written_value=submitted.value,
        confidence=_share(submitted.confidence),
        withheld=writer.withheld,
        problems=tuple(writer.problems),
        parts=len(parts),
        open_parts=tuple(
            asks(p.asks) for p in parts if p.is_answerable and not ledger.keys() & set(p.evidence)
        ),
        unanswerable=tuple(asks(part.asks) for part in parts if not part.is_answerable),
        lacks_value=lacks_value,
        sentences=tuple(dict.fromkeys(writer.sentences)),
    )
