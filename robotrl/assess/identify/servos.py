"""What an arm's servos make of their targets, for many windows and candidates at once."""

from collections.abc import Sequence

import numpy as np

from robotrl.assess.identify.model import LONGEST_DELAY
from robotrl.assess.identify.windows import Series
from robotrl.robots.servo import follow
from robotrl.runtime.signals import Array

LEAD = 1.6  # seconds. On which side of its play a shaft lies was settled by the last large move
TICK, EARLY_TICK = 0.001, 0.02  # a servo reaches a new target in a few milliseconds


def servo_targets(targets: Sequence[Series], edges: Array, top_speed: Array, play: Array) -> Array:
    """Means between `edges`, as [windows, candidates, steps, joints]. All but `targets` have a row a candidate.

    The delay is in `edges`, and so comes last. That gives the same, and keeps the result smooth in it.
    """
    early = np.arange(-LEAD, -LONGEST_DELAY - EARLY_TICK, EARLY_TICK)
    ticks = np.concatenate([early, np.arange(early[-1] + EARLY_TICK, edges.max() + 2 * TICK, TICK)])
    asked = np.array([series.means(ticks) for series in targets])[:, None]
    shafts = np.empty((len(targets), len(edges), *asked.shape[2:]))
    setpoint = shaft = asked[:, :, 0]
    for tick, seconds in enumerate(np.diff(ticks)):
        setpoint, shaft = follow(setpoint, shaft, asked[:, :, tick], top_speed * seconds, play)
        shafts[:, :, tick] = shaft
    return np.array(
        [[Series(ticks[:-1], one).means(own) for one, own in zip(row, edges, strict=True)] for row in shafts]
    )
