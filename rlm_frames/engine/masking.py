"""Find the secrets in texts, and write the texts without them."""

from collections.abc import Callable, Iterable, Iterator

import polars as pl

from rlm_frames.engine.secret_forms import FORMS, LIKE_IDS, Form, Span

MASK = "[secret]"
UNMISTAKABLE = tuple(form for form in FORMS if form not in LIKE_IDS)


def _any_hint(forms: tuple[Form, ...]) -> str:
    return "|".join(f"(?:{form.hint})" for form in forms)


ANY_HINT = _any_hint(FORMS)


def secrets_among(suspects: pl.Series, forms: tuple[Form, ...] = FORMS) -> dict[str, list[Span]]:
    """Return each distinct text that holds a secret, with where its secrets are."""
    found = dict[str, list[Span]]()
    for form, texts in _by_form(suspects.drop_nulls().unique(), forms):
        for text in texts:
            if spans := list(form.find(text)):
                found.setdefault(text, []).extend(spans)
    return found


def _by_form(texts: pl.Series, forms: tuple[Form, ...]) -> Iterator[tuple[Form, list[str]]]:
    """Pair each form with the texts that may have it. The first form is by far the commonest."""
    yield forms[0], texts.to_list()
    if len(texts := texts.filter(texts.str.contains(_any_hint(forms[1:])))):
        for form in forms[1:]:
            yield form, texts.filter(texts.str.contains(form.hint)).to_list()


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
    found = secrets_among(texts.filter(texts.str.contains(ANY_HINT)))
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
