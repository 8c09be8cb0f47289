"""Write the cells that a model's sentence refers to into it, if code can find nothing wrong with it."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from rlm_frames.base.formatting import UNITS, clipped, figure, listed
from rlm_frames.engine.lineage.origins import Origin
from rlm_frames.evidence.claims.attribution import require_own_rows
from rlm_frames.evidence.claims.directions import require_true_direction
from rlm_frames.evidence.claims.known_figures import KnownFigures, Place
from rlm_frames.evidence.claims.mentions import SCALES, normalised
from rlm_frames.evidence.claims.row_names import Placed, RowNames
from rlm_frames.evidence.ledger import Figure, Ledger
from rlm_frames.evidence.references import Cell, References, Unsupported

REFERENCE = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_PERCENT_SIGN = re.compile(r" ?(?:%|per ?cent\b|percentage point)")
# With NUL for each reference: what would make a true figure read as another.
_ALTERED = re.compile(r"\0[.,]?[\d\0]|\d[.,]?\0|(?:^| )[-−]\0")
_SCALE = re.compile(r"^(?: ?[KMB]|[kmb]|bn| (?:hundred|thousand|[a-z]+illion))\b")
_CODE_NAME = re.compile(r"(?i)(?:^|_)(?:year|id|code|port|pid|zip)$")
_MOST_LISTED = 30


@dataclass(frozen=True)
class ColumnFacts:
    """What is known of the stored columns, beside what the evidence shows."""

    values: Sequence[tuple[str, object]] = ()
    """Columns with their common values."""
    sizes: Mapping[str, float] = field(default_factory=dict)
    """The largest absolute value of each measure, by its name in lower case."""


class SentenceWriter:
    """`given` is what the user and the reader supplied, whose figures may be quoted without evidence."""

    def __init__(self, ledger: Ledger, given: Sequence[str], columns: ColumnFacts | None = None) -> None:
        self.ledger, self.references, self.given = ledger, References(ledger), [*given, *ledger]
        self._columns = columns or ColumnFacts()
        self._names = RowNames(ledger, self._columns.values)

    def support(self, cited: Iterable[str]) -> KnownFigures:
        return KnownFigures((), (self.ledger[name] for name in cited if name in self.ledger), self.given)

    def write(self, sentence: str, support: KnownFigures) -> list[str | Figure]:
        """Return the sentence in parts, or raise Unsupported."""
        pieces = REFERENCE.split(sentence)
        if any("{{" in words or "}}" in words for words in pieces[::2]):
            raise Unsupported("a reference is not closed.")
        if _ALTERED.search(REFERENCE.sub("\0", sentence)):
            raise Unsupported("a reference cannot be joined to a digit, a sign or another reference.")
        cells = {i: self.references.cell(pieces[i]) for i in range(1, len(pieces), 2)}
        parts = [self._written(cells[i], pieces[i + 1]) if i in cells else p for i, p in enumerate(pieces)]
        # A cell that was typed into its query is held to the same rules as the words around it.
        text, figures = "", list[Placed]()
        for i, part in enumerate(parts):
            if isinstance(part, Figure):
                figures += _placed(cells[i], len(text))
            elif i in cells and not support.is_only_quoted(part):
                cells[i].require_computed(support)
            # A scale after a cell has been checked with that cell, and :00 only makes an hour of it.
            words = (
                _SCALE.sub("", part).removeprefix(":00") if isinstance(part, str) and i - 1 in cells else part
            )
            text += normalised(words) if isinstance(words, str) else "¤"
        located = support.located(text)
        _require_supported([mention.text for mention, places in located if places is None], support)
        figures += [Placed(m.start, m.end, places, is_reference=False) for m, places in located if places]
        figures.sort(key=lambda one: one.start)
        require_own_rows(text, figures, self._names)
        require_true_direction(text, figures)
        return list(filter(None, parts))

    def require_under(self, name: str, reference: str) -> None:
        """Raise if the key of a value names another row than that of its cell."""
        cell, text = self.references.cell(reference), f"{normalised(name)} ¤"
        require_own_rows(text, _placed(cell, len(text) - 1), self._names)

    def _written(self, cell: Cell, following: str) -> Figure | str:
        if cell.unit and cell.unit not in UNITS and not cell.unit.isdigit():
            raise Unsupported(f"the unit must be a number of decimals or one of {', '.join(UNITS)}.")
        self._require_percent(cell, bool(_PERCENT_SIGN.match(following)))
        origin = cell.evidence.lineage.origin(cell.column)
        if scale := _SCALE.match(following):
            _require_scaled(cell, origin, scale[0].strip().lower())
        is_code = _CODE_NAME.search(cell.column) or origin.time_part == "year"
        written = [
            clipped(figure(one, cell.unit or ("plain" if is_code and isinstance(one, int) else None)), 300)
            for one in (cell.value if isinstance(cell.value, list) else [cell.value])
        ]
        text = listed(written, _MOST_LISTED) if written else "none"
        is_typed = cell.column in cell.evidence.typed
        return text if is_typed else Figure(text, cell.evidence.id, cell.evidence.basis)

    def _require_percent(self, cell: Cell, has_sign: bool) -> None:
        """A cell in percent takes a % after it, and a fraction of 1 takes |percent."""
        if not has_sign and cell.unit != "percent":
            return
        is_in_percent = self._is_in_percent(cell)
        if cell.evidence.lineage.origin(cell.column).kind == "count":
            raise Unsupported(f"{cell.column} is a count, and not a share.")
        if has_sign and (cell.unit == "percent" or is_in_percent is False):
            raise Unsupported(
                "write a fraction of 1 as {{…|percent}} with no % after it, or have SQL multiply it by 100."
            )
        if not has_sign and is_in_percent:
            raise Unsupported(f"|percent multiplies by 100, and {cell.column} is in percent already.")

    def _is_in_percent(self, cell: Cell) -> bool | None:
        """The formula decides. Where it only averages a column, the size of that column's values does."""
        origin = cell.evidence.lineage.origin(cell.column)
        is_small = isinstance(cell.value, int | float | Decimal) and abs(float(cell.value)) <= 1
        if not origin.keeps_unit and origin.kind in ("percent", "fraction"):
            return origin.kind == "percent"
        if origin.keeps_unit and any(self._columns.sizes.get(name, 0) > 1 for name in origin.columns):
            return True
        if origin.kind == "percent":
            return None if is_small else True
        is_said = any(
            _PERCENT_SIGN.search(text) and any(name in text.lower() for name in origin.columns)
            for text in self.given
        )
        return False if is_small and not (is_said and origin.keeps_unit) else None


def _require_scaled(cell: Cell, origin: Origin, word: str) -> None:
    """A word such as million may follow a cell only if its formula or a name says that it is in that unit."""
    scale, names = SCALES.get(word, 0), " ".join([cell.column, *origin.columns]).lower()
    is_divided = math.prod(origin.divisors) == scale * math.prod(origin.factors)
    is_named = any(SCALES.get(one.removesuffix("s")) == scale for one in re.findall("[a-z]+", names))
    if not is_divided and not (is_named and not origin.divisors and origin.kind != "count"):
        raise Unsupported(f"“{word}” would change the size of {cell.column}. Leave it out.")


def _placed(cell: Cell, start: int) -> list[Placed]:
    return (
        [] if cell.row is None else [Placed(start, start + 1, [Place(cell.evidence, cell.column, cell.row)])]
    )


def _require_supported(figures: Sequence[str], support: KnownFigures) -> None:
    if quoted := [one for one in figures if support.is_only_quoted(one)]:
        raise Unsupported(
            f"{', '.join(quoted)} is from the question or a query's condition, and is no result. State it"
            " only as that condition, as in “under 500”, “top 5” or “port 22”."
        )
    if figures:
        raise Unsupported(f"the cited evidence does not hold {', '.join(figures)}.")
