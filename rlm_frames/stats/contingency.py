"""Tables that count the rows with each pair of values of two categories."""

import math
from dataclasses import dataclass

import numpy as np

from rlm_frames.stats.p_values import chi_square_p

_RENAMING_ERRORS = 0.25


@dataclass(frozen=True)
class Dependence:
    """The result of a chi-square test, and the cell that is furthest above its expected count."""

    cramers_v: float
    """It is corrected for the bias that a small table has."""
    p: float
    row: int
    column: int


def crosstab(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Count each pair of codes. Codes run from 0, and a row with -1 on either side is left out."""
    shape, known = (left.max() + 1, right.max() + 1), (left >= 0) & (right >= 0)
    cells = left[known] * shape[1] + right[known]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def is_renaming(left: np.ndarray, right: np.ndarray) -> bool:
    """Return whether knowing either code removes nearly all errors in guessing the other."""
    table, total = crosstab(left, right), len(left)
    return all(
        total - table.max(axis=axis).sum() < _RENAMING_ERRORS * (total - table.sum(axis=1 - axis).max())
        for axis in (0, 1)
    )


def dependence(table: np.ndarray) -> Dependence | None:
    """Test for independence, leaving out values that are too rare for the chi-square test."""
    enough = math.sqrt(2 * table.sum()) or 1
    rows, columns = (np.flatnonzero(table.sum(axis=axis) >= enough) for axis in (1, 0))
    table = table[np.ix_(rows, columns)]
    if min(table.shape) < 2 or not (table.sum(axis=0).all() and table.sum(axis=1).all()):
        return None
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    residuals = (table - expected) / np.sqrt(expected)
    statistic, freedom = float((residuals**2).sum()), (len(rows) - 1) * (len(columns) - 1)
    strength = math.sqrt(max(statistic - freedom, 0) / table.sum() / (min(table.shape) - 1))
    row, column = np.unravel_index(residuals.round(9).argmax(), table.shape)
    return Dependence(strength, chi_square_p(statistic, freedom), int(rows[row]), int(columns[column]))
