"""Find the secrets in texts, and write the texts without them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache

import polars as pl

from rlm_frames.engine.secret_forms import FORMS, LIKE_IDS, Form, Span

MASK = "[secret]"
UNMISTAKABLE = tuple(form for form in FORMS if form not in LIKE_IDS)


@cache
def any_hint(forms: tuple[Form, ...] = FORMS) -> str:
    return "|".join(f"(?:{form.hint})" for form in forms)


def secrets_in(texts: pl.Series, forms: tuple[Form, ...] = FORMS) -> dict[str, list[Span]]:
    """Return each distinct text that holds a secret, with where its secrets are."""
    suspects = texts.filter(texts.str.contains(any_hint(forms)))
    if suspects.is_empty():
        return {}
    suspects, found = suspects.unique(), dict[str, list[Span]]()
    for form in forms:
        for text in suspects.filter(suspects.str.contains(form.hint)).to_list():
            if spans := list(form.find(text)):
                found.setdefault(text, []).extend(spans)
    return found


def replaced(text: str, spans: Iterable[Span], mask_for: Callable[[str], str] = lambda _: MASK) -> str:
    """Write one mask for each span, or for spans that overlap."""
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    parts, done = [], 0
    for start, end in merged:
        parts += [text[done:start], mask_for(text[start:end])]
        done = end
    return "".join([*parts, text[done:]])


def masked_texts(texts: pl.Series) -> pl.Series:
    found = secrets_in(texts)
    return texts.replace({text: replaced(text, spans) for text, spans in found.items()}) if found else texts


def masked(text: str, forms: tuple[Form, ...] = FORMS) -> str:
    """Mask a text that comes from no table, such as a question."""
    # It does without the hints, as polars would hang if its threads were waiting for this one.
    return replaced(text, [span for form in forms for span in form.find(text)])


def masked_output(text: str) -> str:
    """Mask what is about to be sent or shown, for the sake of its parts that were not masked when read.

    Those are names, errors and the results of earlier releases. A figure or an id beside them stays whole.
    """
    return masked(text, UNMISTAKABLE)
