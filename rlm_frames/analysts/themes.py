"""Put the themes that analysts named in their own words under one name each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

from rlm_frames.base.errors import BudgetError, ModelError
from rlm_frames.base.formatting import clipped
from rlm_frames.claude.calls import Call
from rlm_frames.claude.models import quick_request
from rlm_frames.claude.prompting import as_json, as_text, prompt, tagged
from rlm_frames.evidence.claims.known_figures import KnownFigures

if TYPE_CHECKING:
    from rlm_frames.claude.gateway import Gateway

MOST_THEMES, _MERGED_AT_ONCE, _MERGE_REPLY_TOKENS = 60, 240, 6_000
_NAME_CHARS, _MEANING_CHARS = 80, 240


@dataclass(frozen=True)
class Theme:
    """`rows` are the examples that analysts gave. The theme's other rows are found by labelling."""

    name: str
    meaning: str
    rows: frozenset[int]


class _Group(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    meaning: str
    members: list[int]


class _Groups(BaseModel):
    model_config = ConfigDict(extra="forbid")

    themes: list[_Group]


def merged(themes: Iterable[Theme], gateway: Gateway, question: str) -> list[Theme]:
    """Merge in levels, as a tree, until one request has seen all that is left."""
    level = by_name(themes)
    while len(level) > 1:
        count = -(-len(level) // _MERGED_AT_ONCE)
        # Like names mostly mean like things, so neighbours in the alphabet meet first.
        ordered = sorted(level, key=lambda theme: theme.name.casefold())
        branches = [ordered[i * len(level) // count : (i + 1) * len(level) // count] for i in range(count)]
        results = gateway.in_parallel(partial(_merged_once, gateway, question), branches)
        level = by_name(theme for result in results for theme in result)
        if count == 1:
            break
    return level


def by_name(themes: Iterable[Theme]) -> list[Theme]:
    """Unite themes of one name, whatever its case and spacing."""
    united: dict[str, Theme] = {}
    for theme in themes:
        name, meaning = (" ".join(text.split()) for text in (theme.name, theme.meaning))
        name = clipped(name.rstrip("."), _NAME_CHARS)
        known = united.get(name.casefold()) or Theme(name, clipped(meaning, _MEANING_CHARS), theme.rows)
        united[name.casefold()] = replace(known, rows=known.rows | theme.rows)
    return [theme for theme in united.values() if theme.name]


def _merged_once(gateway: Gateway, question: str, themes: Sequence[Theme]) -> list[Theme]:
    """What the model leaves out, or all if it fails, is kept as it was while there is room."""
    lines = (as_json([i, theme.name, theme.meaning]) for i, theme in enumerate(themes, 1))
    content = [
        tagged("question", as_text(question)),
        tagged("themes", as_json(["number", "name", "meaning"]), *lines),
    ]
    request = quick_request(
        gateway.settings.analyst,
        prompt("analysts", "themes"),
        "\n".join(content),
        _MERGE_REPLY_TOKENS,
        _Groups.model_json_schema(),
        may_think=True,
    )
    try:
        groups = _groups(gateway.send("themes", request, keep=lambda call: bool(_groups(call))))
    except BudgetError, ModelError:
        groups = []
    left, result = dict(enumerate(themes, 1)), list[Theme]()
    for group in groups:
        if members := [left.pop(number) for number in dict.fromkeys(group.members) if number in left]:
            # A name reaches the reader, so it may bring no figure of its own.
            is_plain = group.name.strip() and not KnownFigures(m.name for m in members).unsupported(
                group.name
            )
            rows = frozenset().union(*(member.rows for member in members))
            result.append(Theme(group.name if is_plain else members[0].name, group.meaning, rows))
    return [*result, *sorted(left.values(), key=lambda theme: -len(theme.rows))][:MOST_THEMES]


def _groups(call: Call) -> list[_Group]:
    return reply.themes if (reply := call.parsed(_Groups)) else []
