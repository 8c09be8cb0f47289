"""Values that lie beyond a gap which even a long tail does not explain."""

import math
from dataclasses import dataclass

import numpy as np

from rlm_frames.stats.p_values import bonferroni
from rlm_frames.stats.rank_tests import Floats

_MOST_OUTLIERS, _FAR = 10, 5.0


@dataclass(frozen=True)
class TailGap:
    """The widest gap in a tail. `count` values lie beyond it."""

    count: int
    is_far: bool
    p: float


def tail_gap(tail: Floats, middle: float, spread: float) -> TailGap | None:
    """Test the most extreme values of a column, given from the furthest inwards."""
    distances = np.abs(tail - middle) + spread
    if not 0 < spread < math.inf or not np.isfinite(distances).all():
        return None
    # In a power-law tail, these scaled gaps are alike and exponential (Hill, 1975).
    ratios = distances[:-1] / distances[1:]
    gaps = np.log(ratios) * np.arange(1, len(distances))
    widest = int(np.where(ratios >= 2, gaps, 0)[:_MOST_OUTLIERS].argmax())
    rest = gaps[widest + 1 :]
    p = (1 + gaps[widest] / max(rest.sum(), 1e-9)) ** -len(rest)
    is_far = ratios[widest] >= 2 and distances[widest] > _FAR * spread
    return TailGap(widest + 1, bool(is_far), bonferroni(p, _MOST_OUTLIERS))
