"""How a group differs from the rest: in size, in a measure's level or slope, and in its share over time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from rlm_frames.stats.rank_tests import (
    Floats,
    binomial_p,
    chi_square_p,
    correlation,
    fisher_z,
    normal_p,
    ranks,
)
from rlm_frames.survey.candidates import Association, Candidate, Trend
from rlm_frames.survey.detectors.groups import group_findings as write
from rlm_frames.survey.roles import Field, equals
from rlm_frames.survey.study import Study, named

_FEWEST_ROWS, _FEWEST_FOR_SLOPE = 8, 20
# Differences in mean rank: 0.1 means that a row of the group exceeds a row of the rest 60% of the time.
_SMALLEST_LEVEL, _SMALLEST_SHARE, _SMALLEST_SLOPE = 0.1, 0.08, 0.25
_SMALLEST_LEAD, _RENAMING_ERRORS = 1.5, 0.25


@dataclass(frozen=True)
class Grouping:
    """A category's values, and for each screened row the position of its value, or -1."""

    field: Field
    values: list[object]
    codes: np.ndarray


def groupings(study: Study) -> list[Grouping]:
    """List the categories, less any that only renames an earlier one."""
    found: list[Grouping] = []
    for field in study.categories:
        column = study.rows[field.name]
        column = column if column.dtype.is_numeric() or column.dtype == pl.Boolean else column.cast(pl.String)
        codes = (column.rank("dense").cast(pl.Int64) - 1).fill_null(-1).to_numpy()
        grouping = Grouping(field, column.drop_nulls().unique().sort().to_list(), codes)
        if not any(_is_renaming(grouping, other) for other in found):
            found.append(grouping)
    return found


def _is_renaming(one: Grouping, other: Grouping) -> bool:
    """Tell whether knowing either value removes nearly all errors in guessing the other."""
    table = crossed(one, other)
    total = len(one.codes)
    return all(
        total - table.max(axis=axis).sum() < _RENAMING_ERRORS * (total - table.sum(axis=1 - axis).max())
        for axis in (0, 1)
    )


def crossed(left: Grouping, right: Grouping) -> np.ndarray:
    """Count the rows with each pair of values."""
    shape, known = (len(left.values), len(right.values)), (left.codes >= 0) & (right.codes >= 0)
    cells = left.codes[known] * shape[1] + right.codes[known]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def group_effects(study: Study, groups: Grouping) -> Iterator[Candidate]:
    yield from _imbalance(study, groups)
    time = study.roles.time
    seconds = study.numbers[time.name].to_numpy() if time and study.extent else None
    if seconds is not None:
        yield from _share_trend(study, groups, seconds)
    for measure in study.measures:
        if groups.field.name not in measure.columns:
            values = study.numbers[measure.name].to_numpy()
            yield from _level(study, groups, measure, values)
            if seconds is not None:
                yield from _slope(study, groups, measure, values, seconds)


def _imbalance(study: Study, groups: Grouping) -> Iterator[Candidate]:
    counts = np.bincount(groups.codes[groups.codes >= 0])
    second, first = np.sort(counts)[-2:]
    share = first / counts.sum()
    # Among two or three values, one being the commonest is seldom news.
    weight = 0.2 + min(len(counts) - 2, 3) * 0.1 * (1 + min(share * (1 - second / first) * 2, 1))
    yield Candidate(
        weight=float(weight * (first >= _SMALLEST_LEAD * second) * (0.5 if share > 0.95 else 1)),
        columns=groups.field.columns,
        tell=partial(write.imbalance, study, groups.field),
        p=min(binomial_p(int(first), int(first + second), 0.5) * 2, 1.0),
        effect=("counts", groups.field.name),
    )


def standing_out(codes: np.ndarray, values: Floats) -> tuple[int, float, float, float] | None:
    """Return the group that differs most in rank, by how much, the Kruskal-Wallis p-value and epsilon."""
    known = (codes >= 0) & np.isfinite(values)
    codes, total = codes[known], int(known.sum())
    sizes = np.bincount(codes)
    if (sizes >= _FEWEST_ROWS).sum() < 2 or np.ptp(values[known]) == 0:
        return None
    centred = ranks(values[known]) / total
    centred = centred - centred.mean()
    sums = np.bincount(codes, centred)
    statistic = float((sums**2 / np.maximum(sizes, 1)).sum() / centred.var())
    leads = sums / np.maximum(sizes, 1) * total / np.maximum(total - sizes, 1)
    # Of two groups, name the higher.
    clarity = (np.abs(leads) * np.sqrt(sizes * (total - sizes))).round(6) + 1e-7 * np.sign(leads)
    best = int(np.where(sizes >= _FEWEST_ROWS, clarity, -1).argmax())
    return (
        best,
        float(leads[best]),
        chi_square_p(statistic, int((sizes > 0).sum()) - 1),
        math.sqrt(statistic / total),
    )


def _level(study: Study, groups: Grouping, measure: Field, values: Floats) -> Iterator[Candidate]:
    if not (found := standing_out(groups.codes, values)):
        return
    best, lead, p, strength = found
    yield Candidate(
        weight=(0.35 + min(abs(lead), 0.4) * 1.1) * (abs(lead) >= _SMALLEST_LEVEL),
        columns=(*groups.field.columns, *measure.columns),
        tell=partial(write.level, study, groups.field, groups.values[best], measure),
        p=p,
        record=Association(groups.field.name, measure.name, round(strength, 4)),
        effect=frozenset([groups.field.name, measure.name]),
    )


def _share_trend(study: Study, groups: Grouping, seconds: Floats) -> Iterator[Candidate]:
    if not (found := standing_out(groups.codes, seconds)):
        return
    best, lead, p, _ = found
    is_member, (early, late) = groups.codes == best, np.nanquantile(seconds, [1 / 3, 2 / 3])
    value = groups.values[best]
    change = float(is_member[seconds >= late].mean() - is_member[seconds <= early].mean())
    yield Candidate(
        weight=(0.4 + min(abs(change), 0.5)) * (abs(lead) >= _SMALLEST_SHARE and change * lead > 0),
        columns=groups.field.columns,
        tell=partial(
            write.share_over_time,
            study,
            equals(groups.field, value),
            f"where {groups.field.name} is {named(value, 40)}",
        ),
        p=p,
        record=Trend(groups.field.name, str(groups.values[best]), "share", round(change, 4)),
        effect=("share", groups.field.name),
    )


def _slope(
    study: Study, groups: Grouping, measure: Field, values: Floats, seconds: Floats
) -> Iterator[Candidate]:
    known = (groups.codes >= 0) & np.isfinite(values) & np.isfinite(seconds)
    codes, levels, times = groups.codes[known], ranks(values[known]), ranks(seconds[known])
    tests = []
    for code, size in enumerate(np.bincount(codes)):
        if min(size, len(codes) - size) >= _FEWEST_FOR_SLOPE:
            own, rest = (correlation(levels[rows], times[rows]) for rows in (codes == code, codes != code))
            z = (fisher_z(own) - fisher_z(rest)) / math.sqrt(
                1.06 / (size - 3) + 1.06 / (len(codes) - size - 3)
            )
            tests.append((abs(own) > abs(rest), abs(z), code, own, rest))
    if not tests:
        return
    is_steeper, z, best, own, rest = max(tests)
    yield Candidate(
        weight=(0.45 + 0.45 * min(abs(own - rest), 1))
        * (is_steeper and min(abs(own), abs(own - rest)) >= _SMALLEST_SLOPE),
        columns=(*groups.field.columns, *measure.columns),
        tell=partial(write.slope, study, groups.field, groups.values[best], measure),
        p=min(normal_p(z) * len(tests), 1.0),
        record=Trend(
            measure.name,
            str(groups.values[best]),
            "level",
            _change(levels=values[known][codes == best], times=times[codes == best]),
        ),
        effect=("slope", groups.field.name, measure.name),
    )


def _change(levels: Floats, times: Floats) -> float | None:
    early, late = np.quantile(times, [1 / 3, 2 / 3])
    before, after = float(levels[times <= early].mean()), float(levels[times >= late].mean())
    return round((after - before) / abs(before), 4) if before else None


def no_difference(study: Study, held: list[Candidate]) -> Iterator[Candidate]:
    """Report a comparison that the question seems to ask for, and that showed nothing."""
    shown = {candidate.effect for candidate in held}
    for field in study.categories:
        for measure in study.measures:
            is_asked = study.is_asked_about(field.columns) and (
                study.is_asked_about(measure.columns) or len(study.measures) == 1
            )
            if (
                is_asked
                and field.name not in measure.columns
                and frozenset([field.name, measure.name]) not in shown
            ):
                tell = partial(write.no_difference, study, field, measure)
                yield Candidate(0.3, (*field.columns, *measure.columns), tell)
