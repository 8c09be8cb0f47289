"""Mask the credentials that logs and tables hold by mistake, before they are sent, kept or reported."""

from __future__ import annotations

import re

import polars as pl

MASK = "[secret]"
SECRET_NAMES = r"pass(?:wor|w)d|pwd|secret|(?:api|access|secret|private)[_-]?key"
SECRET_NAMES += r"|(?:access|auth|refresh|session|api)[_-]?token"
_SECRET_COLUMN = re.compile(rf"(?i)(?:^|[^a-z])(?:{SECRET_NAMES})(?:_hash)?$")
# Each pattern's group is kept. Rows are sent as JSON, so quotes may have backslashes before them.
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?:(?!-----|\n\d+\|)[\w+/=\s:,⏎-]|\\[nr])+",
        r"()\b(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{10,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
        r"|xox[abprs]-[\w-]{10,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.eyJ[\w.-]+)",
        (
            r"(\b[Bb]earer |(?i:authorization)[\\\"']*[:=] ?[\\\"']*Basic"
            r" )(?=[\w.~+/-]{0,200}[\d=A-Z])[\w.~+/-]{8,}=*"
        ),
        # One line of a private key, which in a document is a row of its own.
        r"()(?<![\w+/=.-])(?=[a-z\d+/]*[A-Z])(?=[A-Z\d+/]*[a-z])[A-Za-z\d+/]{64}(?:[A-Za-z\d+/]{6})?(?![\w+/=.-])",
        r"(://[^\s:/@\"]{0,100}:)[^\s/@\"]{1,200}(?=@)",
        rf"(?i)((?:{SECRET_NAMES}|[?&]token)(?:=[\\\"']*|\\?[\"']: ?\\?[\"']))[^\s\\\"'&,;<]+",
        rf"(?i)((?:{SECRET_NAMES}): )(?=[^\s\"]{{0,200}}\d)[^\s\\\"'&,;<]{{6,}}",
    )
]
# Whatever the patterns match holds one of these, which polars finds many times as fast.
_HINTS = rf"(?i)-----|[sr]k[-_]|gh._|_pat_|glpat|xox|A[KS]IA|AIza|eyJ|bearer|basic|://|token|{SECRET_NAMES}|[a-z\d+/]{{64}}"


def masked_texts(texts: pl.Series) -> pl.Series:
    suspect = texts.str.contains(_HINTS).arg_true()
    return texts.clone().scatter(suspect, pl.Series(map(masked, texts.gather(suspect)), dtype=pl.String))


def masked(text: str) -> str:
    for pattern in _SECRETS:
        text = pattern.sub(rf"\g<1>{MASK}", text)
    return text


def is_secret_column(name: str) -> bool:
    return bool(_SECRET_COLUMN.search(name))
