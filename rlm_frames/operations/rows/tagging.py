"""Ask for all the labels that fit each text, by their numbers, since a reply costs five times its prompt."""

import re
from collections.abc import Mapping
from dataclasses import replace

from rlm_frames.claude.prompting import as_json, tagged
from rlm_frames.operations.rows.tasks import Task, classifying

_HOW = (
    "Answer each id with one string: the id, a colon, and the numbers of all the labels that fit, with commas"
    ' between them, as in "7:1,2". Where none fits, end at the colon, as in "8:". Leave out no id.'
)
_ANSWER_TOKENS = 4


def tagging(labels: Mapping[str, str], context: str | None = None) -> Task:
    """Make the task of `classifying` with `multi`, in a form whose replies are a quarter as long."""
    task = classifying(labels, multi=True)
    named = {str(number): name for number, name in enumerate(labels, 1)}

    def expanded(numbers: str) -> list[str | None]:
        return [named.get(number) for number in re.findall(r"[^\s,]+", numbers)]

    listed = tagged("labels", *(as_json([int(number), name, labels[name]]) for number, name in named.items()))
    return replace(
        task,
        instruction="\n".join(filter(None, [context, _HOW, listed])),
        answer_tokens=_ANSWER_TOKENS,
        expanded=expanded,
    )
