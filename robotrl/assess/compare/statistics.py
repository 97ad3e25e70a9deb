"""What several seeds say together."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robotrl.runtime.signals import Array

RESAMPLES = 2000
CONFIDENCE = 0.95
GRID_POINTS = 200


class Estimate(NamedTuple):
    iqm: float
    low: float  # of the interval; NaN for one seed
    high: float


def interquartile_mean(values: Array) -> Array:
    """Along the last axis, without the lowest and the highest quarter, each rounded down."""
    cut = values.shape[-1] // 4
    return np.sort(values)[..., cut : values.shape[-1] - cut].mean(axis=-1)


def estimate(values: Array) -> Estimate:
    """From one value a seed, by the percentile bootstrap. The same values always give the same interval."""
    if len(values) == 1:
        return Estimate(float(values[0]), math.nan, math.nan)
    drawn = np.random.default_rng(0).choice(np.sort(values), (RESAMPLES, len(values)))
    low, high = np.quantile(interquartile_mean(drawn), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(float(interquartile_mean(values)), float(low), float(high))


def band(runs: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Places, and an `Estimate` for each, over the stretch that all the runs' x cover. Nothing is extrapolated."""
    first, last = max(x[0] for x, _ in runs), min(x[-1] for x, _ in runs)
    grid = np.linspace(first, last, GRID_POINTS if first < last else int(first == last))
    values = np.column_stack([np.interp(grid, x, y) for x, y in runs])
    return grid, np.reshape([estimate(seeds) for seeds in values], (-1, 3))


def first_reached(x: Array, values: Array, target: float, falling: bool) -> float:
    """Infinite if never, so that a median counts that run as the slowest."""
    reached = np.flatnonzero(values <= target if falling else values >= target)
    return float(x[reached[0]]) if len(reached) else math.inf
