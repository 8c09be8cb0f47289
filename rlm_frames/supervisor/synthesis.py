"""Turn a submitted answer into statements whose every figure comes from evidence."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rlm_frames.base.errors import UsageError
from rlm_frames.base.formatting import UNITS, clipped, figure, listed
from rlm_frames.engine.masking import masked
from rlm_frames.evidence.claims import KnownFigures, is_percent_column
from rlm_frames.evidence.ledger import Figure, Ledger, Statement
from rlm_frames.evidence.references import CELL, References, Unsupported
from rlm_frames.supervisor.tools import Claim, KeyFinding, Submit
from rlm_frames.supervisor.values import Output, value_of

SECTIONS = ("patterns", "trends", "risks", "recommendations")
_REFERENCE = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_SENTENCE = re.compile(r"(?:\{\{.*?\}\}|.)+?(?:(?<=[.!?])[\"”’)]*\s+(?![a-z])|$)", re.DOTALL)
_PERCENT_SIGN = re.compile(r" ?(?:%|per ?cent\b)")
_TIMES_100 = re.compile(r"\b100(?:\.0*)?\s*\*|\*\s*100\b")
# With NUL for each reference: what would make a true figure read as another.
_ALTERED = re.compile(
    r"\0[.,]?[\d\0]|\d[.,]?\0|(?:^| )[-−]\0|\0(?: ?[KMB]|[kmb]|bn| (?:hundred|thousand|[a-z]+illion))\b"
)
_MOST_CLAIMS, _MOST_CHARS, _MOST_LISTED, _SAME_WORDS = 12, 4_000, 30, 0.8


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

    @property
    def statements(self) -> list[Statement]:
        rest = (statement for said in self.sections.values() for statement in said)
        return [*filter(None, [self.summary]), *self.findings, *rest]


class _Writer:
    def __init__(self, ledger: Ledger, given: Sequence[str]) -> None:
        self.ledger, self.references, self._given = ledger, References(ledger), [*given, *ledger]
        self.problems: list[str] = []
        self.withheld = 0
        self._said: list[tuple[set[str], set[str]]] = []

    def support(self, cited: Iterable[str]) -> KnownFigures:
        return KnownFigures(self._given, (self.ledger[name] for name in cited if name in self.ledger))

    def statement(self, claim: Claim, *, needs_evidence: bool, also: Sequence[str] = ()) -> Statement | None:
        text = " ".join(claim.text.split())
        referenced = (match["id"] for inner in _REFERENCE.findall(text) if (match := CELL.fullmatch(inner)))
        cited = [name for name in dict.fromkeys([*claim.evidence, *referenced]) if name in self.ledger]
        cited = cited or [name for name in dict.fromkeys(also) if name in self.ledger]
        support, parts = self.support(cited), list[str | Figure]()
        for sentence in _SENTENCE.findall(text[:_MOST_CHARS]):
            try:
                written = self.sentence(sentence, support)
                if needs_evidence and not any(self._is_computed(name) for name in cited):
                    raise Unsupported("it cites no evidence that was computed from the data.")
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

    def sentence(self, sentence: str, support: KnownFigures) -> list[str | Figure]:
        pieces = _REFERENCE.split(sentence)
        words = " … ".join(pieces[::2])
        if "{{" in words or "}}" in words:
            raise Unsupported("a reference is not closed.")
        if _ALTERED.search(_REFERENCE.sub("\0", sentence)):
            raise Unsupported("a reference cannot be joined to a digit, a scale or another reference.")
        if figures := support.unsupported(words):
            raise Unsupported(f"the cited evidence does not hold {', '.join(figures)}.")
        parts = (self._figure(p, pieces[i + 1], support) if i % 2 else p for i, p in enumerate(pieces))
        return list(filter(None, parts))

    def _figure(self, reference: str, following: str, support: KnownFigures) -> Figure | str:
        cell = self.references.cell(reference)
        column, value, unit = cell.column, cell.value, cell.unit
        if unit and unit not in UNITS and not unit.isdigit():
            raise Unsupported(f"the unit must be a number of decimals or one of {', '.join(UNITS)}.")
        is_scaled = (
            isinstance(value, float) and 1 < abs(value) <= 100 and _TIMES_100.search(cell.evidence.query)
        )
        if _PERCENT_SIGN.match(following) and (
            unit == "percent" or not (is_percent_column(column) or is_scaled)
        ):
            raise Unsupported("write a share as {{…|percent}} of a fraction of 1, with no % after it.")
        if (
            unit == "percent"
            and isinstance(value, int | float)
            and abs(value) > 1
            and is_percent_column(column)
        ):
            raise Unsupported(f"|percent multiplies by 100, and {column} seems to be in percent already.")
        cell.require_computed(support)
        is_code = re.search(r"(?i)(?:^|_)(?:year|id|code|port|pid|zip)$", column)
        written = [
            clipped(
                masked(figure(one, unit or ("plain" if is_code and isinstance(one, int) else None))[:5_000]),
                300,
            )
            for one in (value if isinstance(value, list) else [value])
        ]
        text = listed(written, _MOST_LISTED) if written else "none"
        return text if column in cell.evidence.typed else Figure(text, cell.evidence.id, cell.evidence.basis)


def _share(confidence: float) -> float:
    return min(max(confidence, 0.0), 1.0)


def checked_statement(claim: Claim, ledger: Ledger, given: Sequence[str]) -> Statement:
    """Write one claim whole, or raise with all that is wrong with it."""
    writer = _Writer(ledger, given)
    if len(claim.text) > _MOST_CHARS:
        raise UsageError(f"A finding has at most {_MOST_CHARS:,} characters.")
    if not (statement := writer.statement(claim, needs_evidence=True)) or writer.problems:
        raise UsageError("\n".join(writer.problems) or "The text is empty.")
    return statement


def synthesise(submitted: Submit, ledger: Ledger, given: Sequence[str], output: Output | None) -> Narrative:
    """Check a submitted answer and write its figures in.

    `given` is what the user and the reader supplied, whose figures need no evidence.
    """
    writer, parts = _Writer(ledger, given), submitted.parts[:_MOST_CLAIMS]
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
    support = writer.support([*answering, *(summary.evidence if summary else ())])

    def say(text: str) -> str:
        return Statement(tuple(writer.sentence(text, support))).text

    value, lacks_value = None, False
    try:
        if not is_declined:
            value = value_of(submitted.value, writer.references, support, say, output)
    except Unsupported as error:
        lacks_value = output is not None
        writer.problems.append(f"In value: {error}")

    def asks(words: str) -> str:
        return (
            "a part of the question"
            if KnownFigures(given).unsupported(words)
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
    )
