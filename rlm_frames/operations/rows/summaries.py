"""Summarise groups of texts of any size: parts first, then the summaries of the parts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from rlm_frames.base.formatting import clipped
from rlm_frames.claude.density import bytes_per_token
from rlm_frames.claude.prices import Tokens
from rlm_frames.claude.prompting import as_text, prompt, tagged
from rlm_frames.engine.masking import masked_texts
from rlm_frames.evidence.claims.known_figures import KnownFigures
from rlm_frames.operations.rows.job import RowJob
from rlm_frames.operations.rows.packing import numbered_rows
from rlm_frames.operations.rows.tasks import closed, require_words

Counted = Sequence[tuple[str, int]]
_PART_CHARS, _SUMMARY_CHARS, _SUMMARY_TOKENS = 60_000, 4_000, 300
WITHHELD = "[A sentence with an unsupported figure was withheld.]"


def summaries(row_job: RowJob, groups: Sequence[tuple[Mapping[str, int], str]]) -> list[str | None]:
    """Summarise each group, which is its distinct texts with their counts, and its question."""
    levels: dict[int, Counted] = {
        i: rows for i, (counts, _) in enumerate(groups) if (rows := _windows(counts))
    }
    found: list[str | None] = [None] * len(groups)
    ways_out = "Raise budget=, or filter or sample the rows first."
    row_job.budget.require_room("Summarising", *expected_cost(row_job, groups), ways_out)
    while levels:
        jobs = [(i, tuple(part)) for i, rows in levels.items() for part in _parts(rows)]
        distinct = list(dict.fromkeys((part, groups[i][1]) for i, part in jobs))
        said = dict(
            zip(
                distinct,
                row_job.gateway.in_parallel(lambda job: _summary(row_job, *job), distinct),
                strict=True,
            )
        )
        merged: dict[int, list[tuple[str, int]]] = {}
        for i, part in jobs:
            merged.setdefault(i, []).append((said[part, groups[i][1]], sum(count for _, count in part)))
        for i, rows in merged.items():
            found[i] = rows[0][0]
        levels = {i: rows for i, rows in merged.items() if len(rows) > 1}
    return found


def _windows(counts: Mapping[str, int]) -> Counted:
    """Read a long text in windows, so that none of it is cut."""
    texts = masked_texts(pl.Series(list(counts), dtype=pl.String))
    ranked = sorted(
        (item for item in zip(texts, counts.values(), strict=True) if item[0].strip()),
        key=lambda item: (-item[1], item[0]),
    )
    return [
        (text[at : at + _PART_CHARS], count)
        for text, count in ranked
        for at in range(0, len(text), _PART_CHARS)
    ]


def _parts(rows: Counted) -> Iterator[Counted]:
    start = size = 0
    for i, (text, _) in enumerate(rows):
        if size and size + len(text) > _PART_CHARS:
            yield rows[start:i]
            start, size = i, 0
        size += len(text) + 4
    if rows:
        yield rows[start:]


def expected_cost(row_job: RowJob, groups: Sequence[tuple[Mapping[str, int], str]]) -> tuple[float, int]:
    """Return the dollars and the requests that reading these groups should take."""
    parts = [part for counts, _ in groups for part in _parts(_windows(counts))]
    gateway, sizes = row_job.gateway, (sum(len(text) + 4 for text, _ in part) for part in parts)
    model = row_job.settings.analyst
    density = bytes_per_token(gateway.client, model)
    prices = (gateway.dollars(model, Tokens(int(size / density), _SUMMARY_TOKENS)) for size in sizes)
    return sum(prices), len(parts)


def _summary(row_job: RowJob, rows: Counted, question: str) -> str:
    texts, counts = zip(*rows, strict=True)
    asked = tagged("question", as_text(require_words("The question", question)))

    def checked(answer: Any) -> str:
        if not isinstance(answer, str) or not answer.strip():
            raise ValueError("the summary was empty")
        support, sentences = KnownFigures([question, *texts]), re.split(r"(?<=[.!?])\s+", answer.strip())
        kept = dict.fromkeys(
            WITHHELD if support.unsupported(sentence) else sentence for sentence in sentences
        )
        return clipped(" ".join(kept), _SUMMARY_CHARS)

    content = f"{asked}\n{numbered_rows(counts, texts)}"
    return str(
        row_job.ask(prompt("operations", "summary"), content, closed(summary={"type": "string"}), checked)
    )
