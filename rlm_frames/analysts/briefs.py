"""What an analyst is sent about its partition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from rlm_frames.claude.prompting import as_json, as_text, fitting, row_lines, tagged
from rlm_frames.engine.sql import ROW
from rlm_frames.survey.partitions.digests import WHY, Digest, digests
from rlm_frames.survey.profile import Profile
from rlm_frames.survey.question import Question
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey

MOST_PARTITIONS_AT_ONCE = 20
_ROW_CHARS, _CONTEXT_CHARS, _FIGURE_CHARS = 24_000, 3_000, 6_000
_SELECTIONS_CHARS, _CELL_CHARS, _PARAGRAPH_CHARS, _MOST_COLUMNS = 96_000, 900, 20_000, 60
_REPEATED_IN_LOGS = ("template", "end_line", "exception_message")


@dataclass(frozen=True)
class Brief:
    """`shown` holds the rows of the partition that are in `text`."""

    digest: Digest
    text: str
    shown: pl.DataFrame
    halved: Callable[[], Brief]
    """Writes it again with half as much of its rows, for a model that found it too long."""


def briefs(
    study: Study, survey: Survey, numbers: Sequence[int], question: str, context: str | None
) -> list[Brief]:
    """Write a brief for each partition. Large ones share a fixed length, so more rows cost no more."""
    room = min(max(_SELECTIONS_CHARS // len(numbers), _ROW_CHARS // 3), _ROW_CHARS)
    columns, is_text = _columns(study.profile, study.question), study.dataset.kind == "text"
    whole = survey.distributions.filter(pl.col("column").is_in([m.name for m in study.measures]))
    preamble = [
        tagged("question", as_text(question)),
        tagged("meaning_of_columns", as_text(context)) if context else "",
        tagged(
            "whole_data", as_text(survey.overview.text), *_table(whole.drop("count", "nulls", "not_finite"))
        ),
    ]
    return [
        _brief(digest, preamble, columns, is_text, room, _ROW_CHARS)
        for digest in digests(study, survey, numbers)
    ]


def _brief(
    digest: Digest, preamble: list[str], columns: list[str], is_text: bool, room: int, whole_room: int
) -> Brief:
    """A partition that fits `whole_room` is shown whole, and any other as a selection that fits `room`."""
    part = digest.partition
    ranked, cell_chars = digest.rows[[ROW, WHY, *columns]], _PARAGRAPH_CHARS if is_text else _CELL_CHARS
    shown = ranked.sort(ROW).drop(WHY)
    rows = fitting(row_lines(_without_repeats(shown) if is_text else shown, cell_chars), whole_room)
    if not (is_whole := len(rows) - 1 == part.rows):
        shown = ranked.head(len(fitting(row_lines(ranked, cell_chars), room)) - 1).sort(ROW)
        rows = list(row_lines(shown, cell_chars))
    before = digest.context.reverse()[columns] if digest.context is not None else pl.DataFrame()
    header, *overlap = fitting(row_lines(before, _CELL_CHARS), _CONTEXT_CHARS)
    sections = [
        *preamble,
        tagged("partition", as_json({"label": part.label, "rows": part.rows, "rows_shown": shown.height})),
        tagged("counts", *_table(digest.counts)),
        tagged("quantiles", *_table(digest.quantiles)),
        tagged("anomalies_found_by_statistics", *map(as_json, digest.anomalies)),
        tagged("context", header, *reversed(overlap)) if overlap else "",
        tagged(f'rows shown="{"all" if is_whole else "a selection"}"', *rows),
    ]
    half = sum(map(len, rows)) // 2
    return Brief(
        digest,
        "\n".join(filter(None, sections)),
        shown.drop(WHY, strict=False),
        lambda: _brief(digest, preamble, columns, is_text, half, half),
    )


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
