"""Find the stretches of a series that are unlike the rest of it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from rlm_frames.stats.rank_tests import Floats, persistence, ranks
from rlm_frames.stats.series_views import View, profile, views

FEWEST_POINTS = 20
_CELLS, _REACH, _MOST_PER_SERIES, _HIGHEST_SCORE = 200, 3, 10, 1_000.0
# The first event needs this much agreement among the views, and each further one that many times more.
_AGREEMENT, _EACH_FURTHER = 0.2, 1.4
# In one view: the score that an event needs unless it is extreme, that is enough by itself, and in scatter.
_LEAST, _PLAIN, _IN_SCATTER = 6.0, 30.0, 6.0
_HISTORY, _REPEAT_POWER, _CLEAR, _UNEXPLAINED = 0.15, 3, 0.4, 2.0
_PLAINNESS = {"spike": 0, "dip": 0, "shift": 1, "spread": 2}


@dataclass(frozen=True)
class Departure:
    """Positions in the series, both ends included. `score` is the best in any view."""

    kind: str
    first: int
    last: int
    peak: int
    score: float
    expected: float
    phases: np.ndarray | None = field(default=None, compare=False)
    """Each point's place in the cycle against which the event was judged."""


def departures(
    values: Floats, seasons: list[np.ndarray], is_count: bool, company: int = 1
) -> list[Departure]:
    """Return the events, the strongest first.

    `seasons` gives each point's phase in each cycle. `company` is the number of series searched in the run,
    since among many one will go far by chance.
    """
    if len(values) < FEWEST_POINTS or not 0 < np.ptp(values) < 1e100:
        return []
    is_scatter = _is_scatter(values, seasons)
    steady, noise = _steadied(values, is_count, is_scatter)
    seen = views(steady, seasons, noise)
    cells = min(_CELLS, len(values))
    starts = np.arange(cells) * len(values) // cells
    ends = np.append(starts[1:], len(values))
    scores = np.array([view.by_cell(starts) for view in seen])
    novelty, found = _novelty(scores), list[Departure]()
    in_scatter = _IN_SCATTER + np.log(company)
    needed = np.array([[in_scatter if is_scatter else min(view.extreme, _LEAST)] for view in seen])
    # What the longest season explains, such as the start of each weekend, is no event.
    is_unexplained = scores[[view.phases is seen[-1].phases for view in seen]].max(axis=0) >= _UNEXPLAINED
    while len(found) < _MOST_PER_SERIES:
        is_open, best = (scores >= needed).any(axis=0) & is_unexplained, scores.max(axis=0)
        agreement = np.log1p(scores * novelty).mean(axis=0)
        is_agreed = is_open & (agreement >= _AGREEMENT * _EACH_FURTHER ** len(found))
        is_plain = is_open & (best >= (in_scatter if is_scatter else _PLAIN))
        if not (is_agreed | is_plain).any():
            break
        cell = int((agreement * is_agreed if is_agreed.any() else best * is_plain).argmax())
        event = _described(values, seen, scores[:, cell], starts[cell], ends[cell])
        found.append(event)
        # Each view shows an event for as long as its window holds some of it.
        for view, own in zip(seen, scores, strict=True):
            reach = max(view.width // 2 + 1, len(values) * _REACH // _CELLS)
            own[
                (ends > min(event.first, starts[cell]) - reach)
                & (starts <= max(event.last, ends[cell]) + reach)
            ] = 0
    if not is_count and (flat := _flat_line(values)):
        found = [flat, *(event for event in found if not flat.first - 1 <= event.peak <= flat.last + 1)]
    return sorted(found, key=lambda event: -event.score)


def _flat_line(values: Floats) -> Departure | None:
    """Find a run of one value that is far longer than any other, as when a sensor sticks."""
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    lengths = np.diff(starts, append=len(values))
    longest, others = int(lengths.argmax()), np.sort(lengths)[:-1]
    if len(others) < FEWEST_POINTS or lengths[longest] < max(10, 5 * others[-1]):
        return None
    first, last = int(starts[longest]), int(starts[longest] + lengths[longest] - 1)
    return Departure(
        "flat", first, last, first, round(float(lengths[longest] / others[-1]), 2), float(np.median(values))
    )


def _is_scatter(values: Floats, seasons: list[np.ndarray]) -> bool:
    """Tell whether, seasons apart, a point says nothing of the next. Lone extremes are then usual."""
    residuals = [values, *(values - profile(values, phases) for phases in seasons)]
    return bool(min(persistence(ranks(one)) for one in residuals) < 3 / np.sqrt(len(values)))


def _steadied(values: Floats, is_count: bool, is_scatter: bool) -> tuple[Floats, float]:
    """Tame a tail that is only chance, and return the noise that counting or rounding alone would make."""
    if is_count:
        return 2 * np.sqrt(values + 0.375), 0.6
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98])
    if is_scatter and high - middle > 1.5 * (middle - low) > 0:
        values = np.log(np.maximum(values - low, 0) + (middle - low) / 4)
    elif (
        is_scatter and high - low > 3.3 * (quartiles := float(np.ptp(np.quantile(values, [0.25, 0.75])))) > 0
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


def _described(values: Floats, seen: list[View], scores: Floats, start: int, stop: int) -> Departure:
    """Tell an event by the plainest and narrowest view that shows it nearly as strongly as any."""
    clear = [view for view, score in zip(seen, scores, strict=True) if score >= _CLEAR * scores.max()]
    lasting = [view for view in clear if view.kind == "shift" and _lasts(view, _top(view, start, stop))]
    view = min(lasting or clear, key=lambda view: (_PLAINNESS[view.kind], view.width))
    top = _top(view, start, stop)
    is_outside = np.concatenate([[True], view.scores < view.scores[top] / 3, [True]])
    first = int(np.flatnonzero(is_outside[: top + 1])[-1])
    last = top + int(is_outside[top + 2 :].argmax()) + view.width - 1
    peak = top + view.width // 2
    if view.kind in ("spike", "dip"):
        signed = view.residuals[first : last + 1] * (1 if view.kind == "spike" else -1)
        peak = first + int(signed.argmax())
        # A window reaches past the event at both ends.
        inside = np.flatnonzero(signed >= signed.max() / 4)
        first, last = (first + int(inside[0]), first + int(inside[-1])) if len(inside) else (first, last)
    score = round(min(float(scores.max()), _HIGHEST_SCORE), 2)
    expected = float(np.median(values[view.phases == view.phases[peak]]))
    return Departure(view.kind, first, last, peak, score, expected, view.phases)


def _top(view: View, start: int, stop: int) -> int:
    """Return the best window among those centred from `start` to `stop`."""
    offset = max(int(start) - view.width // 2, 0)
    return offset + int(view.scores[offset : stop - view.width // 2].argmax())


def _lasts(view: View, top: int) -> bool:
    """Tell a step to a new level from the edge of a spike."""
    half, residuals = view.width // 2, view.residuals
    at, far = top + half, max(len(residuals) // 8, half)
    step = residuals[at : at + half].mean() - residuals[top:at].mean()
    kept = np.median(residuals[at : at + far]) - np.median(residuals[max(at - far, 0) : at])
    return bool(kept * step > step**2 / 2)
