"""The figures that a sentence may state in its own words."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal

import polars as pl

from rlm_frames.engine.lineage.conditions import Condition
from rlm_frames.engine.lineage.origins import Kind, number_in, stored
from rlm_frames.engine.lineage.result import Lineage
from rlm_frames.evidence.claims.mentions import Mention, When, mentions, normalised
from rlm_frames.evidence.claims.quoting import (
    USUAL_LEVELS,
    Quoted,
    is_quoted,
    plain_text,
    quoted_by,
    quoted_in,
    short_names,
)
from rlm_frames.evidence.claims.row_times import time_in_parts, when_of
from rlm_frames.evidence.ledger import SHOWN_ROWS, Evidence

_MOST_WORDS_OF_A_NAME, _MOST_PICKED = 6, 10
_PICKS = re.compile(r"(?i)\b(?:the|these|those|top|bottom|first|last|next|other) $")
_TEST_COLUMN = re.compile(r"(?i)(?:^|_)(?:p|pvalue|low|lower|lo|ci)(?:_|$)")


@dataclass(frozen=True, eq=False)
class Place:
    """A cell of evidence."""

    evidence: Evidence
    column: str
    row: int


class KnownFigures:
    """A figure in `texts` or in a cell of evidence may be stated as a result.

    One in `given`, which is the user's words and names, or in a query's conditions may only be quoted.
    """

    def __init__(
        self, texts: Iterable[str] = (), evidence: Iterable[Evidence] = (), given: Iterable[str] = ()
    ) -> None:
        self._names: set[str] = set()
        self._phrases: set[str] = set()
        self._times: set[When] = set()
        self._numbers: list[tuple[Decimal, Place | None]] = []
        self._percents: list[tuple[Decimal, Place | None]] = []
        self._quoted: list[Quoted] = []
        self._most_rows = 0
        for text in texts:
            self._add_text(text)
        for text in given:
            self._add_given(text)
        for item in evidence:
            self._add_evidence(item)

    def add_frame(self, frame: pl.DataFrame, *, with_numbers: bool = True) -> None:
        """Add a frame's figures.

        Without numbers, only its times and the names in its text, such as `db-2`, count.
        """
        numbers, percents, names = len(self._numbers), len(self._percents), set(self._names)
        for column in frame:
            for value in column.to_list():
                self._add_value(value, stored(column.name).kind)
        if not with_numbers:
            del self._numbers[numbers:], self._percents[percents:]
            self._names = names | {
                name for name in self._names if not re.fullmatch(r"[\d,]{1,2}|[a-z -]+|.*%", name)
            }

    def add_conditions(self, conditions: Iterable[Condition]) -> None:
        for condition in conditions:
            self._quoted += quoted_by(condition)
            if (number := number_in(condition.text)) is not None:
                self._names.update(short_names(number, condition.time_part == "quarter"))
            self._add_names(plain_text(condition.text))
            self._times.add(when_of(condition.text))
            # A period that ends before 1 April is said to end on 31 March.
            with suppress(ValueError, OverflowError):
                is_end = condition.relation == "below" and "-" in condition.text
                self._times.add(when_of(is_end and date.fromisoformat(condition.text[:10]) - timedelta(1)))

    def unsupported(self, text: str) -> list[str]:
        """Return the figures in `text` that nothing here supports."""
        return [mention.text for mention, places in self.located(text) if places is None]

    def located(self, text: str) -> list[tuple[Mention, list[Place] | None]]:
        """Give each figure the cells that it must be one of, or None if nothing supports it.

        The list is empty where its support is not a cell.
        """
        text = rest = normalised(text)
        for phrase in sorted(self._phrases, key=len, reverse=True):
            whole = rf"(?<![\w.,]){re.escape(phrase)}(?!\w|[.,]\d)"
            rest = re.sub(whole, lambda match: " " * len(match[0]), rest, flags=re.IGNORECASE)
        return [(mention, self._places(mention, text)) for mention in mentions(rest)]

    def is_only_quoted(self, figure: str) -> bool:
        return any(mention.equals(one.value) for mention in mentions(figure) for one in self._quoted)

    def _places(self, mention: Mention, text: str) -> list[Place] | None:
        if mention.when is not None:
            return [] if any(mention.when <= known for known in self._times) else None
        if mention.text in self._names or is_quoted(mention, text, self._quoted):
            return []
        if mention.is_ordinal and any(("day", int(mention.text[:-2])) in known for known in self._times):
            return []
        # "The two quietest days" picks from the rows of a result, and counts nothing.
        is_few = mention.value is not None and mention.value <= min(self._most_rows, _MOST_PICKED)
        if is_few and not mention.is_percent and _PICKS.search(text, 0, mention.start):
            return []
        known = self._percents if mention.is_percent else self._numbers
        places = [place for number, place in known if mention.equals(number)]
        return None if not places else list(filter(None, places)) if all(places) else []

    def _add_evidence(self, evidence: Evidence) -> None:
        frame, lineage = evidence.frame.drop(evidence.typed).head(SHOWN_ROWS), evidence.lineage
        for column in frame:
            origin = lineage.origin(column.name)
            for row, value in enumerate(column.to_list()):
                if isinstance(value, str) and value in origin.labels:
                    self._add_given(value, is_name=True)
                elif origin.time_part and isinstance(value, int):
                    names = frozenset({origin.time_part})
                    self.add_conditions([Condition(str(value), "equal", names, time_part=origin.time_part)])
                else:
                    self._add_value(value, origin.kind, Place(evidence, column.name, row))
        self._times.update(time_in_parts(evidence, row) for row in frame.iter_rows(named=True))
        conditions = [condition for condition in lineage.conditions if condition.text in evidence.terms]
        others = set(evidence.terms) - {condition.text for condition in conditions}
        self.add_conditions([*conditions, *map(Condition, others)])
        if any(map(_TEST_COLUMN.search, frame.columns)):
            self._quoted += (quoted for level in USUAL_LEVELS for quoted in quoted_by(level))
        self._most_rows = max(self._most_rows, frame.height, frame.width)
        self.add_conditions(_bucket_edges(frame, lineage))
        self._names.update(["p50"] * ("median" in evidence.query.lower()))
        for name in evidence.typed:
            for value in evidence.frame[name].head(SHOWN_ROWS).to_list():
                if value in evidence.terms:
                    self._add_given(value)
        # A name such as db-2 is no figure, wherever in the query it stands.
        named = mentions(evidence.query[:20_000].replace("%", " "))
        self._names.update(m.text for m in named if m.text[0].isalpha() and m.value is None)
        is_limited = Condition(str(evidence.frame.height), "limit") in lineage.conditions
        if not evidence.is_cut and not is_limited and frame.width:
            self._numbers.append((Decimal(evidence.frame.height), None))

    def _add_value(self, value: object, kind: Kind | None, place: Place | None = None) -> None:
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            if not math.isfinite(value):
                return
            self._numbers.append((number := Decimal(str(value)), place))
            is_whole = isinstance(value, int)
            if kind == "percent" or (kind is None and not is_whole and abs(number) > 1):
                self._percents.append((number, place))
            if kind != "percent" and not is_whole:
                self._percents.append((number * 100, place))
        elif isinstance(value, timedelta):
            seconds = Decimal(str(value.total_seconds()))
            self._numbers += [(seconds / unit, place) for unit in (1, 60, 3_600, 86_400)]
        elif isinstance(value, date | time):
            self._add_time(when_of(value))
        elif isinstance(value, list | dict):
            for item in value.values() if isinstance(value, dict) else value[:SHOWN_ROWS]:
                self._add_value(item, kind, place)
        elif isinstance(value, str):
            self._add_text(value[:10_000])

    def _add_text(self, text: str) -> None:
        for mention in self._add_names(text):
            self._names.add(mention.text)
            if mention.value is not None:
                (self._percents if mention.is_percent else self._numbers).append((mention.value, None))

    def _add_given(self, text: str, *, is_name: bool = False) -> None:
        """A short text, such as a column's name, may also be repeated whole."""
        self._quoted += quoted_in(text)
        self._add_names(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text))
        is_short = len(text.split()) <= _MOST_WORDS_OF_A_NAME and not text.endswith(("?", "."))
        if self._add_names(text) and (is_name or (is_short and re.search(r"[^\W\d]", text))):
            phrase = normalised(text)
            self._phrases.update((phrase, phrase.replace("_", " "), phrase.replace("-", "–")))

    def _add_names(self, text: str) -> list[Mention]:
        """Add a text's times and names, and return its numbers."""
        found = list(mentions(text))
        for mention in found:
            if mention.when is not None:
                self._add_time(mention.when)
            elif mention.value is None:
                self._names.add(mention.text)
        return [mention for mention in found if mention.value is not None]

    def _add_time(self, when: When) -> None:
        self._times.add(when)
        self._names.update(str(number) for part, number in when if part == "year")


def _bucket_edges(frame: pl.DataFrame, lineage: Lineage) -> Iterator[Condition]:
    """A histogram lists where each bucket starts, and a sentence may also say where it ends."""
    widths = [
        number for one in lineage.conditions if one.relation == "setting" and (number := number_in(one.text))
    ]
    for column in frame:
        if lineage.origin(column.name).is_bucket and column.dtype.is_numeric():
            for start, width in itertools.product(map(Decimal, map(str, column.drop_nulls())), widths):
                yield from (Condition(f"{edge:f}") for edge in (start, start + width, start + width - 1))
