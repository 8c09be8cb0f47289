"""Find the figures in a text: numbers in digits or words, times, and names that hold a digit."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

When = frozenset[tuple[str, int]]
"""The parts of a time that are known, such as its month and year."""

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
        rf"{_DAY}(?= ?(?:and|to|[-–]) ?[0-3]?\d(?:st|nd|rd|th)? {_MONTH})",
        rf"{_DAY} (?:of )?{_MONTH}(?:{_YEAR})?",
        rf"{_MONTH} {_DAY}(?:{_YEAR})?",
        _MONTH + _YEAR,
        r"(?P<hour>1?\d)(?::(?P<minute>[0-5]\d))? ?(?P<half>[ap])\.?m\b",
        r"(?P<hour>[0-2]?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d+)?)?Z?(?!\d)",
    )
]
_TOKEN = re.compile(
    r"(?:[a-z_][a-z_]*-?|(?<![\w.])\.)?\d(?:\w|[.,](?=\d))*(?: ?%| per ?cent\b| [a-z]+illion\b| thousand\b)?"
)
_NUMBER = re.compile(r"(?P<digits>\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+)(?P<unit>[ a-z%]*)")
SCALES = {"k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6, "trillion": 10**12}
SCALES |= dict.fromkeys(("b", "bn", "billion"), 10**9)
_SMALL = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS: dict[str, int] = {
    **{word: i for i, word in enumerate(_SMALL.split(), 1)},
    **{word: 10 * i for i, word in enumerate(_TENS.split(), 2)},
    **{"zero": 0, "dozen": 12, "twice": 2, "doubled": 2, "tripled": 3, "quadrupled": 4},
}
_MULTIPLIERS = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_FRACTIONS = {"half": 1 / 2, "halved": 1 / 2, "third": 1 / 3, "quarter": 1 / 4, "fifth": 1 / 5, "tenth": 0.1}
_FRACTIONS |= {"sixth": 1 / 6, "seventh": 1 / 7, "eighth": 1 / 8}
_COUNTS_ONE = re.compile(r"(?<!the )(?:just|only|exactly) $")
# After one of these and a hyphen, a number is no name as db-2 is.
_PREFIX = re.compile(r"\b(?:mid|pre|post|early|late|top|bottom|under|over|sub)-(?=\d)")
_VAGUE = re.compile(r"\b(hundred|thousand|million|billion)s\b")
_WORD = "|".join([*_WORDS, *_MULTIPLIERS])
_SPELLED = re.compile(
    r"\b(?:(?P<parts>a|one|two|three|four|nine)["
    r" -](?P<fraction>third|quarter|fifth|sixth|seventh|eighth|tenth)s?(?= of\b)"
    r"|(?<!first )(?<!second )(?<!last )(?P<half>half(?![ -](?:an |a )?(?:hour|day|year))|halved)"
    rf"|(?P<words>(?:{_WORD})(?:[ -](?:{_WORD}))*)(?:-?fold)?(?P<percent> per ?cent)?)\b"
)
# Without a day or a year beside it, only the capital tells May from may.
_LONE_MONTH = re.compile(rf"\b(?=[A-Z])(?i:{_MONTH})")
_QUARTER = re.compile(r"\bQ(?P<quarter>[1-4])\b")


@dataclass(frozen=True)
class Mention:
    """A figure as written: a time, a number with its precision, or else a name that holds a digit."""

    text: str
    start: int
    end: int
    when: When | None = None
    value: Decimal | None = None
    tolerance: Decimal = Decimal(0)
    is_percent: bool = False

    @property
    def is_ordinal(self) -> bool:
        return bool(re.fullmatch(r"\d+(?:st|nd|rd|th)", self.text))

    def equals(self, number: Decimal) -> bool:
        """Tell whether this is the number, rounded as it is written. Words give the sign."""
        return self.value is not None and abs(abs(number) - self.value) <= self.tolerance * Decimal(
            "1.000001"
        )


def normalised(text: str) -> str:
    """Make wide digits and signs such as ½ plain. The places of mentions are those in this form."""
    return unicodedata.normalize("NFKC", text).replace("İ", "I")


def mentions(text: str) -> Iterator[Mention]:
    text = normalised(text)
    for pattern in _TIMES:
        yield from map(_time_mention, pattern.finditer(text))
        text = pattern.sub(_blank, text)
    text = _PREFIX.sub(_blank, text.lower())
    yield from map(_digit_mention, _TOKEN.finditer(text))
    for match in _SPELLED.finditer(_TOKEN.sub(_blank, text)):
        # "One" is mostly a pronoun.
        if match[0] != "one" or _COUNTS_ONE.search(match.string, 0, match.start()):
            yield _spelled_mention(match)
    for match in _VAGUE.finditer(text):
        # Thousands run from two thousand to just under a million.
        low = Decimal(_MULTIPLIERS[match[1]])
        high = 1_000 * low if low > 100 else 2_000
        yield Mention(match[0], *match.span(), None, (2 * low + high) / 2, (high - 2 * low) / 2)


def times(text: str) -> list[Mention]:
    """Return the times that a text names, among them a month or a year on its own."""
    found = list(mentions(text))
    years = (replace(m, when=frozenset({("year", int(m.text))})) for m in found if is_year(m))
    dated = [mention for mention in found if mention.when]
    months = (m for m in _LONE_MONTH.finditer(text) if not any(d.start <= m.start() < d.end for d in dated))
    return [*dated, *years, *map(_time_mention, (*months, *_QUARTER.finditer(text)))]


def month_named(text: str) -> int | None:
    return _MONTHS.index(text[:3].lower()) + 1 if re.fullmatch(_MONTH, text, re.IGNORECASE) else None


def is_year(mention: Mention) -> bool:
    return bool(re.fullmatch(r"(?:1[89]|2[01])\d\d", mention.text))


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _time_mention(match: re.Match[str]) -> Mention:
    parts = {part: value for part, value in match.groupdict().items() if value}
    if "half" in parts:
        parts["hour"] = str(int(parts["hour"]) % 12 + 12 * (parts.pop("half").lower() == "p"))
    if "name" in parts:
        parts["month"] = str(_MONTHS.index(parts.pop("name")[:3].casefold()) + 1)
    return Mention(match[0], *match.span(), frozenset((part, int(value)) for part, value in parts.items()))


def _digit_mention(token: re.Match[str]) -> Mention:
    match = _NUMBER.fullmatch(token[0])
    if match is None or (unit := match["unit"].replace(" ", "")) == "xx":
        return Mention(token[0], *token.span())
    digits, scale = match["digits"].replace(",", ""), SCALES.get(unit, 1)
    step = Decimal(10) ** -len(digits.partition(".")[2])
    value, is_percent = Decimal(digits) * scale, unit in ("%", "percent")
    return Mention(token[0], *token.span(), None, value, step * scale / 2, is_percent)


def _spelled_mention(match: re.Match[str]) -> Mention:
    if fraction := match["fraction"] or match["half"]:
        share = Decimal(_FRACTIONS[fraction]) * _WORDS.get(match["parts"], 1)
        return Mention(match[0], *match.span(), None, share * 100, share * 10, is_percent=True)
    total = Decimal(0)
    for word in re.split("[ -]", match["words"]):
        total = Decimal(total or 1) * _MULTIPLIERS[word] if word in _MULTIPLIERS else total + _WORDS[word]
    tolerance = min(Decimal("0.5"), total / 10)
    return Mention(match[0], *match.span(), None, total, tolerance, bool(match["percent"]))
