"""Find the stretches of a series that are unlike the rest of it."""

from dataclasses import dataclass, field

import numpy as np

from rlm_frames.stats.rank_tests import Floats, autocorrelation, ranks
from rlm_frames.stats.scans import Scan, scan_series, seasonal_medians

FEWEST_POINTS = 20
_CELLS, _REACH, _MOST_PER_SERIES, _HIGHEST_SCORE = 200, 3, 10, 1_000.0
# The first stretch needs this much agreement among the scans, and each further one that many times more.
_AGREEMENT, _EACH_FURTHER = 0.2, 1.4
# Scores in one scan: the least that counts, one that needs no agreement, and the least in white noise.
_LEAST, _DECISIVE, _IN_NOISE = 6.0, 30.0, 6.0
_HISTORY, _REPEAT_POWER, _CLEAR, _UNEXPLAINED = 0.15, 3, 0.4, 2.0
_SIMPLEST_FIRST = {"spike": 0, "dip": 0, "shift": 1, "spread": 2}


@dataclass(frozen=True)
class Stretch:
    """An anomalous run of points, by position with both ends included. `score` is its best in any scan."""

    kind: str
    first: int
    last: int
    peak: int
    score: float
    expected: float
    phases: np.ndarray | None = field(default=None, compare=False)
    """Each point's place in the cycle against which the stretch was judged."""


def anomalous_stretches(
    values: Floats, seasons: list[np.ndarray], is_count: bool, series_count: int = 1
) -> list[Stretch]:
    """Return the stretches, the strongest first.

    `seasons` gives each point's phase in each cycle. `series_count` is the number of series searched,
    since among many one will go far by chance.
    """
    if len(values) < FEWEST_POINTS or not 0 < np.ptp(values) < 1e100:
        return []
    is_white_noise = _is_white_noise(values, seasons)
    steady, noise = _variance_stabilised(values, is_count, is_white_noise)
    scans = scan_series(steady, seasons, noise)
    cells = min(_CELLS, len(values))
    starts = np.arange(cells) * len(values) // cells
    ends = np.append(starts[1:], len(values))
    scores = np.array([scan.by_cell(starts) for scan in scans])
    novelty, found = _novelty(scores), list[Stretch]()
    in_noise = _IN_NOISE + np.log(series_count)
    needed = np.array([[in_noise if is_white_noise else min(scan.extreme, _LEAST)] for scan in scans])
    # What the longest season explains, such as the start of each weekend, is no anomaly.
    is_unexplained = scores[[scan.phases is scans[-1].phases for scan in scans]].max(axis=0) >= _UNEXPLAINED
    while len(found) < _MOST_PER_SERIES:
        is_open, best = (scores >= needed).any(axis=0) & is_unexplained, scores.max(axis=0)
        agreement = np.log1p(scores * novelty).mean(axis=0)
        is_agreed = is_open & (agreement >= _AGREEMENT * _EACH_FURTHER ** len(found))
        is_decisive = is_open & (best >= (in_noise if is_white_noise else _DECISIVE))
        if not (is_agreed | is_decisive).any():
            break
        cell = int((agreement * is_agreed if is_agreed.any() else best * is_decisive).argmax())
        start, end = int(starts[cell]), int(ends[cell])
        stretch = _stretch_at(values, scans, scores[:, cell], start, end)
        found.append(stretch)
        # Each scan shows a stretch for as long as its window holds some of it.
        for scan, own in zip(scans, scores, strict=True):
            reach = max(scan.width // 2 + 1, len(values) * _REACH // _CELLS)
            own[(ends > min(stretch.first, start) - reach) & (starts <= max(stretch.last, end) + reach)] = 0
    if not is_count and (flat := _flat_line(values)):
        found = [flat, *(stretch for stretch in found if not flat.first - 1 <= stretch.peak <= flat.last + 1)]
    return sorted(found, key=lambda stretch: -stretch.score)


def _flat_line(values: Floats) -> Stretch | None:
    """Find a run of one value that is far longer than any other, as when a sensor sticks."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    lengths = np.diff(starts, append=len(values))
    longest, others = int(lengths.argmax()), np.sort(lengths)[:-1]
    if len(others) < FEWEST_POINTS or lengths[longest] < max(10, 5 * int(others[-1])):
        return None
    first, last = int(starts[longest]), int(starts[longest] + lengths[longest] - 1)
    return Stretch(
        "flat", first, last, first, round(float(lengths[longest] / others[-1]), 2), float(np.median(values))
    )


def _is_white_noise(values: Floats, seasons: list[np.ndarray]) -> bool:
    """Return whether points are uncorrelated once seasons are removed. Lone extremes are then usual."""
    residuals = [values, *(values - seasonal_medians(values, phases) for phases in seasons)]
    return bool(min(autocorrelation(ranks(one)) for one in residuals) < 3 / np.sqrt(len(values)))


def _variance_stabilised(values: Floats, is_count: bool, is_white_noise: bool) -> tuple[Floats, float]:
    """Transform counts and long tails to an even spread, and return the noise of counting or rounding."""
    if is_count:
        return 2 * np.sqrt(values + 0.375), 0.6
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98])
    if is_white_noise and high - middle > 1.5 * (middle - low) > 0:
        values = np.log(np.maximum(values - low, 0) + (middle - low) / 4)
    elif (
        is_white_noise
        and high - low > 3.3 * (quartiles := float(np.ptp(np.quantile(values, [0.25, 0.75])))) > 0
    ):
        values = np.arcsinh((values - middle) / quartiles)
    steps = np.diff(np.unique(values))
    return values, float(np.median(steps)) / 2 if len(steps) > 1 else 0.0


def _novelty(scores: Floats) -> Floats:
    """Discount what the series has done before, and its start, where there is little to compare with."""
    before = np.zeros_like(scores)
    before[:, 3:] = np.maximum.accumulate(scores, axis=1)[:, :-3]
    history = np.minimum(np.arange(1, scores.shape[1] + 1) / (_HISTORY * scores.shape[1]), 1)
    return np.asarray(np.minimum(scores / np.maximum(before, 1e-9), 1) ** _REPEAT_POWER * history)


def _stretch_at(values: Floats, scans: list[Scan], scores: Floats, start: int, stop: int) -> Stretch:
    """Classify a stretch by the simplest and narrowest scan that scores it nearly as high as any."""
    clear = [scan for scan, score in zip(scans, scores, strict=True) if score >= _CLEAR * scores.max()]
    lasting = [
        scan for scan in clear if scan.kind == "shift" and _is_lasting(scan, _best_window(scan, start, stop))
    ]
    scan = min(lasting or clear, key=lambda scan: (_SIMPLEST_FIRST[scan.kind], scan.width))
    top = _best_window(scan, start, stop)
    is_outside = np.concatenate([[True], scan.scores < scan.scores[top] / 3, [True]])
    first = int(np.flatnonzero(is_outside[: top + 1])[-1])
    last = top + int(is_outside[top + 2 :].argmax()) + scan.width - 1
    peak = top + scan.width // 2
    if scan.kind in ("spike", "dip"):
        signed = scan.residuals[first : last + 1] * (1 if scan.kind == "spike" else -1)
        peak = first + int(signed.argmax())
        # A window reaches past the stretch at both ends.
        inside = np.flatnonzero(signed >= signed.max() / 4)
        first, last = (first + int(inside[0]), first + int(inside[-1])) if len(inside) else (first, last)
    score = round(min(float(scores.max()), _HIGHEST_SCORE), 2)
    expected = float(np.median(values[scan.phases == scan.phases[peak]]))
    return Stretch(scan.kind, first, last, peak, score, expected, scan.phases)


def _best_window(scan: Scan, start: int, stop: int) -> int:
    """Return the best window among those centred from `start` to `stop`."""
    offset = max(int(start) - scan.width // 2, 0)
    return offset + int(scan.scores[offset : stop - scan.width // 2].argmax())


def _is_lasting(scan: Scan, top: int) -> bool:
    """Return whether a step leads to a new level, and is not the edge of a spike."""
    half, residuals = scan.width // 2, scan.residuals
    at, far = top + half, max(len(residuals) // 8, half)
    step = residuals[at : at + half].mean() - residuals[top:at].mean()
    kept = np.median(residuals[at : at + far]) - np.median(residuals[max(at - far, 0) : at])
    return bool(kept * step > step**2 / 2)
