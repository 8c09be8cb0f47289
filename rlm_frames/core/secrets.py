"""Mask the credentials that logs and tables hold by mistake, before they are sent, kept or reported."""

from __future__ import annotations

import re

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
        r"(://[^\s:/@\"]{0,100}:)[^\s/@\"]{1,200}(?=@)",
        rf"(?i)((?:{SECRET_NAMES}|[?&]token)(?:=[\\\"']*|\\?[\"']: ?\\?[\"']))[^\s\\\"'&,;<]+",
        rf"(?i)((?:{SECRET_NAMES}): )(?=[^\s\"]{{0,200}}\d)[^\s\\\"'&,;<]{{6,}}",
    )
]


def masked(text: str) -> str:
    for pattern in _SECRETS:
        text = pattern.sub(rf"\g<1>{MASK}", text)
    return text


def is_secret_column(name: str) -> bool:
    return bool(_SECRET_COLUMN.search(name))
