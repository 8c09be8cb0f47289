"""What a reader must know about a query before acting on its result."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

import polars as pl

from rlm_frames.base.formatting import clipped, listed
from rlm_frames.engine.guard import descendants
from rlm_frames.engine.lineage.origins import Origin
from rlm_frames.engine.lineage.result import Lineage
from rlm_frames.engine.tree import mentioned_names, operands, parse
from rlm_frames.evidence.claims.mentions import mentions
from rlm_frames.evidence.ledger import Basis, Evidence

UNCHECKED_JOIN = "It could not be checked whether the join repeats rows."
_REPEATED_ROWS = "The join repeats rows of"
_AVERAGES = ("avg", "mean", "favg", "median")
_UNITS = {
    *(Decimal(10) ** power for power in range(-12, 13)),
    *(Decimal(1_024) ** power for power in range(1, 5)),
    *map(Decimal, "7 8 12 24 60 168 365 365.25 1440 3600 60000 86400 604800 3600000 86400000".split()),
}
_INTERVAL_END = re.compile(r"(?i)(?:^|_)(?:low|lower|lo|ci\w*|margin|moe)(?:_|$)")
_MOST_COPIED_CELLS = 1_000


def basis_of_formulas(lineage: Lineage) -> Basis:
    is_fitted = any(origin.is_fitted for origin in lineage.origins.values())
    return "modelled" if is_fitted else "estimated" if lineage.is_sampled else "exact"


def formula_caveats(
    lineage: Lineage, frame: pl.DataFrame, given: Sequence[str], earlier: Iterable[Evidence]
) -> Iterator[str]:
    """Tell of samples, fits and typed constants. `given` is the user's text, whose numbers are their own."""
    interval = "" if any(map(_INTERVAL_END.search, frame.columns)) else ", and no interval is given"
    if fitted := [name for name, origin in lineage.origins.items() if origin.is_fitted]:
        yield f"The figures for {listed(fitted)} are modelled by a fit or a projection{interval}."
    if lineage.is_sampled:
        yield f"These figures are estimated from a sample of the rows or by an approximation{interval}."
    typed, asked = lineage.typed_columns(frame), _users_numbers(given)
    constants = {
        name: _own_constants(origin) - asked for name, origin in lineage.origins.items() if name not in typed
    }
    copied = _computed_numbers(earlier) if any(constants.values()) else set()
    for name, numbers in constants.items():
        if told := sorted(numbers - (copied - lineage.origin(name).addends)):
            yield (
                f"The formula for {clipped(name, 60)} holds {listed([f'{number:,f}' for number in told])},"
                " which was typed into the query. That is from neither the data nor your question."
            )


def repeated_rows(aggregate: str, tables: Sequence[str]) -> str:
    return (
        f"{_REPEATED_ROWS} {listed(tables)}, so {clipped(aggregate, 80)} counts some of them more than once."
    )


def is_about_a_join(caveat: str) -> bool:
    return caveat == UNCHECKED_JOIN or caveat.startswith(_REPEATED_ROWS)


def pooling_caveats(query: str) -> Iterator[str]:
    """Tell where a query on estimates by group pools their shares or bounds without regard to size."""
    for node in descendants(parse(query)):
        if (function := node.get("function_name", "").lower()) in (*_AVERAGES, "sum"):
            names = mentioned_names(list(operands(node)))
            if "share" in names and function in _AVERAGES:
                yield (
                    "An average of the groups' shares counts a small group as much as a large one, so it is"
                    " not the share of all rows."
                )
            if names & {"low", "high", "share_low", "share_high"}:
                yield "The bounds of separate estimates were combined, which gives no 95% interval."


def _own_constants(origin: Origin) -> set[Decimal]:
    """Return the constants of a formula that convert no unit. A count has no unit to convert."""
    factors = origin.factors - ({1} if origin.kind == "count" else _UNITS)
    whole = {100} if origin.kind == "percent" else set()
    numbers = {*factors, *(origin.divisors - _UNITS - {2}), *(origin.addends - {0, 1} - whole)}
    return {abs(number) for number in numbers} - {1}


def _users_numbers(given: Sequence[str]) -> set[Decimal]:
    """A percentage of the user's may be written as a fraction, or as the factor of a rise or a fall."""
    numbers: set[Decimal] = set()
    for mention in (mention for text in given for mention in mentions(text)):
        numbers.update(Decimal(value) for part, value in mention.when or () if part == "year")
        if mention.value is not None:
            share = mention.value / 100
            numbers.update([mention.value, *([share, 1 + share, 1 - share] if mention.is_percent else [])])
    return numbers


def _computed_numbers(earlier: Iterable[Evidence]) -> set[Decimal]:
    """Return totals that a later query may have copied. A short number among many rows is chance."""
    numbers: set[Decimal] = set()
    for evidence in earlier:
        for column in evidence.frame.drop(evidence.typed).head(_MOST_COPIED_CELLS):
            values = column.drop_nulls().to_list() if column.dtype.is_numeric() else []
            cells = {Decimal(text) for value in values for text in (str(value), f"{value:.6g}")}
            is_alone = evidence.frame.height == 1
            numbers.update(c for c in cells if c.is_finite() and (is_alone or len(c.as_tuple().digits) > 3))
    return numbers
