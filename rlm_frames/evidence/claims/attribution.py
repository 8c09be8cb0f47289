"""Find a figure that a sentence gives to another row than its own."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rlm_frames.evidence.claims.known_figures import Place
from rlm_frames.evidence.claims.row_names import Name, Placed, RowNames
from rlm_frames.evidence.references import Unsupported

_Item = Name | Placed
_BREAK = re.compile(
    r"[,;—]|: \w+ |\b(?:and|but|while|whereas|against|versus|vs|compared|then|followed|which)\b"
)
_LIST = re.compile(r"(?:%| [a-z]+)?(?:,|,? and|,? or) (?:the )?[$€£¥]?")
_BINDS = re.compile(r"%?(?: \w+){0,2} (?:in|for|of|on|at|from|by) (?:the )?| \(")
_COMPARED = r"than|over|above|below|behind|ahead of|after|before|unlike|except|besides|excluding|outside|not"
_COMPARES = re.compile(
    rf"\b(?:{_COMPARED}|non|(?:apart|aside) from)[ -](?:(?:in|for|on|that of) )?(?:the )?$"
)
_SPANS_TIME = re.compile(r"\b(?:from|since|between|and|to|until|through|by|(?:up|down) on) $|[-–] ?$")
_OPENS = re.compile(r"(?:in|for|at|on|among|within|during) (?:\w+ ){0,2}")
_LEADS_IN = re.compile(r"(?:with|at) (?:only |just )?[$€£¥]?")
_CONTINUES = re.compile(r"[^,;:]*(?:, (?:with|at)|:) ")


def require_own_rows(text: str, figures: Sequence[Placed], names: RowNames) -> None:
    """Raise if a figure stands under the name of another row, in whichever cell it is looked for."""
    cited = {place.evidence.id: place.evidence for figure in figures for place in figure.places}
    readings = {
        id_: [
            _Reading(text.lower(), found, figures, id_) for found in names.named(text, one, figures) if found
        ]
        for id_, one in cited.items()
    }
    for figure in figures:
        wrong = [
            next(filter(None, (one.wrong_name(figure, place) for one in readings[place.evidence.id])), None)
            for place in figure.places
        ]
        if wrong and all(wrong):
            place, name = figure.places[0], wrong[0]
            raise Unsupported(
                f"{place.evidence.id}[{place.row}].{place.column} is not in a row of {name and name.text}."
                " Use the right row, and keep each figure next to its own name."
            )


@dataclass(frozen=True)
class _Reading:
    """A sentence with the names that it gives for one column of one result."""

    text: str
    names: Sequence[Name]
    figures: Sequence[Placed]
    evidence: str

    def wrong_name(self, figure: Placed, place: Place) -> Name | None:
        if any(name.start < figure.end and figure.start < name.end for name in self.names):
            return None
        pivoted = self.names[0].columns
        if place.evidence.lineage.origin(place.column).is_shifted or place.column not in (
            pivoted or [place.column]
        ):
            return None
        clause = next(clause for clause in self._clauses() if figure in clause)
        names = [item for item in clause if isinstance(item, Name)]
        if paired := self._paired(clause, figure, place):
            return None if _is_true_of(paired, place) else paired
        if any(_is_true_of(name, place) for name in names or self.names):
            return None
        owners = [name for name in names or self._carried_over(clause) if not self._is_compared(name)]
        if any(_is_true_of(name, place) for name in self.names):
            # With its own name in the sentence, it can only have been swapped with another row's.
            owners = [name for name in owners if any(map(name.fits, range(place.evidence.frame.height)))]
        # In "North has 3 of the leader's 9", the name is spent on its own figure.
        return next((name for name in owners if not self._has_figure(name, clause, place.column)), None)

    def _clauses(self) -> list[list[_Item]]:
        starts = {name.start for name in self.names}
        items: list[_Item] = [*self.names, *(figure for figure in self.figures if figure.start not in starts)]
        items.sort(key=lambda item: item.start)
        clauses = [items[:1]]
        for earlier, item in itertools.pairwise(items):
            gap = self._gap(earlier, item)
            if _BREAK.search(gap) and not (type(earlier) is type(item) and _LIST.fullmatch(gap)):
                clauses.append([])
            clauses[-1].append(item)
        return clauses

    def _paired(self, clause: Sequence[_Item], figure: Placed, place: Place) -> Name | None:
        """Return the name that is this figure's by its position, where a clause has as many of each."""
        items = [i for i in clause if isinstance(i, Name) or self._row_in(i, place.column) is not None]
        bound = (pair for pair in itertools.pairwise(items) if self._is_bound(*pair, place.column))
        settled = list(itertools.chain(*bound))
        items = [item for item in items if item not in settled]
        names = [item for item in items if isinstance(item, Name)]
        figures = [item for item in items if isinstance(item, Placed)]
        if figure not in figures or len(names) != len(figures) or len(names) < 2:
            return None
        in_step = all(type(a) is not type(b) for a, b in zip(items[::2], items[1::2], strict=True))
        is_list = all(_LIST.fullmatch(self._gap(a, b)) for a, b in itertools.pairwise(names))
        is_span = re.search(r"\b(?:between|from) \W*$", self.text[: figures[0].start])
        return names[figures.index(figure)] if in_step or (is_list and not is_span) else None

    def _is_bound(self, figure: _Item, name: _Item, column: str) -> bool:
        """Tell whether a figure is directly followed by its own name, as in "3 in the North"."""
        if isinstance(figure, Name) or isinstance(name, Placed):
            return False
        row = self._row_in(figure, column)
        return row is not None and name.fits(row) and bool(_BINDS.fullmatch(self._gap(figure, name)))

    def _carried_over(self, clause: Sequence[_Item]) -> list[Name]:
        """Return the name of "In the North, there were 3" or "North leads, with 3".

        In "With 3, North leads" it comes afterwards.
        """
        if _LEADS_IN.fullmatch(self.text[: clause[0].start]):
            return [min(self.names, key=lambda name: name.start)]
        earlier = [name for name in self.names if name.end <= clause[0].start]
        if not earlier or any(
            figure.end <= clause[0].start for figure in self.figures if not self._is_name(figure)
        ):
            return []
        first = min(earlier, key=lambda name: name.start)
        is_carried = _OPENS.fullmatch(self.text[: first.start]) or _CONTINUES.match(
            self._gap(first, clause[0])
        )
        return [first] if is_carried else []

    def _is_name(self, figure: Placed) -> bool:
        return any(name.start == figure.start for name in self.names)

    def _is_compared(self, name: Name) -> bool:
        before, after = self.text[: name.start], self.text[name.end :]
        is_span = name.is_time and (_SPANS_TIME.search(before) or re.match(r" ?[-–]| (?:to|until) ", after))
        return bool(_COMPARES.search(before) or is_span)

    def _has_figure(self, name: Name, clause: Sequence[_Item], column: str) -> bool:
        rows = (self._row_in(item, column) for item in clause if isinstance(item, Placed))
        return any(row is not None and name.fits(row) for row in rows)

    def _row_in(self, figure: Placed, column: str) -> int | None:
        """Return the row of a figure that is a cell of this column, and can be no other."""
        own = [p.row for p in figure.places if (p.evidence.id, p.column) == (self.evidence, column)]
        return own[0] if len(own) == 1 else None

    def _gap(self, earlier: _Item, later: _Item) -> str:
        return self.text[earlier.end : later.start]


def _is_true_of(name: Name, place: Place) -> bool:
    """A name also fits a column that is named for it, and a figure that is the same in every row."""
    column = place.evidence.frame[place.column]
    named, title = (" ".join(re.findall(r"[^\W_]+", text.casefold())) for text in (name.text, place.column))
    is_named = named == title or (named in title and len(named) > 2)
    is_common = len(column) > 1 and column.n_unique() == 1 and any(map(name.fits, range(len(column))))
    return name.fits(place.row) or is_named or is_common
