"""Have a cheap model read an answer's sentences beside their evidence, for faults of meaning."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

from rlm_frames.base.errors import BudgetError, ModelError
from rlm_frames.base.formatting import clipped
from rlm_frames.base.progress import progress
from rlm_frames.claude.calls import Call
from rlm_frames.claude.models import quick_request
from rlm_frames.claude.prompting import as_json, as_text, prompt, row_lines, tagged
from rlm_frames.evidence.claims.sentences import REFERENCE
from rlm_frames.evidence.ledger import Evidence, Figure, Ledger
from rlm_frames.evidence.references import CELL
from rlm_frames.supervisor.briefing import shown
from rlm_frames.supervisor.synthesis import Sentence

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway

# With these, a request to Haiku costs under a cent.
_EVIDENCE_CHARS, _MOST_CHARS_EACH, _QUESTION_CHARS, _MOST_SENTENCES = 40_000, 6_000, 4_000, 60
_TOKENS_A_VERDICT = 80


class _Verdict(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sentence: int
    measures: str
    problem: str


class _Verdicts(BaseModel):
    model_config = ConfigDict(extra="forbid")

    verdicts: list[_Verdict]


class Reviewer:
    """It reads each sentence once. Its words go to the supervisor alone, so it can supply no figure."""

    def __init__(self, gateway: Gateway, ledger: Ledger, asked: Sequence[str]) -> None:
        self._gateway, self._ledger, self._asked = gateway, ledger, asked
        self.problems: dict[Sentence, str] = {}
        """For each sentence that was read, what is wrong with it, or nothing."""
        self._failure = ""

    def read(self, sentences: Sequence[Sentence]) -> None:
        if not self._unread(sentences) or self._failure:
            return
        # Those that it has read stay in, since a new sentence may lean on the one before.
        sentences = sentences[:_MOST_SENTENCES]
        progress().begin("Checking the answer")
        try:
            call = self._gateway.send(
                "review", self.request(sentences), keep=lambda call: bool(_verdicts(call))
            )
        except (BudgetError, ModelError) as error:
            self._failure = str(error).rstrip(".")
            return
        for verdict in _verdicts(call):
            if 0 < verdict.sentence <= len(sentences):
                self.problems.setdefault(
                    sentences[verdict.sentence - 1], clipped(verdict.problem.strip(), 300)
                )

    def checks(self, sentences: Sequence[Sentence]) -> tuple[str, ...]:
        """Tell the reader if any of these sentences stands on code's check alone."""
        if not (unread := self._unread(sentences)):
            return ()
        which = "the wording" if len(unread) == len(sentences) else "all of the wording"
        reason = self._failure or "it gave no verdict"
        return (f"Code checked the figures, but the second model did not check {which}: {reason}.",)

    def request(self, sentences: Sequence[Sentence]) -> dict[str, object]:
        cited = dict.fromkeys(name for sentence in sentences for name in sentence.evidence)
        chars = min(_EVIDENCE_CHARS // max(len(cited), 1), _MOST_CHARS_EACH)
        lines = (as_json([i, _with_cells(one), one.evidence]) for i, one in enumerate(sentences, 1))
        content = [
            tagged("question", *(as_text(clipped(text, _QUESTION_CHARS)) for text in self._asked if text)),
            *(part for name in cited for part in _evidence(self._ledger[name], sentences, chars // 2)),
            tagged("sentences", as_json(["number", "text", "evidence"]), *lines),
        ]
        return quick_request(
            self._gateway.settings.analyst,
            prompt("supervisor", "review"),
            "\n".join(filter(None, content)),
            200 + _TOKENS_A_VERDICT * len(sentences),
            _Verdicts.model_json_schema(),
            may_think=True,
        )

    def _unread(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        return [sentence for sentence in sentences if sentence not in self.problems]


def _verdicts(call: Call) -> list[_Verdict]:
    return reply.verdicts if (reply := call.parsed(_Verdicts)) else []


def _with_cells(sentence: Sentence) -> str:
    """Write a sentence as its reader would see it, with the cell after each figure."""
    pieces, parts, written = REFERENCE.split(sentence.submitted), iter(sentence.parts), ""
    for position, piece in enumerate(pieces):
        part = next(parts, "") if piece else ""
        written += part.text if isinstance(part, Figure) else part
        if position % 2 and (cell := CELL.fullmatch(piece)):
            written += f" [{cell['id']} row {cell['row'] or 0}, {cell['column']}]"
    return written.strip()


def _evidence(evidence: Evidence, sentences: Sequence[Sentence], chars: int) -> Iterator[str]:
    """Write a query and its result, and after them any row that a sentence uses and that was cut off."""
    query = [clipped(evidence.query, chars), *filter(None, [evidence.method])]
    yield tagged(f'query id="{evidence.id}"', *map(as_text, query))
    yield (result := shown(evidence, chars))
    cells = (CELL.fullmatch(text) for one in sentences for text in REFERENCE.findall(one.submitted))
    rows = {
        int(cell["row"])
        for cell in cells
        if cell and cell["id"] == evidence.id and cell["row"] not in (None, "*")
    }
    later = (row for row in sorted(rows) if f"\n{row} [" not in result)
    lines = (f"{row} {clipped([*row_lines(evidence.frame[row], 200)][1], chars)}" for row in later)
    yield tagged(f'further_rows id="{evidence.id}"', *lines)
