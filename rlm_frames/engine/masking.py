"""Mask the credentials that logs and tables hold by mistake, before they are sent, kept or reported."""

from __future__ import annotations

import re

import polars as pl

MASK = "[secret]"
SECRET_NAMES = r"pass(?:wor|w)d|pwd|secret|(?:api|access|secret|private)[_ -]?key"
SECRET_NAMES += r"|(?:access|auth|refresh|session|api)[_ -]?token"
_SECRET_COLUMN = re.compile(rf"(?i)(?:^|[^a-z])(?:{SECRET_NAMES})(?:_hash)?$")
_NAME_HINTS, _KEY_LINE_CHARS = ("passw", "pwd", "secret", "key", "token"), 64
_KEY_LINE = f"[A-Za-z0-9+/]{{{_KEY_LINE_CHARS}}}"
# Each pattern's group is kept. Rows are sent as JSON, so quotes may have backslashes before them. A pattern
# is tried only on text that holds one of its hints, which are far quicker to find.
_SECRETS = [
    (hints, re.compile(pattern))
    for hints, pattern in (
        (("private key",), r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?:(?!-----|\n\d+\|)[\w+/=\s:,⏎-]|\\[nr])+"),
        (
            ("sk-", "k_live_", "k_test_", *(f"gh{kind}_" for kind in "pousr"), "_pat_", "glpat-", "xox"),
            r"()\b(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{10,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
            r"|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,})",
        ),
        (
            ("akia", "asia", "aiza", "eyj"),
            r"()\b(?:A[KS]IA[0-9A-Z]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.eyJ[\w.-]+)",
        ),
        (
            ("bearer", "authorization"),
            r"(\b[Bb]earer |(?i:authorization)[\\\"']*[:=] ?[\\\"']*Basic )"
            r"(?=[\w.~+/-]{0,200}[\d=A-Z])[\w.~+/-]{8,}=*",
        ),
        (("<*>:",), r"(:<\*>:)[^\s/@\"<]{1,200}(?=@)"),
        (
            _NAME_HINTS,
            rf"(?i)((?:{SECRET_NAMES}|token(?=[^\n]{{12}}))(?:\\?[\"'])? {{0,3}}(?::=|=>|[:=])"
            r" {0,3}\\?[\"'])"
            r"(?![,\]}\s])[^\\\"'\n]{1,200}(?=\\?[\"'])",
        ),
        (("://",), r"(://[^\s:/@\"]{0,100}:)[^\s/@\"]{1,200}(?=@)"),
        (_NAME_HINTS, rf"(?i)((?:{SECRET_NAMES}|[?&]token)(?:=[\\\"']*|\\?[\"']: ?\\?[\"']))[^\s\\\"'&,;<]+"),
        (
            _NAME_HINTS,
            rf"(?i)((?:{SECRET_NAMES}|_token)(?:: | = |=))(?=[^\s\"]{{0,200}}\d)[^\s\\\"'&,;<]{{6,}}",
        ),
    )
]
HINTS = sorted({hint for hints, _ in _SECRETS for hint in hints})
# One line of a private key, which in a document is a row of its own.
_KEY_LINES = re.compile(rf"(?<![\w+/=.-]){_KEY_LINE}(?:[A-Za-z0-9+/]{{6}})?(?![\w+/=.-])")


def masked(text: str) -> str:
    lowered = text.lower()
    for hints, pattern in _SECRETS:
        if any(hint in lowered for hint in hints):
            text = _replaced(text, hints, pattern)
    if max(map(len, text.split()), default=0) < _KEY_LINE_CHARS:
        return text
    return _KEY_LINES.sub(
        lambda line: line[0] if line[0] in (line[0].lower(), line[0].upper()) else MASK, text
    )


def _replaced(text: str, hints: tuple[str, ...], pattern: re.Pattern[str]) -> str:
    """Only a private key spans lines. Other patterns are slow, so they see only the lines with a hint."""
    if "private key" in hints or "\n" not in text:
        return pattern.sub(rf"\g<1>{MASK}", text)
    lines, lowered = text.split("\n"), text.lower().split("\n")
    for position in {i for hint in hints for i, line in enumerate(lowered) if hint in line}:
        lines[position] = pattern.sub(rf"\g<1>{MASK}", lines[position])
    return "\n".join(lines)


def masked_texts(texts: pl.Series) -> pl.Series:
    suspect = (
        texts.str.contains_any(HINTS, ascii_case_insensitive=True) | texts.str.contains(_KEY_LINE)
    ).arg_true()
    return texts.clone().scatter(suspect, pl.Series(map(masked, texts.gather(suspect)), dtype=pl.String))


def is_secret_column(name: str) -> bool:
    return bool(_SECRET_COLUMN.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", name)))
