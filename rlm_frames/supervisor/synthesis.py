"""Turn a submitted answer into statements whose every figure comes from evidence."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rlm_frames.core.evidence import Evidence, Figure, Ledger, Statement
from rlm_frames.core.figures import UNITS, clipped, figure
from rlm_frames.core.support import Support, is_percent_column
from rlm_frames.supervisor.tools import Claim, KeyFinding, Submit

SECTIONS = ("patterns", "trends", "risks", "recommendations")
_CELL = re.compile(
    r"\s*(?P<id>[saq]\d+)(?:\[(?P<row>\d{1,9})\])?\.(?P<column>.+?)(?:\s*\|\s*(?P<unit>\w+))?\s*", re.DOTALL
)
_REFERENCE = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_SENTENCE = re.compile(r"(?:\{\{.*?\}\}|.)+?(?:(?<=[.!?])[\"”’)]*\s+(?![a-z])|$)", re.DOTALL)
_PERCENT_SIGN = re.compile(r" ?(?:%|per ?cent\b)")
# With NUL for each reference: what would make a true figure read as another.
_ALTERED = re.compile(
    r"\0[.,]?[\d\0]|\d[.,]?\0|(?:^| )[-−]\0|\0(?: ?[KMB]|[kmb]|bn| (?:hundred|thousand|[a-z]+illion))\b"
)
_MOST_CLAIMS, _MOST_CHARS = 12, 4_000


@dataclass(frozen=True)
class Narrative:
    """The supervisor's answer, less the sentences that failed."""

    summary: Statement | None
    findings: tuple[Statement, ...]
    sections: dict[str, tuple[Statement, ...]]
    value: Any
    confidence: float
    withheld: int
    problems: tuple[str, ...]
    """For the model's repair round. They quote the figures, so they are never shown to a reader."""


class _Unsupported(Exception):
    pass


@dataclass
class _Writer:
    ledger: Ledger
    given: Sequence[str]
    problems: list[str] = field(default_factory=list)
    withheld: int = 0

    def statement(self, claim: Claim) -> Statement | None:
        text = " ".join(claim.text.split())
        referenced = (match["id"] for inner in _REFERENCE.findall(text) if (match := _CELL.fullmatch(inner)))
        cited = [name for name in dict.fromkeys([*claim.evidence, *referenced]) if name in self.ledger]
        support = Support([*self.given, *self.ledger], (self.ledger[name] for name in cited))
        parts: list[str | Figure] = []
        for sentence in _SENTENCE.findall(text[:_MOST_CHARS]):
            try:
                parts += self._sentence(sentence, support)
            except _Unsupported as error:
                self.problems.append(f"In “{clipped(sentence.strip(), 120)}”: {error}")
                self.withheld += 1
        if parts and isinstance(parts[-1], str):
            parts[-1] = parts[-1].rstrip()
        confidence = _share(claim.confidence) if isinstance(claim, KeyFinding) else None
        return Statement(tuple(parts), tuple(cited), confidence) if parts else None

    def statements(self, claims: Iterable[Claim]) -> tuple[Statement, ...]:
        written = filter(None, map(self.statement, list(claims)[:_MOST_CLAIMS]))
        return tuple({statement.text: statement for statement in written}.values())

    def _sentence(self, sentence: str, support: Support) -> list[str | Figure]:
        pieces = _REFERENCE.split(sentence)
        words = " … ".join(pieces[::2])
        if "{{" in words or "}}" in words:
            raise _Unsupported("a reference is not closed.")
        if _ALTERED.search(_REFERENCE.sub("\0", sentence)):
            raise _Unsupported("a reference cannot be joined to a digit, a scale or another reference.")
        if figures := support.unsupported(words):
            raise _Unsupported(f"the cited evidence does not hold {', '.join(figures)}.")
        parts: list[str | Figure] = []
        for i, piece in enumerate(pieces):
            parts.append(self._figure(piece, pieces[i + 1], support) if i % 2 else piece)
        return list(filter(None, parts))

    def _figure(self, reference: str, following: str, support: Support) -> Figure | str:
        evidence, column, value, unit = self.cell(reference)
        if unit and unit not in UNITS and not unit.isdigit():
            raise _Unsupported(f"the unit must be a number of decimals or one of {', '.join(UNITS)}.")
        if _PERCENT_SIGN.match(following) and (unit == "percent" or not is_percent_column(column)):
            raise _Unsupported("write a share as {{…|percent}} of a fraction of 1, with no % after it.")
        if (
            unit == "percent"
            and isinstance(value, int | float)
            and abs(value) > 1
            and is_percent_column(column)
        ):
            raise _Unsupported(f"|percent multiplies by 100, and {column} seems to be in percent already.")
        if column in evidence.typed:
            if not isinstance(value, str) or support.unsupported(value):
                raise _Unsupported(f"{evidence.id}.{column} was not computed from the data.")
            return value
        is_code = isinstance(value, int) and re.search(r"(?i)(?:^|_)(?:year|id|code|port|pid|zip)$", column)
        return Figure(
            clipped(figure(value, unit or ("plain" if is_code else None)), 300), evidence.id, evidence.basis
        )

    def cell(self, reference: str) -> tuple[Evidence, str, Any, str | None]:
        match = _CELL.fullmatch(reference)
        if not match or match["id"] not in self.ledger:
            raise _Unsupported(
                f"{clipped(reference, 60)} names no evidence. Write it like q1.total or q1[2].total."
            )
        evidence, row, column = self.ledger[match["id"]], int(match["row"] or 0), match["column"].strip('"')
        if column not in evidence.frame.columns or row >= evidence.frame.height:
            raise _Unsupported(
                f"{evidence.id} has {evidence.frame.height} rows and the columns"
                f" {evidence.frame.columns[:40]}."
            )
        return evidence, column, evidence.frame[column][row], match["unit"]

    def value(self, reference: str) -> Any:
        reference = reference.strip().removeprefix("{{").removesuffix("}}").strip()
        try:
            if whole := self.ledger.get(reference):
                if whole.is_cut or any(whole.frame[name].dtype.is_numeric() for name in whole.typed):
                    raise _Unsupported(
                        f"{whole.id} was cut, or holds numbers that were not computed from the data."
                    )
                return whole.frame.item() if whole.frame.shape == (1, 1) and not whole.typed else whole.frame
            if reference:
                evidence, column, value, _ = self.cell(reference)
                if column in evidence.typed and (
                    not isinstance(value, str) or Support(self.given).unsupported(value)
                ):
                    raise _Unsupported(f"{evidence.id}.{column} was not computed from the data.")
                return value
        except _Unsupported as error:
            self.problems.append(f"In value: {error}")
        return None


def _share(confidence: float) -> float:
    return min(max(confidence, 0.0), 1.0)


def synthesise(submitted: Submit, ledger: Ledger, given: Sequence[str]) -> Narrative:
    """`given` is what the user and the reader supplied, whose figures need no evidence."""
    writer = _Writer(ledger, given)
    summary, findings = writer.statement(submitted.summary), writer.statements(submitted.findings)
    sections = {name: writer.statements(getattr(submitted, name)) for name in SECTIONS}
    value = writer.value(submitted.value)
    if not submitted.summary.text.strip():
        writer.problems.append("The summary is empty.")
    return Narrative(
        summary,
        findings,
        sections,
        value,
        _share(submitted.confidence),
        writer.withheld,
        tuple(writer.problems),
    )
