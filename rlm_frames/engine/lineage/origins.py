"""Where a value comes from, and how that carries through arithmetic."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

Kind = Literal["flag", "count", "total", "product", "fraction", "percent"]
_PERCENT_NAME = re.compile(r"pct|percent(?!ile)|%", re.IGNORECASE)
_TIME_PART_NAME = re.compile(
    r"(?:^|(?<!per)[ _])(year|yr|quarter|month|day|hour)(?:_?(?:num|number|of_day))?$", re.IGNORECASE
)


@dataclass(frozen=True)
class Origin:
    """What is known of an expression's values without running it."""

    from_data: bool = False
    is_measure: bool = False
    """Whether it sums up several rows, as opposed to naming one or a group."""
    kind: Kind | None = None
    """A flag is 0 or 1, a total is a sum of amounts, and a product multiplies two columns."""
    columns: frozenset[str] = frozenset()
    """The stored columns that it is computed from."""
    keeps_unit: bool = False
    """Whether it is in the unit of those columns, as their mean or their largest value is."""
    number: Decimal | None = None
    """Its value, where it is a constant number."""
    echoes: frozenset[str] = frozenset()
    """Constants that could come out as the value, as the 7 of `coalesce(sum(x), 7)` can."""
    labels: frozenset[str] = frozenset()
    """Typed names of ranges, which agree with the conditions that choose them."""
    choices: frozenset[Decimal] = frozenset()
    """Typed numbers among which the data chooses. They become addends once they are computed with."""
    addends: frozenset[Decimal] = frozenset()
    factors: frozenset[Decimal] = frozenset()
    divisors: frozenset[Decimal] = frozenset()
    is_bucket: bool = False
    """Whether it rounds to a multiple of a constant, as `floor(x / 10) * 10` does."""
    is_series: bool = False
    """Whether it comes from `range` or `generate_series`."""
    is_shifted: bool = False
    """Whether it is the value of another row, as that of `lag` is."""
    is_fitted: bool = False
    time_part: str | None = None


def is_percent_name(name: str) -> bool:
    return bool(_PERCENT_NAME.search(name))


def time_part_of(name: str) -> str | None:
    match = _TIME_PART_NAME.search(name)
    return match[1].lower().replace("yr", "year") if match else None


def stored(name: str) -> Origin:
    kind: Kind | None = "percent" if is_percent_name(name) else None
    return Origin(
        True, kind=kind, columns=frozenset({name.lower()}), keeps_unit=True, time_part=time_part_of(name)
    )


def mixed(parts: Iterable[Origin]) -> Origin:
    """Return the origin of a value that is made from all of these in some unknown way."""
    parts = list(parts)
    return Origin(
        from_data=any(part.from_data for part in parts),
        is_measure=any(part.is_measure for part in parts),
        is_series=any(part.is_series for part in parts),
        is_fitted=any(part.is_fitted for part in parts),
        columns=frozenset().union(*(part.columns for part in parts)),
        echoes=frozenset().union(*(part.echoes for part in parts)),
        labels=frozenset().union(*(part.labels for part in parts)),
        choices=frozenset().union(*(part.choices for part in parts)),
        addends=frozenset().union(*(part.addends for part in parts)),
        factors=frozenset().union(*(part.factors for part in parts)),
        divisors=frozenset().union(*(part.divisors for part in parts)),
    )


def one_of(parts: Iterable[Origin]) -> Origin:
    """Return the origin of a value that is any one of these."""
    parts = list(parts)
    whole, computed = mixed(parts), [part for part in parts if part.from_data]
    kinds, time_parts = {part.kind for part in computed}, {part.time_part for part in computed}
    return replace(
        whole,
        kind=kinds.pop() if len(kinds) == 1 else None,
        time_part=time_parts.pop() if len(time_parts) == 1 else None,
        choices=whole.choices | {part.number for part in parts if part.number is not None},
        keeps_unit=bool(computed) and all(part.keeps_unit for part in computed),
        is_bucket=bool(computed) and all(part.is_bucket for part in computed),
    )


def computed_with(origin: Origin) -> Origin:
    return replace(origin, choices=frozenset(), addends=origin.addends | origin.choices, time_part=None)


def arithmetic(operator: str, left: Origin, right: Origin) -> Origin:
    """Return the origin of `left operator right`, for one of + - * / and //."""
    whole = computed_with(mixed([left, right]))
    if not whole.from_data:
        return replace(whole, number=_folded(operator, left.number, right.number))
    if left.from_data and right.from_data:
        keeps_unit = operator in "+-" and left.keeps_unit and right.keeps_unit
        return replace(whole, kind=_kind_of_both(operator, left, right), keeps_unit=keeps_unit)
    value, number = (left, right.number) if left.from_data else (right, left.number)
    if number is None:
        return whole
    if operator in "+-":
        # The other end of a bucket is its start plus a constant.
        if value.is_bucket:
            return value
        return replace(whole, kind=value.kind, addends=whole.addends | {abs(number)})
    if operator == "*" and number in value.divisors:
        text = {echo for echo in whole.echoes if number_in(echo) == number}
        return replace(whole, divisors=whole.divisors - {number}, echoes=whole.echoes - text, is_bucket=True)
    if operator == "*" or value is right:
        is_percent = number == 100 and value.kind != "percent"
        kind = "percent" if is_percent else "fraction" if number == Decimal("0.01") else value.kind
        return replace(whole, kind=kind, factors=whole.factors | {number})
    is_fraction = value.kind == "count" or number == 100
    kind = "fraction" if is_fraction else value.kind
    return replace(whole, kind=kind, divisors=whole.divisors | {number})


def _kind_of_both(operator: str, left: Origin, right: Origin) -> Kind | None:
    has_percent = "percent" in (left.kind, right.kind)
    if operator in "+-":
        return left.kind if left.kind == right.kind else "percent" if has_percent else None
    if operator == "*":
        return "percent" if has_percent else "product"
    if left.kind == "percent":
        return "fraction" if right.kind == "percent" else "percent"
    # A total over a count is a mean, whose unit is that of its column.
    is_like = left.kind == right.kind == "total" or (left.columns and left.columns == right.columns)
    return "fraction" if left.kind == "count" or is_like else None


def _folded(operator: str, left: Decimal | None, right: Decimal | None) -> Decimal | None:
    if left is None or right is None or (operator[0] == "/" and not right):
        return None
    if operator[0] == "/":
        return left / right
    return left * right if operator == "*" else left + right if operator == "+" else left - right


def number_in(text: str) -> Decimal | None:
    return Decimal(text) if re.fullmatch(r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?", text) else None
