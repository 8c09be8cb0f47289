"""What each of DuckDB's functions does to the origin of its arguments."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from rlm_frames.engine.lineage.origins import Kind, Origin, arithmetic, computed_with, mixed, one_of
from rlm_frames.engine.tree import aggregate_names

COUNTS = {"count", "count_star", "count_if", "countif", "approx_count_distinct"}
RANKS = {"row_number", "rank", "dense_rank"}
SUMS = {"sum", "fsum", "sumkahan", "kahan_sum"}
MEANS = {"avg", "mean", "favg"}
# They give one of their arguments, or a value of the same unit as the first.
_CHOOSES = {"coalesce", "ifnull", "greatest", "least", "list_value"}
_KEEPS_FIRST = re.compile(
    r"\w*quantile\w*|round\w*|abs|floor|ceil(?:ing)?|trunc|nullif|min|max|median|mode|mad|stddev\w*|any_value"
    r"|first(?:_value)?|last(?:_value)?|arg_?m(?:ax|in)\w*|m(?:ax|in)_by|lag|lead|unnest|list|try"
)
# Their constants say how to read the other arguments, and never come out as the result.
_TAKES_SETTINGS = re.compile(
    r"left|right|substr(?:ing)?|time_bucket|date_?(?:trunc|diff|part)|regexp_extract\w*|split_part|strftime"
    r"|ntile|pow(?:er)?|\*\*|\^|%"
)
_JOINS_TEXT = {"||", "concat", "concat_ws", "format", "printf"}
_FITS = {"regr_slope", "regr_intercept"}
_TIME_PARTS = {"year", "quarter", "month", "day", "hour"}


def is_aggregate(name: str) -> bool:
    return name in aggregate_names()


def takes_settings(name: str) -> bool:
    return bool(_TAKES_SETTINGS.fullmatch(name)) or "quantile" in name or name.startswith("to_")


def called(name: str, arguments: Sequence[Origin]) -> Origin:
    """Return the origin of a call's result. A count of rows has the rows as its argument."""
    result = _result(name, arguments)
    return replace(result, is_measure=True) if is_aggregate(name) or name in RANKS else result


def _result(name: str, arguments: Sequence[Origin]) -> Origin:
    whole, first = mixed(arguments), arguments[0] if arguments else Origin()
    if name in ("+", "-", "*", "/", "//"):
        return arithmetic(name, *(arguments if arguments[1:] else (Origin(number=Decimal(0)), first)))
    if name in COUNTS | RANKS:
        return Origin(from_data=whole.from_data, kind="count")
    if name in SUMS | MEANS:
        return replace(computed_with(first), kind=_kind_over_rows(name, first.kind), number=None)
    if name in _CHOOSES:
        return one_of(arguments)
    if _KEEPS_FIRST.fullmatch(name):
        # The third argument of lag and lead stands in for a missing row.
        kept = replace(one_of([first, *arguments[2:]]), is_shifted=True) if name in ("lag", "lead") else first
        return replace(
            kept, from_data=kept.from_data or (whole.from_data and bool(kept.labels or kept.is_series))
        )
    if name in _TIME_PARTS or name in ("date_part", "datepart"):
        part = name if name in _TIME_PARTS else "".join(first.echoes).lower()
        return replace(mixed(arguments[-1:]), time_part=part if part in _TIME_PARTS else None)
    if _TAKES_SETTINGS.fullmatch(name) and whole.from_data:
        return mixed(argument for argument in arguments if argument.from_data)
    if name in _JOINS_TEXT:
        typed = " ".join(echo for argument in arguments if not argument.from_data for echo in argument.echoes)
        numbers = re.findall(r"(?<![\w%.:-])[1-9]\d{2,}", typed.replace(",", ""))
        return replace(whole, addends=whole.addends | {*map(Decimal, numbers)})
    return replace(whole, is_fitted=whole.is_fitted or name in _FITS)


def _kind_over_rows(name: str, kind: Kind | None) -> Kind | None:
    if name in SUMS:
        return "count" if kind == "flag" else kind or "total"
    return "fraction" if kind == "flag" else kind if kind in ("fraction", "percent") else None
