"""Find the figures in a model's words that neither the evidence nor the question holds."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import polars as pl

from rlm_frames.evidence.ledger import SHOWN_ROWS, Evidence

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?(?![\w%:]|[.,]\d)"
_YEAR = r",? (?P<year>(?:1[89]|2[01])\d\d)\b"
_TIMES = [
    re.compile(r"(?<![\w.,])" + pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})-(?P<month>[01]\d)(?:-(?P<day>\d\d)T?)?(?!\d(?!\d:))",
        rf"{_DAY} (?:of )?{_MONTH}(?:{_YEAR})?",
        rf"{_MONTH} {_DAY}(?:{_YEAR})?",
        _MONTH + _YEAR,
        r"(?P<hour>[0-2]?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d+)?)?Z?(?!\d)",
    )
]
_TOKEN = re.compile(
    r"(?:[a-z_][a-z_]*-?|(?<![\w.])\.)?\d(?:\w|[.,](?=\d))*(?: ?%| per ?cent\b| [a-z]+illion\b| thousand\b)?"
)
_NUMBER = re.compile(r"(?P<digits>\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+)(?P<unit>[ a-z%]*)")
_SCALES = {
    "k": 1e3,
    "thousand": 1e3,
    "m": 1e6,
    "million": 1e6,
    "b": 1e9,
    "bn": 1e9,
    "billion": 1e9,
    "trillion": 1e12,
}
_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS: dict[str, float] = {
    **{word: i for i, word in enumerate(_SMALL.split(), 1)},
    **{word: 10 * i for i, word in enumerate(_TENS.split(), 2)},
    **{"zero": 0, "dozen": 12, "twice": 2, "doubled": 2, "tripled": 3, "quadrupled": 4},
}
_MULTIPLIERS = {"hundred": 100, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_FRACTIONS = {"half": 1 / 2, "halved": 1 / 2, "third": 1 / 3, "quarter": 1 / 4, "fifth": 1 / 5, "tenth": 0.1}
_FRACTIONS |= {"sixth": 1 / 6, "seventh": 1 / 7, "eighth": 1 / 8}
_VAGUE = re.compile(r"\b(hundred|thousand|million|billion)s\b")
_WORD = "|".join([*_WORDS, *_MULTIPLIERS])
_SPELLED = re.compile(
    r"\b(?:(?P<parts>a|one|two|three|four|nine)["
    r" -](?P<fraction>third|quarter|fifth|sixth|seventh|eighth|tenth)s?(?= of\b)"
    r"|(?<!first )(?<!second )(?<!last )(?P<half>half(?![ -](?:an |a )?(?:hour|day|year))|halved)"
    rf"|(?P<words>(?:{_WORD})(?:[ -](?:{_WORD}))*)(?:-?fold)?(?P<percent> per ?cent)?)\b"
)
_PERCENT_COLUMN = re.compile(r"pct|percent|%", re.IGNORECASE)


@dataclass(frozen=True)
class _Mention:
    """A figure as written: a time, a number with its precision, or else a name that holds a digit."""

    text: str
    when: frozenset[tuple[str, int]] | None = None
    value: float | None = None
    tolerance: float = 0.0
    is_percent: bool = False


def is_percent_column(name: str) -> bool:
    return bool(_PERCENT_COLUMN.search(name))


class KnownFigures:
    """The figures that a sentence may state in its own words."""

    def __init__(self, texts: Iterable[str] = (), evidence: Iterable[Evidence] = ()) -> None:
        self._names: set[str] = set()
        self._times: set[frozenset[tuple[str, int]]] = set()
        self._numbers: set[float] = set()
        self._percents: set[float] = set()
        for text in texts:
            self._add_text(text)
        for item in evidence:
            self.add_frame(item.frame.drop(item.typed).head(SHOWN_ROWS))
            self._add_text("\n".join(item.terms))
            # A name such as db-2 is no figure, wherever in the query it stands.
            self._names.update(
                m.text
                for m in _mentions(item.query[:20_000].replace("%", " "))
                if m.text[0].isalpha() and m.value is None
            )
            if not item.is_cut and len(item.typed) < item.frame.width:
                self._numbers.add(item.frame.height)

    def add_frame(self, frame: pl.DataFrame, *, with_numbers: bool = True) -> None:
        """Add a frame's figures.

        Without numbers, only its times and the names in its text, such as `db-2`, count.
        """
        numbers, percents = set(self._numbers), set(self._percents)
        names = set(self._names)
        for column in frame:
            for value in column.to_list():
                self._add_value(value, is_percent_column(column.name))
        if not with_numbers:
            self._numbers, self._percents = numbers, percents
            self._names = names | {
                name for name in self._names if not re.fullmatch(r"[\d,]{1,2}|[a-z -]+|.*%", name)
            }

    def unsupported(self, text: str) -> list[str]:
        """Return the figures in `text` that nothing here supports."""
        return [mention.text for mention in _mentions(text) if not self._supports(mention)]

    def _supports(self, mention: _Mention) -> bool:
        if mention.when is not None:
            return any(mention.when <= known for known in self._times)
        if mention.text in self._names:
            return True
        known = self._percents if mention.is_percent else self._numbers
        value = mention.value
        return value is not None and any(abs(abs(x) - value) <= mention.tolerance * 1.000001 for x in known)

    def _add_value(self, value: object, is_percent: bool) -> None:
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            self._numbers.add(float(value))
            if is_percent or not isinstance(value, int):
                self._percents.add(float(value) if is_percent else float(value) * 100)
        elif isinstance(value, timedelta):
            self._numbers.update(value.total_seconds() / unit for unit in (1, 60, 3_600, 86_400))
        elif isinstance(value, date | time):
            self._add_text(value.isoformat(" ")[:19] if isinstance(value, datetime) else value.isoformat())
        elif isinstance(value, list | dict):
            for item in value.values() if isinstance(value, dict) else value[:SHOWN_ROWS]:
                self._add_value(item, is_percent)
        elif isinstance(value, str):
            self._add_text(value[:10_000])

    def _add_text(self, text: str) -> None:
        for mention in _mentions(text):
            self._names.add(mention.text)
            if mention.when is not None:
                self._times.add(mention.when)
                self._names.update(str(number) for part, number in mention.when if part == "year")
            elif mention.value is not None:
                (self._percents if mention.is_percent else self._numbers).add(mention.value)


def _mentions(text: str) -> Iterator[_Mention]:
    # Wide digits and signs such as ½ become plain digits.
    text = unicodedata.normalize("NFKC", text)
    for pattern in _TIMES:
        yield from map(_time_mention, pattern.finditer(text))
        text = pattern.sub(" ", text)
    text = text.lower()
    yield from map(_digit_mention, _TOKEN.findall(text))
    for match in _SPELLED.finditer(_TOKEN.sub(" ", text)):
        # "One" is mostly a pronoun.
        if match[0] != "one" or match.string[: match.start()].endswith(("just ", "only ", "exactly ")):
            yield _spelled_mention(match)
    for match in _VAGUE.finditer(text):
        # Thousands run from two thousand to just under a million.
        low = _MULTIPLIERS[match[1]]
        high = 1_000 * low if low > 100 else 2_000
        yield _Mention(match[0], None, (2 * low + high) / 2, (high - 2 * low) / 2)


def _time_mention(match: re.Match[str]) -> _Mention:
    parts = {part: value for part, value in match.groupdict().items() if value}
    if "name" in parts:
        parts["month"] = str(_MONTHS.index(parts.pop("name")[:3].casefold()) + 1)
    return _Mention(match[0], when=frozenset((part, int(value)) for part, value in parts.items()))


def _digit_mention(token: str) -> _Mention:
    match = _NUMBER.fullmatch(token)
    if match is None or (unit := match["unit"].replace(" ", "")) == "xx":
        return _Mention(token)
    digits, scale = match["digits"].replace(",", ""), _SCALES.get(unit, 1)
    step = 10.0 ** -len(digits.partition(".")[2])
    return _Mention(token, None, float(digits) * scale, step * scale / 2, unit in ("%", "percent"))


def _spelled_mention(match: re.Match[str]) -> _Mention:
    if fraction := match["fraction"] or match["half"]:
        share = _FRACTIONS[fraction] * _WORDS.get(match["parts"], 1)
        return _Mention(match[0], None, share * 100, share * 10, is_percent=True)
    total = 0.0
    for word in re.split("[ -]", match["words"]):
        total = (total or 1) * _MULTIPLIERS[word] if word in _MULTIPLIERS else total + _WORDS[word]
    return _Mention(match[0], None, total, min(0.5, total / 10), bool(match["percent"]))
