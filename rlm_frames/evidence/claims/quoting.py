"""Tell a number that is repeated as a condition ("under 500", "port 22") from one passed off as a result."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from rlm_frames.engine.lineage.conditions import UNIT_STEPS, Condition, Relation
from rlm_frames.engine.lineage.origins import number_in
from rlm_frames.evidence.claims.mentions import Mention, is_year, mentions, normalised


def _before(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{words}) ?(?:(?:the|a|an|your) )?[-−$€£¥]?$")


def _after(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:[ -]?[a-z°/]+){{0,2}}? ?(?:{words})(?![a-z])")


_SIDES: dict[Relation, tuple[re.Pattern[str], re.Pattern[str]]] = {
    "below": (
        _before(r"under|below|(?:less|fewer|lower|smaller) than|at most|up to|no more than|[<≤]=?"),
        _after(r"(?:or|and) (?:less|fewer|lower|below|under)"),
    ),
    "above": (
        _before(r"over|above|exceed\w*|(?<!no )(?:more|greater|higher|larger) than|at least|[>≥]=?"),
        _after(r"(?:or|and) (?:more|higher|above|over|up)|\+|-plus"),
    ),
}
_LIMITS = "threshold|limit|cut-?off|target|cap|mark|level|sla|slo|budget|goal|range|band|bracket|window|alpha"
_BOUND = (
    _before(
        r"than|or equal to|beyond|beneath|within|past|outside|before|after|between|short of|in excess of"
        r"|last|first|next|final|latest|previous|prior|preceding|following|trailing|top|bottom|per|every|each"
        rf"|not|nor|instead of|unlike|except|excluding|(?:{_LIMITS})(?: of| at| is| was| ?=)?"
    ),
    _after(rf"or \w+er|{_LIMITS}|confidence|interval|ci|significance|standard dev\w+|sigma|percentile|ago"),
)
_SETTING = (
    _before(
        r"per|every|each|nearest|(?:band|bin|bucket|step|group|width|factor|range|sample)s? of|times|by|[×*]"
    ),
    re.compile(r" ?(?:times|×|standard dev|sigma|confidence|interval|ci\b|percentile|iqr)"),
)
_RANKED = re.compile(r" (?:\w+est|most|least|best|worst|top|leading|main|shown|listed)\b")
_DEFINITE = _before(r"the|these|those|your|its|their")
_NAMING = _before(
    r"the(?: \w+(?:est|st|mon|ent|ing))?|an?|with|for|in|on|at|from"
    r"|contain\w*|mention\w*|match\w*|return\w*|rated|equal(?:s| to)"
    r"|code|status|http|error|port|id|number|version|[#=\"“‘']"
)
_STATUS = re.compile(r" (?:errors?|responses?|status|codes?|repl(?:y|ies))\b")
_RANGE = re.compile(r"(?: ?[a-z%]+)?(?:,| ?[-–] ?| to |,? and |,? or | through )[$€£¥]?")
_UNIT = re.compile(r"[ -]?(?:[kmg]i?b|m?s|(?:milli)?sec\w*|min\w*|h|hours?|days?|weeks?|km|kg)\b")
_COMPLEMENT = re.compile(
    r"\b(?:no|not|none|never|neither|(?<!in )(?<!at )all|every|rest|others?|remaining)\b"
    r"|\b(?:excluding|without)\b|n't"
)
# After one of these, a number is a result. The question's own use of the word does not make it a name.
_STATING = frozenset(
    "is are was were be been has have had cost costs total totals totalled totaled reach reached hit of at to"
    " about around exactly really only just by and or than it there get got".split()
)


USUAL_LEVELS = tuple(map(Condition, ("0.05", "0.01", "0.001", "0.0001", "0.95", "0.99")))
"""The customary bounds of a p-value and levels of an interval, which no query need hold."""


@dataclass(frozen=True)
class Quoted:
    """A number from the question or from a query's conditions. It is no result."""

    value: Decimal
    relation: Relation | None
    """None for a number of the user's."""
    names: frozenset[str]
    """Words that it may follow as a name, such as `port`."""
    following: str | None = None
    """The word after it in the user's text."""
    is_year: bool = False
    holds_for_all: bool = False


def quoted_in(text: str, relation: Relation | None = None) -> Iterator[Quoted]:
    text = normalised(text).lower().replace("_", " ")
    for mention in mentions(text):
        if mention.value is not None:
            before, after = _words(text[max(mention.start - 60, 0) : mention.start]), text[mention.end :][:60]
            name = before[-2:-1] if before[-1:] in (["of"], ["is"], ["at"]) else before[-1:]
            # What the user gave as a bound stays one: "over 500 ms" does not allow "at 500 ms".
            is_bound = any(lead.search(" ".join(before) + " ") for lead, _ in _SIDES.values())
            following = None if is_bound else "".join(_words(after)[:1]).removesuffix("s")
            yield Quoted(mention.value, relation, frozenset(name) - _STATING, following, is_year(mention))


def quoted_by(condition: Condition) -> Iterator[Quoted]:
    columns = frozenset(word for name in condition.columns for word in _words(name))
    if (number := number_in(condition.text)) is None:
        yield from quoted_in(plain_text(condition.text), "equal" if condition.relation != "setting" else None)
        return
    is_dated = condition.time_part == "year" or condition.relation == "equal"
    yield Quoted(abs(number), condition.relation, columns, None, is_dated, condition.holds_for_all)


def short_names(number: Decimal, is_quarter: bool = False) -> list[str]:
    """Return the names that stand for a number, such as 5xx for a status of 500 and p95 for 0.95."""
    if is_quarter:
        return [f"q{number}"]
    return (
        [f"{number // 100}xx"]
        if 100 <= number < 600
        else [f"p{(number * 100).normalize():f}"] * (0 < number < 1)
    )


def plain_text(pattern: str) -> str:
    """Return the words of a LIKE pattern or a regular expression."""
    return re.sub(r"\\[a-zA-Z]|\{[\d,]*\}|\[[^\]]*\]|[%\\]", " ", pattern)


def is_quoted(mention: Mention, sentence: str, quoted: Sequence[Quoted]) -> bool:
    """Tell whether a number of a sentence is one of these, in the part that it played there."""
    sentence = normalised(sentence).lower()
    before, after = sentence[: mention.start], sentence[mention.end :]
    if not (same := [one for one in quoted if _is_same(mention, one.value, after)]):
        return False
    stated = {side for side, (lead, tail) in _SIDES.items() if lead.search(before) or tail.match(after)}
    tested = [one for one in same if one.relation]
    if (
        stated
        and tested
        and all(one.holds_for_all and one.relation in _SIDES.keys() - stated for one in tested)
    ):
        return bool(_COMPLEMENT.search(sentence))
    is_bound = bool(stated) or _is_framed(_BOUND, before, after) or _is_in_range(mention, sentence, quoted)
    return any(_fits(one, mention, before, after, is_bound) for one in same)


def _is_same(mention: Mention, value: Decimal, after: str) -> bool:
    if mention.is_percent or mention.is_ordinal:
        return mention.value in (value, value * 100)
    has_unit = _UNIT.match(after) or mention.text[-1].isalpha()
    steps = UNIT_STEPS if has_unit else (1,)
    return any(mention.value in (value * step, value / step) for step in steps)


def _fits(one: Quoted, mention: Mention, before: str, after: str, is_bound: bool) -> bool:
    is_setting = one.relation in ("setting", None) and _is_framed(_SETTING, before, after)
    if mention.is_ordinal or is_setting or re.match("-[a-z]", after):
        return True
    if one.relation == "setting":
        is_dated = is_year(mention) and _words(before)[-1:] in (["to"], ["in"], ["for"], ["until"])
        return (
            is_dated
            or (mention.is_percent and one.value < 1)
            or bool(_UNIT.match(after) and (is_bound or _NAMING.search(before)))
        )
    if one.relation == "limit":
        return bool(_DEFINITE.search(before) or _RANKED.match(after) or _BOUND[0].search(before))
    if is_bound or (one.is_year and is_year(mention)):
        return True
    # A name is never written as an amount is.
    is_amount = bool(re.search(r"[,%]", mention.text) or re.search(r"[$€£¥]$", before))
    previous = _words(before)[-2:]
    name = previous[:1] if previous[1:] in (["of"], ["is"], ["was"], ["code"]) else previous[-1:]
    if one.relation is None:
        is_repeated = "".join(_words(after)[:1]).removesuffix("s") == one.following
        is_pointed_at = _DEFINITE.search(before) or (is_repeated and _NAMING.search(before))
        has_name = one.names.intersection(name) and previous[1:] not in (["is"], ["was"])
        return bool((has_name and "," not in mention.text) or (is_pointed_at and not is_amount))
    if one.relation != "equal":
        return not is_amount and bool(one.names.intersection(previous[-1:]))
    is_status = (_STATUS.match(after) or mention.text.endswith("s")) and not _STATING.intersection(
        previous[-1:]
    )
    is_named = not is_amount and _NAMING.search(before) and not after.startswith((" of ", " times"))
    return bool(one.names.intersection([*name, *_words(after)[:1]]) or is_status or is_named)


def _is_framed(frame: tuple[re.Pattern[str], re.Pattern[str]], before: str, after: str) -> bool:
    return bool(frame[0].search(before) or frame[1].match(after))


def _is_in_range(mention: Mention, sentence: str, quoted: Sequence[Quoted]) -> bool:
    """Tell whether it stands in a range or a list with another of these, as in "from 10 to 20"."""
    for other in mentions(sentence):
        first, second = sorted((mention, other), key=lambda one: one.start)
        is_beside = other != mention and _RANGE.fullmatch(sentence[first.end : second.start])
        if is_beside and other.value is not None and any(abs(other.value - one.value) <= 1 for one in quoted):
            return True
    return False


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text)
