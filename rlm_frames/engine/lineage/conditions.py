"""The constants by which a query chooses its rows, and the labels that agree with them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

Relation = Literal["below", "above", "equal", "limit", "setting", "other"]
UNIT_STEPS = (1, 60, 100, 1_000, 1_024, 3_600, 24, 7, 1_440, 60_000, 86_400, 10**6, 2**20, 10**9, 2**30)
"""How many of one usual unit make another."""
_HIGHEST_ORDINAL = 12


@dataclass(frozen=True)
class Condition:
    """A constant and how rows relate to it, such as the 500 of `status = 500` or the 5 of `LIMIT 5`.

    A setting says how something is computed, as the 0.95 of a quantile does.
    """

    text: str
    relation: Relation = "other"
    columns: frozenset[str] = frozenset()
    holds_for_all: bool = False
    """Whether every row of the result meets it."""
    time_part: str | None = None
    """The part of a time that it is compared with, such as the year."""


def is_range_label(label: str, cuts: Collection[str]) -> bool:
    """Tell whether the numbers of a label such as '10-19' are the cuts that choose it, in any usual unit."""
    if re.fullmatch(r"[-\d.,\s]*", label) and not re.fullmatch(r"-?[\d.,]+ ?- ?-?[\d.,]+", label):
        return False
    known = {number for cut in cuts for number in _numbers(cut)}
    known = {scaled for cut in known for step in UNIT_STEPS for scaled in (cut / step, cut * step)}
    return all(
        number <= _HIGHEST_ORDINAL or any(abs(number - cut) <= 1 for cut in known)
        for number in _numbers(label)
    )


def _numbers(text: str) -> list[Decimal]:
    return [Decimal(digits) for digits in re.findall(r"\d+(?:\.\d+)?", re.sub(r",(?=\d{3})", "", text))]
