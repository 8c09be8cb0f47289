"""What can be asked of each row: the words for the model, the form of an answer, and its polars type."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from rlm_frames.base.errors import UsageError
from rlm_frames.claude.prompting import as_json, prompt
from rlm_frames.engine.masking import masked

Labels = Sequence[str] | Mapping[str, str]
MOST_LABELS, _MOST_INSTRUCTION_CHARS = 1_000, 200_000


@dataclass(frozen=True)
class Task:
    """One question to ask of each text.

    `checked` takes an answer's JSON and returns it in its stored form, or raises ValueError.
    """

    instruction: str
    schema: dict[str, Any]
    checked: Callable[[Any], Any]
    dtype: pl.DataType
    answer_tokens: int
    """A generous guess at one answer's length."""
    quotes_text: bool = False
    finished: Callable[[Any], Any] | None = None
    """Turns a stored answer into its value, where the two differ."""
    expanded: Callable[[str], Any] | None = None
    """Where each answer is the short string `id:codes`, turns the codes into what `checked` takes."""

    def __post_init__(self) -> None:
        if len(self.instruction) > _MOST_INSTRUCTION_CHARS:
            raise UsageError(
                f"The labels, examples and instructions are over {_MOST_INSTRUCTION_CHARS:,} characters."
            )

    @cached_property
    def system(self) -> str:
        return prompt("operations", "rows") + masked(self.instruction).encode(errors="replace").decode()

    @cached_property
    def reply_schema(self) -> dict[str, Any]:
        if self.expanded:
            return closed(answers={"type": "array", "items": {"type": "string"}})
        answer = dict(self.schema)
        shared = {"$defs": answer.pop("$defs")} if "$defs" in answer else {}
        return (
            closed(answers={"type": "array", "items": closed(id={"type": "integer"}, answer=answer)}) | shared
        )

    @cached_property
    def identity(self) -> str:
        return json.dumps([self.system, self.reply_schema])

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.identity.encode()).hexdigest()[:16]

    @cached_property
    def prefix_bytes(self) -> int:
        """The size of a request without its rows. The schema is in its prompt, and is its format too."""
        return len(self.system.encode()) + 2 * len(as_json(self.reply_schema).encode())


def closed(**fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def require_words(name: str, words: object) -> str:
    if not isinstance(words, str) or not words.strip():
        raise UsageError(f"{name} must be given in words, not {words!r}.")
    return words.strip()


def label_names(labels: object) -> list[str]:
    names = list(labels) if isinstance(labels, Mapping | list | tuple | pl.Series) else None
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise UsageError("labels takes a list of names, or a dict of names and their descriptions.")
    if len({name.strip().casefold() for name in names}) < len(names) or len(names) > MOST_LABELS:
        raise UsageError(
            f"There can be at most {MOST_LABELS:,} labels, and they must differ by more than case."
        )
    return names


def classifying(
    labels: Labels, examples: Mapping[str, Any] | None = None, multi: bool = False, context: str | None = None
) -> Task:
    names = label_names(labels)
    # The API may change the case of an enum's value.
    spelled = {name.strip().casefold(): name for name in names}

    def one(answer: object) -> str:
        if not isinstance(answer, str) or answer.strip().casefold() not in spelled:
            raise ValueError("not one of the labels")
        return spelled[answer.strip().casefold()]

    def several(answer: object) -> list[str]:
        if not isinstance(answer, list):
            raise ValueError("not a list of labels")
        return sorted(set(map(one, answer)), key=names.index)

    checked = several if multi else one
    words = (
        "Answer with"
        f" {'all the labels that fit, which may be none' if multi else 'the label that fits best'}: "
    )
    words += as_json(dict(labels) if isinstance(labels, Mapping) else names)
    words = f"{require_words('context', context)}\n{words}" if context else words
    try:
        shown = {
            text: checked([label] if multi and isinstance(label, str) else label)
            for text, label in dict(examples or {}).items()
        }
    except (TypeError, ValueError) as error:
        raise UsageError(
            "examples takes a dict of texts and their labels, which must be among labels."
        ) from error
    words += f"\nExamples: {as_json(shown)}" if shown else ""
    label, tokens = {"type": "string", "enum": names}, max(len(name.encode()) for name in names) // 2 + 2
    if multi:
        return Task(
            words, {"type": "array", "items": label}, several, pl.List(pl.String), tokens * min(len(names), 4)
        )
    return Task(words, label, one, pl.String(), tokens)


def matching(condition: str) -> Task:
    def checked(answer: object) -> bool:
        if not isinstance(answer, bool):
            raise ValueError("not true or false")
        return answer

    words = f"Answer whether this holds for the text: {require_words('The condition', condition)}"
    return Task(words, {"type": "boolean"}, checked, pl.Boolean(), 2)


def scoring(rubric: str, scale: tuple[float, float] | None = None) -> Task:
    match scale or (-1e300, 1e300):
        case [int() | float() as low, int() | float() as high] if low < high:
            pass
        case _:
            raise UsageError(f"scale takes the lowest score and the highest, not {scale!r}.")

    def checked(answer: object) -> float:
        if isinstance(answer, bool) or not isinstance(answer, int | float) or not low <= answer <= high:
            raise ValueError("not a number on the scale")
        return float(answer)

    reach = (
        f"from {low:g} to {high:g}" if scale else "on the rubric's own scale, or from 0 to 1 if it has none"
    )
    words = f"Answer with a score {reach}. The rubric: {require_words('The rubric', rubric)}"
    return Task(words, {"type": "number"}, checked, pl.Float64(), 4)
