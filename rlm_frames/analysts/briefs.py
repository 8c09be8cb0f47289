"""What an analyst is sent about its partition."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from rlm_frames.analysts.sizing import BRIEF_BYTES, Means
from rlm_frames.analysts.texts import TEXT_CHARS, chosen_texts, shown_texts, text_source
from rlm_frames.base.formatting import clipped
from rlm_frames.claude.prompting import as_json, as_text, fitting, row_lines, tagged
from rlm_frames.engine.sql import ROW
from rlm_frames.survey.partitions.digests import WHY, Digest, digests, numbering
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.question import Question
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey
from rlm_frames.wording.sentences import sentence_of

_ROW_CHARS, _BESIDE_TEXTS_CHARS, _CONTEXT_CHARS, _FIGURE_CHARS = 24_000, 3_000, 3_000, 6_000
_SELECTIONS_CHARS, _CELL_CHARS, _PARAGRAPH_CHARS, _MOST_COLUMNS = 96_000, 900, 20_000, 60
_MOST_WHOLE_PARTITIONS, _MOST_FACTS = 20, 4
_REPEATED_IN_LOGS = ("template", "end_line", "exception_message")


@dataclass(frozen=True)
class Brief:
    """One request about a partition: some of its `rows` whole, and `texts`, which are different rows' texts.

    A partition with more texts than one request takes has several briefs, and only the first has rows.
    """

    digest: Digest
    preamble: str
    rows: pl.DataFrame
    texts: pl.DataFrame
    is_document: bool

    @cached_property
    def shown(self) -> pl.DataFrame:
        both = pl.concat([self.rows.drop(WHY, strict=False), self.texts], how="diagonal_relaxed")
        return both.unique(ROW, keep="first", maintain_order=True)

    @cached_property
    def text(self) -> str:
        digest, part, is_whole = self.digest, self.digest.partition, WHY not in self.rows.columns
        columns = [name for name in self.rows.columns if name not in (ROW, WHY)]
        before = digest.context.reverse()[columns] if digest.context is not None else pl.DataFrame()
        header, *overlap = fitting(row_lines(before, _CELL_CHARS), _CONTEXT_CHARS)
        rows = _without_repeats(self.rows) if self.is_document and is_whole else self.rows
        about = {"label": part.label, "rows": part.rows, "rows_shown": self.shown.height}
        sections = [
            self.preamble,
            tagged("partition", as_json(about)),
            tagged("counts", *_table(digest.counts)),
            tagged("quantiles", *_table(digest.quantiles)),
            tagged("anomalies_found_by_statistics", *map(as_json, digest.anomalies)),
            tagged("context", header, *reversed(overlap)) if overlap and rows.height else "",
            tagged(
                f'rows shown="{"all" if is_whole else "a selection"}"',
                *self._lines(rows, TEXT_CHARS if is_whole else _CELL_CHARS),
            ),
            tagged("texts", *self._lines(self.texts, TEXT_CHARS)),
        ]
        return "\n".join(filter(None, sections))

    def halved(self) -> Brief:
        """Keep every other row and text, for a model that found the brief too long."""
        rows = self.rows if WHY in self.rows.columns else self.rows.with_columns(pl.lit("random").alias(WHY))
        return replace(self, rows=rows.gather_every(2), texts=self.texts.gather_every(2))

    def _lines(self, frame: pl.DataFrame, cell_chars: int) -> list[str]:
        return (
            list(row_lines(frame, _PARAGRAPH_CHARS if self.is_document else cell_chars))
            if frame.height
            else []
        )


def briefs(
    study: Study, survey: Survey, numbers: Sequence[int], question: str, context: str | None, means: Means
) -> list[Brief]:
    """Write the briefs for these partitions, or for as many of them, evenly spread, as can be paid for."""
    source, is_document = text_source(study), study.dataset.kind == "text"
    count = min(means.most_partitions(source is not None), len(numbers))
    numbers = [numbers[i * len(numbers) // count] for i in range(count)]
    room = min(max(_SELECTIONS_CHARS // count, _BESIDE_TEXTS_CHARS), _ROW_CHARS)
    columns, preamble = _columns(study.profile, study.question), _preamble(study, survey, question, context)
    # Whole rows cost several times as much as their texts, so only a few partitions are shown whole.
    whole_room = _ROW_CHARS if count <= _MOST_WHOLE_PARTITIONS else room
    # A log's templates show few of its values, so it keeps its share of whole rows.
    room = _BESIDE_TEXTS_CHARS if source and not source.is_log else room
    found = {
        digest.number: (
            digest,
            _rows(digest, columns, is_document, room, whole_room),
        )
        for digest in digests(study, survey, numbers)
    }
    texts: dict[tuple[object, ...], pl.DataFrame] = {}
    if source and (large := [number for number, (_, rows) in found.items() if WHY in rows.columns]):
        part, within = numbering(survey.partitioning, large)
        chosen = chosen_texts(study.dataset.database, source, part, within, means.room(count))
        texts = shown_texts(study, source, chosen, part, within).partition_by(
            "_part", as_dict=True, include_key=False
        )
    none = pl.DataFrame(schema={ROW: pl.Int64})
    return [
        Brief(digest, preamble, rows.clear() if i else rows, piece, is_document)
        for number, (digest, rows) in found.items()
        for i, piece in enumerate(_pieces(texts.get((number,), none), is_document))
    ]


def _preamble(study: Study, survey: Survey, question: str, context: str | None) -> str:
    whole = survey.distributions.filter(pl.col("column").is_in([m.name for m in study.measures]))
    said = [survey.overview, *map(sentence_of, survey.facts[:_MOST_FACTS])]
    sections = [
        tagged("question", as_text(question)),
        tagged("meaning_of_columns", as_text(context)) if context else "",
        tagged(
            "whole_data",
            *(as_json(clipped(statement.text, 600)) for statement in said),
            *_table(whole.drop("count", "nulls", "not_finite")),
        ),
    ]
    return "\n".join(filter(None, sections))


def _rows(digest: Digest, columns: list[str], is_document: bool, room: int, whole_room: int) -> pl.DataFrame:
    """Return all of a partition that fits `whole_room`, or else a selection that fits `room`, with `WHY`."""
    ranked, cell_chars = digest.rows[[ROW, WHY, *columns]], _PARAGRAPH_CHARS if is_document else _CELL_CHARS
    whole = ranked.sort(ROW).drop(WHY)
    lines = fitting(
        row_lines(_without_repeats(whole) if is_document else whole, _PARAGRAPH_CHARS), whole_room
    )
    if len(lines) - 1 == digest.partition.rows:
        return whole
    return ranked.head(len(fitting(row_lines(ranked, cell_chars), room)) - 1).sort(ROW)


def _pieces(texts: pl.DataFrame, is_document: bool) -> Iterator[pl.DataFrame]:
    """Cut texts into runs of about equal size that each fit a request."""
    _, *lines = row_lines(texts, _PARAGRAPH_CHARS if is_document else TEXT_CHARS)
    sizes = pl.Series([len(line.encode(errors="replace")) + 1 for line in lines], dtype=pl.Int64)
    total = int(sizes.sum())
    if (count := math.ceil(total / BRIEF_BYTES)) <= 1:
        yield texts
        return
    piece = (sizes.cum_sum() - 1) * count // total
    yield from (texts.filter(piece == number) for number in piece.unique(maintain_order=True))


def _without_repeats(lines: pl.DataFrame) -> pl.DataFrame:
    """Name a file or a section only where it starts."""
    place = pl.col("source", "section")
    return lines.with_columns(pl.when(place.ne_missing(place.shift())).then(place).otherwise(pl.lit("")))


def _table(frame: pl.DataFrame) -> list[str]:
    return fitting(row_lines(frame, 200), _FIGURE_CHARS) if frame.height else []


def _columns(profile: Profile, question: Question) -> list[str]:
    names = list(profile.schema)
    if profile.kind == "log":
        names = [
            name
            for name in names
            if name not in _REPEATED_IN_LOGS and (name != "source" or profile.sample[name].n_unique() > 1)
        ]
    if profile.kind == "text":
        names.remove("line")
    kept = set(sorted(names, key=lambda name: not question.mentions([name]))[:_MOST_COLUMNS])
    return [name for name in names if name in kept]
