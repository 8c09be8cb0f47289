"""What an analyst is sent about its partition."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from rlm_frames.claude.prices import CHARS_PER_TOKEN
from rlm_frames.claude.prompting import as_json, as_text, fitting, row_lines, tagged
from rlm_frames.core.sql import ROW
from rlm_frames.survey.digests import WHY, Digest
from rlm_frames.survey.study import Study
from rlm_frames.survey.survey import Survey

MOST_PARTITIONS_AT_ONCE = 20
_ROW_CHARS, _CONTEXT_CHARS, _FIGURE_CHARS = 8_000 * CHARS_PER_TOKEN, 3_000, 6_000
_CELL_CHARS, _MOST_COLUMNS = 900, 60
_REPEATED_IN_LOGS = ("template", "end_line", "exception_message")


@dataclass(frozen=True)
class Brief:
    """`shown` holds the rows of the partition that are in `text`."""

    digest: Digest
    text: str
    shown: pl.DataFrame


def brief(study: Study, survey: Survey, digest: Digest, question: str, context: str | None) -> Brief:
    columns, part = _columns(study), digest.partition
    ranked = digest.rows[[ROW, WHY, *columns]]
    shown = ranked.head(len(fitting(row_lines(ranked, _CELL_CHARS), _ROW_CHARS)) - 1).sort(ROW)
    is_whole = shown.height == part.rows
    before = digest.context.reverse()[columns] if digest.context is not None else pl.DataFrame()
    header, *overlap = fitting(row_lines(before, _CELL_CHARS), _CONTEXT_CHARS)
    whole = survey.distributions.filter(pl.col("column").is_in([m.name for m in study.measures]))
    sections = [
        tagged("question", as_text(question)),
        tagged("meaning_of_columns", as_text(context)) if context else "",
        tagged(
            "whole_data", as_text(survey.overview.text), *_table(whole.drop("count", "nulls", "not_finite"))
        ),
        tagged("partition", as_json({"label": part.label, "rows": part.rows, "rows_shown": shown.height})),
        tagged("counts", *_table(digest.counts)),
        tagged("quantiles", *_table(digest.quantiles)),
        tagged("anomalies_found_by_statistics", *map(as_json, digest.anomalies)),
        tagged("context", header, *reversed(overlap)) if overlap else "",
        tagged(
            f'rows shown="{"all" if is_whole else "a selection"}"',
            *row_lines(shown.drop(WHY) if is_whole else shown, _CELL_CHARS),
        ),
    ]
    return Brief(digest, "\n".join(filter(None, sections)), shown.drop(WHY))


def _table(frame: pl.DataFrame) -> list[str]:
    return fitting(row_lines(frame, 200), _FIGURE_CHARS) if frame.height else []


def _columns(study: Study) -> list[str]:
    names = list(study.dataset.schema)
    if study.dataset.kind == "log":
        names = [
            name
            for name in names
            if name not in _REPEATED_IN_LOGS and (name != "source" or study.rows[name].n_unique() > 1)
        ]
    kept = set(sorted(names, key=lambda name: not study.is_asked_about([name]))[:_MOST_COLUMNS])
    return [name for name in names if name in kept]
