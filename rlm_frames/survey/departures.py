"""Find the stretches of a series that are unlike all the rest of it.

Rolling means and spreads at several widths are each judged against their own maxima in blocks of the
series. So a peak stands out only if the series does not often peak like that.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rlm_frames.survey.statistics import Floats

FEWEST_POINTS = 20
_BLOCKS, _FEWEST_BLOCKS, _MOST_PER_SERIES = 30, 8, 10
_THRESHOLD, _HIGHEST_SCORE = 9.0, 1_000.0


@dataclass(frozen=True)
class Departure:
    """Positions in the series, both ends included. `score` is in spreads of the block maxima."""

    kind: str
    first: int
    last: int
    peak: int
    score: float
    expected: float


def departures(values: Floats, seasons: list[np.ndarray], is_count: bool) -> list[Departure]:
    """`seasons` gives each point's phase, in each cycle that the series may follow."""
    if len(values) < FEWEST_POINTS or np.ptp(values) == 0:
        return []
    steady, noise = _steadied(values, is_count)
    baselines = [np.zeros(len(values), dtype=np.int64), *seasons]
    found = []
    for phases in baselines:
        residuals, expected = steady - _profile(steady, phases), _profile(values, phases)
        for kind, width, feature in _features(residuals):
            for first, last, peak, score in _excursions(feature, width, noise / np.sqrt(width)):
                if kind in ("spike", "dip"):
                    stretch = residuals[first : last + 1]
                    peak = first + int(stretch.argmax() if kind == "spike" else stretch.argmin())
                found.append(Departure(kind, first, last, peak, score, float(expected[peak])))
    return _distinct(found, len(values))


def _steadied(values: Floats, is_count: bool) -> tuple[Floats, float]:
    """Tame a long tail, and return the noise that counting or rounding alone would make."""
    if is_count:
        return 2 * np.sqrt(values + 0.375), 1.0
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    if values.min() >= 0 and middle > low and high - middle > 2 * (middle - low):
        values = np.log(values + middle / 10)
    steps = np.diff(np.unique(values))
    return values, float(np.median(steps)) / 2 if len(steps) > 1 else float(steps.sum()) / _HIGHEST_SCORE


def _profile(values: Floats, phases: np.ndarray) -> Floats:
    """Give each point the median of the points at the same phase."""
    order = np.lexsort((values, phases))
    _, starts, inverse, counts = np.unique(
        phases[order], return_index=True, return_inverse=True, return_counts=True
    )
    medians = (values[order][starts + (counts - 1) // 2] + values[order][starts + counts // 2]) / 2
    profile = np.empty(len(values))
    profile[order] = medians[inverse]
    return profile


def _rolling_mean(values: Floats, width: int) -> Floats:
    sums = np.concatenate([[0.0], np.cumsum(values)])
    return np.asarray((sums[width:] - sums[:-width]) / width)


def _features(residuals: Floats) -> Iterator[tuple[str, int, Floats]]:
    """Yield what each window of `width` points shows, at the position of its first point."""
    width = 1
    while width == 1 or width * _BLOCKS <= len(residuals):
        level = _rolling_mean(residuals, width)
        yield "spike", width, level
        yield "dip", width, -level
        if width >= 4:
            yield "shift", 2 * width, np.abs(level[width:] - level[:-width])
        if width >= 16:
            spread = np.sqrt(np.maximum(_rolling_mean(residuals**2, width) - level**2, 0))
            yield "spread", width, spread
            yield "flat", width, -spread
        width *= 4


def _excursions(feature: Floats, width: int, noise: float) -> Iterator[tuple[int, int, int, float]]:
    blocks = max(_FEWEST_BLOCKS, min(_BLOCKS, len(feature) // max(2 * width, 4)))
    maxima = np.maximum.reduceat(feature, np.arange(blocks) * len(feature) // blocks)
    low, usual, high = np.quantile(maxima, [0.2, 0.5, 0.8])
    # Few blocks can agree by chance, so the spread is never less than the feature's own suggests.
    own = float(np.subtract(*np.quantile(feature, [0.8, 0.2]))) / 4
    spread = max((high - low) / 2, own, noise / 2, 1e-12)
    scores = (feature - usual) / spread
    if scores.max() < _THRESHOLD:
        return
    edges = np.flatnonzero(np.diff(scores > _THRESHOLD / 2, prepend=False, append=False))
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        top = start + int(scores[start:stop].argmax())
        if scores[top] >= _THRESHOLD:
            yield (
                int(start),
                int(stop) + width - 2,
                int(top) + width // 2,
                min(float(scores[top]), _HIGHEST_SCORE),
            )


def _distinct(found: list[Departure], length: int) -> list[Departure]:
    """Keep one account of each event: the plainest and narrowest that shows it nearly as strongly."""
    reach, kept = length // 100, list[Departure]()
    remaining = sorted(found, key=lambda one: -one.score)
    while remaining and len(kept) < _MOST_PER_SERIES:
        best = remaining[0]
        near = [one for one in remaining if one.first <= best.last + reach and best.first <= one.last + reach]
        clear = [one for one in near if one.score >= best.score / 2]
        told = min(
            clear, key=lambda one: (one.kind not in ("spike", "dip"), one.last - one.first, -one.score)
        )
        kept.append(
            Departure(told.kind, told.first, told.last, told.peak, round(best.score, 2), told.expected)
        )
        remaining = [one for one in remaining if one not in near]
    return kept
