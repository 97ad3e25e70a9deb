"""The length of the best way to a goal from everywhere in many rooms. Grids are [x, y, rooms]."""

import numpy as np
from numpy.typing import NDArray

from robotrl.runtime.signals import Array

SETTLED = 0.01  # cells
FILLED_CELLS, FILL_COST = 3, 2.5


def clearances(x: Array, y: Array, boxes: Array, posts: Array) -> Array:
    """From each point to the nearest surface, and zero inside. The rooms are the points' last axis."""
    squared = np.full(np.broadcast_shapes(x.shape, y.shape, boxes.shape[:1]), np.inf, np.float32)
    for middle_x, middle_y, yaw, long, wide in boxes.transpose(1, 2, 0):
        dx, dy, cos, sin = x - middle_x, y - middle_y, np.cos(yaw), np.sin(yaw)
        along, across = np.maximum(abs(dx * cos + dy * sin) - long, 0), np.maximum(abs(dy * cos - dx * sin) - wide, 0)
        np.minimum(squared, along * along + across * across, out=squared)
    nearest = np.sqrt(squared)
    for middle_x, middle_y, radius in posts.transpose(1, 2, 0):
        np.minimum(nearest, np.sqrt((x - middle_x) ** 2 + (y - middle_y) ** 2) - radius, out=nearest)
    return nearest.clip(0)


def route_lengths(cost: Array, goal_x: NDArray[np.intp], goal_y: NDArray[np.intp]) -> Array:
    """In cells, each weighed by its `cost`; infinite where there is no way. Steps go in 16 directions.

    A sweep carries lengths across the whole grid, so a few in each direction settle them.
    """
    lengths = np.full_like(cost, np.inf)
    lengths[goal_x, goal_y, np.arange(cost.shape[2])] = 0
    while True:
        before = lengths.copy()
        for known, price in ((lengths, cost), (lengths.swapaxes(0, 1), cost.swapaxes(0, 1))):
            _sweep(known, price)
            _sweep(known[::-1], price[::-1])
        if not (lengths < before - SETTLED).any():
            return lengths


def filled(lengths: Array) -> Array:
    """Finite everywhere, and rising into the blocked cells near a way, so that it can be interpolated."""
    result = lengths.copy()
    for _ in range(FILLED_CELLS):
        wide = np.pad(result, ((1, 1), (1, 1), (0, 0)), constant_values=np.inf)
        beside = np.minimum(np.minimum(wide[2:, 1:-1], wide[:-2, 1:-1]), np.minimum(wide[1:-1, 2:], wide[1:-1, :-2]))
        np.copyto(result, beside + FILL_COST, where=np.isinf(result))
    blocked = np.isinf(result)
    return np.where(blocked, result.max(axis=(0, 1), where=~blocked, initial=0), result)


def _sweep(lengths: Array, cost: Array) -> None:
    for row in range(2, len(lengths)):
        here, last, second, price = lengths[row, 1:-1], lengths[row - 1], lengths[row - 2], cost[row, 1:-1]
        np.minimum(here, last[1:-1] + price, out=here)
        np.minimum(here, np.minimum(last[2:], last[:-2]) + 2**0.5 * price, out=here)
        np.minimum(here, np.minimum(second[2:], second[:-2]) + 5**0.5 * price, out=here)
