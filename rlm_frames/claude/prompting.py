"""Data written into a prompt: the same bytes on every run, and never able to close the tag around it."""

import json
import math
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from importlib import resources
from typing import Any

import polars as pl

from rlm_frames.engine.masking import masked_output

_MOST_ITEMS = 30


@cache
def prompt(package: str, name: str) -> str:
    return resources.files(f"rlm_frames.{package}").joinpath("prompts", f"{name}.md").read_text("utf-8")


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str).replace("</", "<\\/")


def tagged(tag: str, *lines: str) -> str:
    """Wrap lines whose data has been through `as_json` or `as_text`."""
    return "\n".join([f"<{tag}>", *lines, f"</{tag.split()[0]}>"]) if lines else ""


def as_text(text: str) -> str:
    return text.replace("</", "<\\/").encode(errors="replace").decode()


def row_lines(frame: pl.DataFrame, cell_chars: int) -> Iterator[str]:
    """Yield the column names, then each row, as JSON arrays."""
    yield as_json(frame.columns)
    for row in frame.iter_rows():
        yield as_json([_cell(cell, cell_chars) for cell in row])


def _cell(value: object, most: int) -> object:
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            return str(value)
        return int(value) if value == int(value) and abs(float(value)) < 1e15 else float(f"{value:.6g}")
    if isinstance(value, dict):
        return {key: _cell(item, most) for key, item in value.items()}
    if isinstance(value, list):
        more = [f"[{len(value) - _MOST_ITEMS} more]"] if len(value) > _MOST_ITEMS else []
        return [_cell(item, most) for item in value[:_MOST_ITEMS]] + more
    if value is None or isinstance(value, int):
        return value
    if len(text := str(value)) <= most:
        return text
    # A stack trace ends in its cause.
    head, tail = text[: most * 2 // 3], text[-(most // 3) :]
    return f"{head} [{len(text) - len(head) - len(tail)} characters cut] {tail}"


def fitting(lines: Iterator[str], most_chars: int) -> list[str]:
    """Take lines while they fit, and always the first two: a header and a row."""
    taken: list[str] = []
    for line in lines:
        most_chars -= len(line) + 1
        if most_chars < 0 and len(taken) >= 2:
            break
        taken.append(line)
    return taken


def masked_request(request: dict[str, Any]) -> dict[str, Any]:
    """Mask the secrets in the system prompt and the user's turns.

    The model's own turns must go back unchanged.
    """

    def masked_content(content: str | list[dict[str, Any]]) -> str | list[dict[str, Any]]:
        if isinstance(content, str):
            return masked_output(content)
        return [
            block | {key: masked_output(block[key]) for key in ("text", "content") if key in block}
            for block in content
        ]

    messages = [
        m | {"content": masked_content(m["content"])} if m["role"] == "user" else m
        for m in request["messages"]
    ]
    return request | {"system": masked_content(request["system"]), "messages": messages}
