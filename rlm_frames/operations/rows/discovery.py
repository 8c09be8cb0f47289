"""Find labels from a sample, where the caller has none."""

import heapq
from typing import Any

import polars as pl

from rlm_frames.base.formatting import clipped
from rlm_frames.base.settings import require_count
from rlm_frames.claude.cache import key_of
from rlm_frames.claude.prompting import prompt
from rlm_frames.operations.rows.job import RowJob
from rlm_frames.operations.rows.packing import numbered_rows
from rlm_frames.operations.rows.tasks import closed

_SAMPLE, _SAMPLE_CHARS, _USUAL_MOST = 200, 600, 10
_LABEL = closed(name={"type": "string"}, description={"type": "string"})
OTHER = {"other": "None of the other labels fits."}


def find_labels(row_job: RowJob, texts: pl.Series, most: int | None, context: str | None) -> dict[str, str]:
    """Return up to `most` labels with their descriptions, and "other"."""
    require_count("The number of labels", most := _USUAL_MOST if most is None else most)
    distinct = texts.drop_nulls().unique()
    if distinct.is_empty():
        return OTHER
    # The first lines are enough to tell a theme, and each text is labelled whole afterwards.
    sample = [clipped(text, _SAMPLE_CHARS) for text in heapq.nsmallest(_SAMPLE, distinct, key=key_of)]

    def checked(answer: Any) -> dict[str, str]:
        try:
            found = {label["name"].strip().lower(): str(label["description"]) for label in answer}
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError("the reply was not a list of labels") from error
        if not (named := [name for name in found if name and name not in OTHER][:most]):
            raise ValueError("the reply held no label")
        return {name: found[name] for name in named}

    system = f"{prompt('operations', 'labels')}\nGive at most {most}. {context or ''}".strip()
    schema = closed(labels={"type": "array", "items": _LABEL})
    return (
        dict(row_job.ask(system, numbered_rows(range(1, len(sample) + 1), sample), schema, checked)) | OTHER
    )
