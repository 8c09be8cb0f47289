"""Times in their usual spellings. One value of each shape gives a format, and polars parses the rest."""

import re
from dataclasses import dataclass
from typing import Literal

import polars as pl

from rlm_frames.reading.options import DateOrder

TimeUnit = Literal["us", "ns"]

# English first, then German, French, Spanish, Italian, Dutch and Portuguese.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio januari janeiro",
    "february februar février febrero febbraio februari fevereiro",
    "march märz mrz mars marzo maart mrt março",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, 5, len(name))
    if name[:length] != "jui"
}
# Names that several places share, such as CST and IST, are left out: see `zones.py`.
_ZONE_HOURS = {
    **dict.fromkeys(("Z", "UT", "UTC", "GMT", "WET"), 0),
    **{"BST": 1, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "SGT": 8, "HKT": 8},
    **{"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8},
}
_NAME = r"[^\W\d_]{3,10}"
_WEEKDAY = r"(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)"
_GAP = r"(?: de |\.? +|, *|[-/.年月])"
_ORDINAL = r"(?:st|nd|rd|th|er)"
_CLOCK = (
    r"(?P<hour>\d{1,2})[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?P<fraction>[.,:]\d{1,9})?)?"
    r"(?: ?(?P<half>[AaPp](?:[Mm]|\. ?[Mm]\.)))?"
)
_ZONE = (
    r"(?: ?(?P<zone>(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?(?:"
    r" [A-Z]{3,5})?|Z|[A-Z]{2,4}T|UTC|MSK|[A-Z][a-z]+/[A-Z][A-Za-z_/]+))?"
)
_THEN_CLOCK = rf"(?:(?:T|,? +(?:at |- )?|[:_-]){_CLOCK}{_ZONE})?"
_LAYOUTS = (
    rf"(?P<a>\d{{4}}|\d\d?|{_NAME}){_ORDINAL}?{_GAP}(?P<b>\d\d?|{_NAME}){_ORDINAL}?{_GAP}"
    rf"(?P<c>\d{{4}}|\d\d?)日?{_THEN_CLOCK}",
    rf"(?P<a>{_NAME}) +(?P<b>\d\d?) +{_CLOCK}{_ZONE} +(?P<c>\d{{4}})",
    rf"(?P<day>\d\d)(?P<month>{_NAME})(?P<year>\d{{4}}){_THEN_CLOCK}",
    rf"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?:[T _-]?(?P<hour>\d\d?):?(?P<minute>\d\d?)"
    rf"(?::?(?P<second>\d\d?)(?P<fraction>[.,:]\d{{1,9}})?)?{_ZONE})?",
    r"(?P<year>(?:1[6-9]|2[01])\d\d)[-/M](?P<month>\d\d)",
    rf"(?P<month>\d\d?/|{_NAME}\.?[ -])(?P<year>(?:1[6-9]|2[01])\d\d)",
)
_SPELLINGS = [re.compile(rf"{_WEEKDAY}?{layout}") for layout in _LAYOUTS]
TIME = "^(?:" + "|".join(re.sub(r"\(\?P<\w+>", "(?:", s.pattern) for s in _SPELLINGS) + ")$"
_MAX_SHAPES = 300
# The lengths, with their mark, of the fractions that polars parses fastest.
_FIXED_FRACTIONS = (4, 7, 10)
_CODES = {"month": "%m", "day": "%d", "hour": "%H", "minute": "%M", "second": "%S", "half": "%p"}


@dataclass(frozen=True)
class Shape:
    """One way of writing a time: the pattern of its values and how to parse them."""

    pattern: str
    format: str
    edits: tuple[tuple[str, str], ...]
    """Replacements that make a value fit the format."""
    offset: int | None
    """Minutes east of UTC."""
    traits: frozenset[str]
    """Any of: clock, nanoseconds, short_year, open_order, no_day, and `zone X` of unknown offset."""


def shape_of(value: str, order: DateOrder) -> Shape | None:
    """Work out how `value` is written. `order` counts only where the value does not show its own."""
    for spelling in _SPELLINGS:
        if (match := spelling.fullmatch(value)) and (shape := _shape(match, order)):
            return shape
    return None


def _shape(match: re.Match[str], order: DateOrder) -> Shape | None:
    value, found = match.string, {name: text for name, text in match.groupdict().items() if text}
    roles, traits = _roles(found, order)
    pattern, form, edits, position = "", "", [], 0
    if weekday := re.match(_WEEKDAY, value):
        pattern, position = _WEEKDAY, weekday.end()
        edits.append((f"^{_WEEKDAY}", ""))
    for name in sorted(found, key=match.start):
        between, text, role = value[position : match.start(name)], found[name], roles.get(name, name)
        position = match.end(name)
        if ordinal := re.match(_ORDINAL, between):
            pattern, between = pattern + _ORDINAL, between[ordinal.end() :]
            edits.append((rf"(\d){_ORDINAL}", "$1"))
        pattern, form = pattern + _escaped(between), form + between
        if (word := re.match(_NAME, text)) and role != "zone":
            if role != "month" or word[0].lower() not in MONTHS:
                return None
            edits.append((word[0], f"{MONTHS[word[0].lower()]:02}"))
            pattern, form = pattern + _escaped(text), form + "%m" + text[word.end() :]
            continue
        part_pattern, part_form = _part(role, text, "half" in found)
        pattern, form = pattern + part_pattern, form + part_form
        if role == "half" and "." in text:
            edits.append((r"([AaPp])\. ?[Mm]\.", "${1}m"))
        if role == "fraction" and text[0] != "." and len(text) not in _FIXED_FRACTIONS:
            edits.append((rf"{text[0]}(\d+)((?: ?[^\d ,:].*)?)$", ".$1$2"))
    # 1.9.4 is a version.
    if any(role == "year" and len(found[name]) == 1 for name, role in roles.items()):
        return None
    if "day" not in (*found, *roles.values()):
        traits.add("no_day")
    traits |= {"clock"} if "hour" in found else set()
    traits |= {"nanoseconds"} if len(found.get("fraction", "")) > 7 else set()
    traits |= {f"zone {found['zone']}"} if "zone" in found and _offset(found["zone"]) is None else set()
    rest = value[position:]
    pattern = f"^{pattern}{_escaped(rest)}$"
    return Shape(pattern, form + rest, tuple(edits), _offset(found.get("zone")), frozenset(traits))


def _roles(found: dict[str, str], order: DateOrder) -> tuple[dict[str, str], set[str]]:
    if "a" not in found:
        return {}, set()
    a, b, c = found["a"], found["b"], found["c"]
    traits = set()
    if not a.isdigit():
        order = "mdy"
    elif len(a) == 4:
        order = "ymd"
    elif not b.isdigit():
        order = "ymd" if order == "ymd" and len(c) < 4 else "dmy"
    else:
        traits.add("open_order")
        order = "dmy" if order == "ymd" and len(c) == 4 else order
    if len(found["abc"[order.index("y")]]) < 4:
        traits.add("short_year")
    names = {"d": "day", "m": "month", "y": "year"}
    return {group: names[letter] for group, letter in zip("abc", order, strict=True)}, traits


def _part(role: str, text: str, is_twelve_hour: bool) -> tuple[str, str]:
    if role == "zone":
        return _escaped(text), text
    if role == "year":
        return (r"\d{4}", "%Y") if len(text) == 4 else (r"\d\d?", "%y")
    if role == "fraction" and len(text) in _FIXED_FRACTIONS:
        return rf"{_escaped(text[0])}\d{{{len(text) - 1}}}", f"{text[0]}%{len(text) - 1}f"
    if role == "fraction":
        digits = r"\d{7,9}" if len(text) > 7 else r"\d{1,6}"
        return _escaped(text[0]) + digits, "%.f"
    if role == "half":
        return "[AaPp](?:[Mm]|\\. ?[Mm]\\.)", "%p"
    code = "%I" if role == "hour" and is_twelve_hour else _CODES[role]
    return (r"\d\d?/", code + "/") if text.endswith("/") else (r"\d\d?", code)


def _escaped(text: str) -> str:
    return str(pl.escape_regex(text))


def _offset(zone: str | None) -> int | None:
    if zone and (match := re.search(r"([+-])(\d\d?):?(\d\d)?\b", zone)):
        return int(match[1] + "1") * (int(match[2]) * 60 + int(match[3] or 0))
    return _ZONE_HOURS[zone] * 60 if zone in _ZONE_HOURS else None


@dataclass(frozen=True)
class Parsed:
    """Times as the wall clock showed them, null where there is none, with their offsets in minutes."""

    wall: pl.Series
    offset: pl.Series
    traits: frozenset[str]

    @classmethod
    def naive(cls, wall: pl.Series) -> Parsed:
        return cls(wall, pl.repeat(None, len(wall), dtype=pl.Int32, eager=True), frozenset())


def parse_times(values: pl.Series, order: DateOrder, first_year: int, unit: TimeUnit = "us") -> Parsed:
    left = values.to_frame("text").with_row_index().drop_nulls()
    wall = pl.repeat(None, len(values), dtype=pl.Datetime(unit), eager=True)
    offset = pl.repeat(None, len(values), dtype=pl.Int32, eager=True)
    traits: set[str] = set()
    for attempt in range(_MAX_SHAPES):
        if left.is_empty():
            break
        example = left["text"][0]
        shape = shape_of(example, order)
        if shape is None:
            left = left.filter(pl.col("text") != example, pl.col("text").str.contains(TIME))
            continue
        fits = left["text"].str.contains(shape.pattern).scatter(0, True)
        alike, left = (left, left.clear()) if fits.all() else (left.filter(fits), left.filter(~fits))
        times = _parse_shape(alike["text"], shape, first_year, unit)
        wall = times if len(times) == len(values) and not attempt else wall.scatter(alike["index"], times)
        if shape.offset is not None:
            offset = offset.scatter(alike["index"], shape.offset)
        traits |= shape.traits
    return Parsed(wall, offset, frozenset(traits))


def _parse_shape(texts: pl.Series, shape: Shape, first_year: int, unit: TimeUnit) -> pl.Series:
    form = shape.format
    for pattern, replacement in shape.edits:
        texts = texts.str.replace(pattern, replacement)
    if "no_day" in shape.traits:
        texts, form = texts + " 1", form + " %d"
    times = texts.str.to_datetime(form, time_unit=unit, time_zone=None, strict=False, cache=False)
    times = times.dt.replace_time_zone(None)
    if "short_year" in shape.traits:
        year = times.dt.year()
        times = times.dt.offset_by(((year - first_year) % 100 + first_year - year).cast(pl.String) + "y")
    return times
