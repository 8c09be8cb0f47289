"""Find where a sentence names rows of a result: by a value such as North, or by a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from rlm_frames.evidence.claims.known_figures import Place
from rlm_frames.evidence.claims.mentions import When, normalised, times
from rlm_frames.evidence.claims.row_times import time_in_parts, when_of
from rlm_frames.evidence.ledger import Evidence

_Words = tuple[str, ...]
_WORD = re.compile(r"[^\W_]+")
_MOST_WORDS, _LONGEST_NAME, _MOST_ROWS = 8, 4, 1_000
# As a value, one of these is named only with its capital or after the name of its column.
_EVERYDAY = (
    "all and any are average both but count each first for from has high last low mean more most new none"
    " not one other others overall per rate rest same sum than that the this top total true false two was"
    " with yes"
).split()
_CLOCK = {"hour", "minute", "second"}


@dataclass(frozen=True)
class Placed:
    """A figure in a sentence, and the cells that it may be."""

    start: int
    end: int
    places: Sequence[Place]
    is_reference: bool = True


@dataclass(frozen=True)
class Name:
    """Words of a sentence that name a row, which need not be in the result."""

    start: int
    end: int
    text: str
    fits: Callable[[int], bool]
    """Tells whether it is true of the row at that place."""
    is_time: bool = False
    columns: frozenset[str] | None = None
    """Where it names one of a result's columns and not a row, all the columns that are named in that way."""


class RowNames:
    """`values` are those that the stored columns are known to hold, beside what the evidence shows."""

    def __init__(self, ledger: Mapping[str, Evidence], values: Iterable[tuple[str, object]] = ()) -> None:
        self._ledger, self._values = ledger, values

    @cached_property
    def _stored(self) -> Mapping[str, set[_Words]]:
        known = defaultdict[str, set[_Words]](set)
        for column, value in self._values:
            known[column.lower()].add(_words(value))
        for evidence in self._ledger.values():
            for column, value in _fixed(evidence).items():
                known[column].add(value)
            for series in filter(_is_text, evidence.frame.head(_MOST_ROWS)):
                if evidence.lineage.origin(series.name).columns == {series.name.lower()}:
                    known[series.name.lower()].update(map(_words, series))
        return known

    def named(self, text: str, evidence: Evidence, figures: Sequence[Placed]) -> Iterator[list[Name]]:
        """Yield the names in a sentence for each column that tells the result's rows apart."""
        frame, written = evidence.frame, [one for one in figures if one.is_reference]
        cells = [(one, one.places[0]) for one in written]
        keys = {series.name: list(map(_words, series)) for series in frame if _is_key(series, evidence)}
        for column, values in {
            **{c: [v] * frame.height for c, v in _fixed(evidence).items()},
            **keys,
        }.items():
            sources = evidence.lineage.origin(column).columns if column in keys else {column}
            stored = (self._stored.get(source, set()) for source in sources)
            known = {*values}.union(*(others for others in stored if not others.isdisjoint(values)))
            spans = [*_typed(text, known, column), *_referenced(cells, known, column)]
            yield [
                Name(start, end, shown, _has_value(value, evidence, keys, values))
                for start, end, shown, value in spans
            ]
        yield from _named_times(text, evidence, cells)
        for column, known in self._stored.items():
            # A pivot has a column for each value.
            pivoted = frozenset(name for name in frame.columns if _words(name) in known and name not in keys)
            spans = list(_typed(text, known, column)) if pivoted else []
            yield [
                Name(start, end, " ".join(value), _no_row, columns=pivoted) for start, end, _, value in spans
            ]


def _no_row(_: int) -> bool:
    return False


def _words(value: object) -> _Words:
    return () if value is None else tuple(_WORD.findall(normalised(str(value)[:200]).casefold()))


def _is_text(series: pl.Series) -> bool:
    return series.dtype in (pl.String, pl.Categorical, pl.Enum)


def _is_key(series: pl.Series, evidence: Evidence) -> bool:
    origin, origins = evidence.lineage.origin(series.name), evidence.lineage.origins.values()
    is_group = not origin.is_measure and not origin.time_part and any(one.is_measure for one in origins)
    return (_is_text(series) and not when_of(series.first())) or (series.dtype.is_integer() and is_group)


def _fixed(evidence: Evidence) -> dict[str, _Words]:
    """Return the one value to which a query's WHERE holds a column."""
    equal = (c for c in evidence.lineage.conditions if c.holds_for_all and c.relation == "equal")
    return {min(c.columns): _words(c.text) for c in equal if len(c.columns) == 1 and not when_of(c.text)}


def _has_value(
    value: _Words, evidence: Evidence, keys: Mapping[str, list[_Words]], own: list[_Words]
) -> Callable[[int], bool]:
    """A name also fits where another column of the row holds it, or the query tests for it in some column."""
    tested = (c.text for c in evidence.lineage.conditions if not c.holds_for_all)
    is_tested = value not in own and any(_words(text) == value for text in tested)
    return lambda row: is_tested or any(values[row] == value for values in (own, *keys.values()))


def _typed(text: str, known: set[_Words], column: str) -> Iterator[tuple[int, int, str, _Words]]:
    tokens, position = list(_WORD.finditer(text)), 0
    words, short = [token[0].casefold() for token in tokens], _short_names(known)
    while position < len(tokens):
        spans = (tuple(words[position : position + length]) for length in range(_MOST_WORDS, 0, -1))
        forms = (form for span in spans for form in (span, (*span[:-1], span[-1].removesuffix("s"))))
        value = next((form for form in forms if form in known), ())
        follows_column = position > 0 and _is_word_for(words[position - 1], column)
        if value and (follows_column or _stands_alone(value, tokens[position])):
            start, end = tokens[position].start(), tokens[position + len(value) - 1].end()
            yield start, end, text[start:end], value
        elif not value and words[position] in short and tokens[position][0][0].isupper():
            yield *tokens[position].span(), tokens[position][0], short[words[position]]
        position += len(value) or 1


def _short_names(known: set[_Words]) -> dict[str, _Words]:
    """A name is often cut to its first word, as Experian is, where no other name has that word."""
    uses = Counter(word for value in known for word in set(value))
    firsts = (
        (next(filter(str.isalpha, value), ""), value) for value in known if 1 < len(value) <= _LONGEST_NAME
    )
    return {
        word: value
        for word, value in firsts
        if len(word) > 2 and uses[word] == 1 and _is_telling(word, value)
    }


def _is_telling(word: str, value: _Words) -> bool:
    """An everyday word stands for a value only if that has no other, as in "2 - High"."""
    return word not in _EVERYDAY or sum(map(str.isalpha, value)) == 1


def _is_word_for(word: str, column: str) -> bool:
    return word in _words(column) or (len(word) > 3 and word in column.casefold())


def _stands_alone(value: _Words, token: re.Match[str]) -> bool:
    if all(word.isdigit() for word in value):
        return len(value) > 2 or token.string[token.end() :][:1] in ("-", "–", "+") or token[0][-1] == "s"
    if value[1:] or (len(value[0]) > 2 and value[0] not in _EVERYDAY):
        return True
    # The first word of a sentence has a capital anyway.
    is_subject = re.match(r"['’]s| (?:has|had|is|was|leads)\b", token.string[token.end() :])
    return token[0][0].isupper() and bool(token.start() or is_subject or token[0][1:].isupper())


def _referenced(
    cells: Sequence[tuple[Placed, Place]], known: set[_Words], column: str
) -> Iterator[tuple[int, int, str, _Words]]:
    for figure, place in cells:
        value = place.evidence.frame[place.row, place.column]
        if (
            (isinstance(value, str) or place.column == column)
            and value is not None
            and _words(value) in known
        ):
            yield figure.start, figure.end, str(value), _words(value)


def _scale_of(when: When) -> str:
    parts = {part for part, _ in when}
    return "clock" if parts <= _CLOCK else "year" if parts == {"year"} else "date"


def _named_times(
    text: str, evidence: Evidence, cells: Sequence[tuple[Placed, Place]]
) -> Iterator[list[Name]]:
    found = [(m.start, m.end, m.text, m.when) for m in times(text) if m.when]
    for figure, place in cells:
        value = place.evidence.frame[place.row, place.column]
        part = place.evidence.lineage.origin(place.column).time_part
        when = frozenset({(part, value)}) if part and isinstance(value, int) else when_of(value)
        found += [(figure.start, figure.end, str(value), when)] if when else []
    keys = [name for name in evidence.frame.columns if not evidence.lineage.origin(name).is_measure]
    if not found or not keys or evidence.frame.height > _MOST_ROWS:
        return
    rows = [
        [time_in_parts(evidence, row), *map(when_of, row.values())]
        for row in evidence.frame.select(pl.nth(*map(evidence.frame.columns.index, keys))).iter_rows(
            named=True
        )
    ]

    def holds(when: When) -> Callable[[int], bool]:
        return lambda row: any(when <= known for known in rows[row])

    # Each part of "Q3 2023 at 10:00" must fit, so each is a column of its own.
    for scale in ("clock", "year", "date"):
        own = (one for one in found if _scale_of(one[3]) == scale)
        names = (Name(start, end, shown, holds(when), is_time=True) for start, end, shown, when in own)
        yield [name for name in names if any(map(name.fits, range(len(rows))))]
