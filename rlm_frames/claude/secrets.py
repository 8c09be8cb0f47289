"""Mask the credentials that logs and tables hold by mistake, before they leave the process."""

from __future__ import annotations

import re
from typing import Any

from rlm_frames.core.secret_names import SECRET_NAMES

MASK = "[secret]"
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


def masked_request(request: dict[str, Any]) -> dict[str, Any]:
    """Mask what the product says. The model's own turns must go back unchanged."""

    def masked_content(content: str | list[dict[str, Any]]) -> str | list[dict[str, Any]]:
        if isinstance(content, str):
            return masked(content)
        return [
            block | {key: masked(block[key]) for key in ("text", "content") if key in block}
            for block in content
        ]

    messages = [
        m | {"content": masked_content(m["content"])} if m["role"] == "user" else m
        for m in request["messages"]
    ]
    return request | {"system": masked_content(request["system"]), "messages": messages}
