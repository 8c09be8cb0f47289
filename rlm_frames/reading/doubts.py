"""The losses and guesses of a reading that could change an answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from rlm_frames.base.formatting import listed

DoubtKind = Literal["loss", "guess"]


@dataclass(frozen=True)
class Doubt:
    """Something in the input that was not read, or was read in one of several possible ways."""

    kind: DoubtKind
    sentence: str
    about: str
    """The file or the column that the sentence is about."""
    column: str | None = None
    """The only column that it affects. None where whole rows may be missing or wrong."""


def sentences(subjects: Iterable[tuple[str, str]]) -> list[str]:
    """Write pairs of a sentence and its subject. One that holds for many subjects is said once."""
    merged: dict[str, dict[str, None]] = {}
    for sentence, about in subjects:
        merged.setdefault(sentence, {})[about] = None
    named = ((sentence, list(filter(None, about))) for sentence, about in merged.items())
    return [f"{listed(about, 4)}: {sentence}" if about else sentence for sentence, about in named]
