"""Find a rise that is called a fall, or a fall that is called a rise."""

import re
from collections.abc import Sequence
from decimal import Decimal

from rlm_frames.evidence.claims.row_names import Placed
from rlm_frames.evidence.references import Unsupported

_MOVES = re.compile(
    r"\b(?:(?P<up>rose|rises?|risen|rising|gr[eo]ws?|grown|increas\w+|climb\w*|jump\w*|surg\w+|up(?! to))"
    r"|fell|falls?|fallen|falling|drop(?:s|ped)?|decreas\w+|declin\w+|shrank|shrunk|dipped|down)\b"
)
_FROM, _TO = (re.compile(rf"\b{word} (?:about |just |only )?[$€£¥]?$") for word in ("from", "to"))
_BY = re.compile(r"(?: \w+ly)?(?: by| of)? (?:about |just |only )?[$€£¥]?")
_ENDS_CLAUSE = re.compile(r"[;:]|\b(?:and|but|while|whereas|though|although|then|before|after|as|ranging)\b")
_DENIES = re.compile(r"(?:\bnot|n't|\bno|\bnever)(?: \w+)? $")


def require_true_direction(text: str, figures: Sequence[Placed]) -> None:
    """Check "rose from A to B" and "rose by C". What is subtler is left to the reading by a model."""
    text = text.lower()
    moves = list(_MOVES.finditer(text))
    for move, following in zip(moves, [*moves[1:], None], strict=False):
        end = _ENDS_CLAUSE.search(text, move.end())
        stop = min(following.start() if following else len(text), end.start() if end else len(text))
        own = [
            (f, value) for f in figures if move.end() <= f.start < stop and (value := _number(f)) is not None
        ]
        start, finish = ([v for f, v in own if word.search(text[: f.start])] for word in (_FROM, _TO))
        if _DENIES.search(text[: move.start()]) or not own:
            continue
        if start and finish:
            is_wrong = finish[0] != start[0] and (finish[0] > start[0]) != bool(move["up"])
        else:
            is_wrong = bool(
                move["up"] and own[0][1] < 0 and _BY.fullmatch(text[move.end() : own[0][0].start])
            )
        if is_wrong:
            raise Unsupported(f"the figures do not go the way that “{move[0]}” says.")


def _number(figure: Placed) -> Decimal | None:
    """Return an amount. A year or a rank is none, since a rise in rank is a fall in number."""
    place = figure.places[0]
    value = place.evidence.frame[place.row, place.column]
    is_amount = (
        not place.evidence.lineage.origin(place.column).time_part and "rank" not in place.column.lower()
    )
    is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool) and value == value
    return Decimal(str(value)) if is_amount and is_number and len(figure.places) == 1 else None
