"""Scan statistics of a series: rolling means, steps and spreads at several widths.

Each scan is made with and without the seasons, and is scored against its own maxima in blocks of the
series. A peak therefore counts only if the series does not often peak like that.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rlm_frames.stats.rank_tests import Floats

_WIDTHS, _BLOCKS, _FEWEST_BLOCKS = (1, 4, 16, 64, 128), 30, 8
# A score's unit: shares of the block maxima's spread and height, or at least of the series' own spread.
_OF_SPREAD, _OF_HEIGHT, _OF_SERIES = 0.35, 0.15, 0.05
_EXTREME = 5.0


@dataclass(frozen=True)
class Scan:
    """A score for each window of `width` points, stored at the position of the window's first point."""

    kind: str
    width: int
    scores: Floats
    extreme: float
    """The score past which a window is further out than a bell-shaped series ever goes."""
    residuals: Floats
    phases: np.ndarray

    def by_cell(self, starts: np.ndarray) -> Floats:
        """Return the best score among the windows that are centred in each cell."""
        centred = np.zeros(len(self.residuals))
        centred[self.width // 2 : self.width // 2 + len(self.scores)] = np.maximum(self.scores, 0)
        return np.asarray(np.maximum.reduceat(centred, starts))


def scan_series(values: Floats, seasons: list[np.ndarray], noise: float) -> list[Scan]:
    """Return every scan of a series.

    `seasons` gives each point's phase in each cycle. `noise` is the spread that counting or rounding adds.
    """
    found = []
    for phases in [np.zeros(len(values), dtype=np.int64), *seasons]:
        residuals = values - seasonal_medians(values, phases)
        least = max(_OF_SERIES * float(residuals.std()), 1e-6 * float(np.ptp(values)))
        for kind, width, feature in _features(residuals):
            found.append(
                Scan(
                    kind,
                    width,
                    *_scores(feature, width, max(least, noise / np.sqrt(width))),
                    residuals,
                    phases,
                )
            )
    return found


def seasonal_medians(values: Floats, phases: np.ndarray) -> Floats:
    """Give each point the median of the points at the same phase."""
    if not phases.any():
        return np.full(len(values), np.median(values))
    # Left in, a steady rise would give the medians a slope, and the residuals a step as each cycle begins.
    third = len(values) // 3
    slope = (np.median(values[-third:]) - np.median(values[:third])) / (len(values) - third)
    values = values - slope * (np.arange(len(values)) - len(values) / 2)
    ordered, counts = values[np.lexsort((values, phases))], np.bincount(phases)
    starts = np.cumsum(counts) - counts
    medians = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    return np.asarray(medians[phases])


def _rolling_mean(values: Floats, width: int) -> Floats:
    sums = np.concatenate([[0.0], np.cumsum(values)])
    return np.asarray((sums[width:] - sums[:-width]) / width)


def _features(residuals: Floats) -> Iterator[tuple[str, int, Floats]]:
    for width in (width for width in _WIDTHS if width == 1 or width * _BLOCKS / 2 <= len(residuals)):
        level = _rolling_mean(residuals, width)
        yield "spike", width, level
        yield "dip", width, -level
        if width >= 4:
            yield "shift", 2 * width, np.abs(level[width:] - level[:-width])
            spread = np.sqrt(np.maximum(_rolling_mean(residuals**2, width) - level**2, 0))
            yield "spread", width, spread


def _scores(feature: Floats, width: int, least: float) -> tuple[Floats, float]:
    blocks = max(_FEWEST_BLOCKS, min(_BLOCKS, len(feature) // max(width, 4)))
    maxima = np.sort(np.maximum.reduceat(feature, np.arange(blocks) * len(feature) // blocks))
    low, usual, high = maxima[blocks // 5], maxima[blocks // 2], maxima[-1 - blocks // 5]
    some = np.sort(feature[:: len(feature) // 2_000 + 1])
    middle, upper = some[len(some) // 2], some[len(some) * 9 // 10]
    unit = max(_OF_SPREAD * (high - low) + _OF_HEIGHT * (usual - middle), least)
    return (feature - usual) / unit, max(float(middle + _EXTREME * (upper - middle) - usual) / unit, 2.0)
