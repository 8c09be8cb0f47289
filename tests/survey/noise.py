"""Tables in which there is nothing to find."""

from datetime import datetime

import numpy as np
import polars as pl


def noise(seed):
    """A time series, a table of events or a table without times, of independent and often skewed columns."""
    rng = np.random.default_rng(seed)
    height = int(rng.choice([100, 500, 2_000, 10_000]))
    draws = [
        lambda: rng.normal(50, 5, height),
        lambda: rng.uniform(0, 1, height),
        lambda: rng.lognormal(3, 1, height),
        lambda: rng.exponential(20, height),
        lambda: rng.gamma(0.5, 10, height),
        lambda: rng.pareto(2.5, height) + 1,
        lambda: rng.poisson(rng.choice([0.3, 4, 80]), height),
        lambda: rng.standard_t(5, height),
    ]
    columns = {f"m{i}": draws[rng.integers(len(draws))]() for i in range(rng.integers(1, 7))}
    shape = seed % 3
    if shape:
        for i in range(rng.integers(3, 5)):
            kinds = rng.integers(2, 9)
            columns[f"c{i}"] = rng.choice(
                [f"k{k}" for k in range(kinds)], height, p=rng.dirichlet([3] * kinds)
            )
    if shape < 2:
        seconds = (
            np.sort(rng.integers(0, 200 * 86_400, height))
            if shape
            else np.arange(height) * rng.choice([300, 3_600])
        )
        columns["time"] = np.datetime64(datetime(2025, 1, 1)) + seconds * np.timedelta64(1, "s")
    return pl.DataFrame(columns)
