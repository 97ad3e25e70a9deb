"""Whether a wheeled robot is on its way, has arrived, or is getting nowhere."""

import math

from robotrl.runtime.signals import Array

LEAVING = 1.5  # goal radii from which it sets out again, so that it does not hunt at the edge
PROGRESS = 0.05  # metres


class Journey:
    def __init__(self, radius: float, patience: float) -> None:
        self._radius, self._patience = radius, patience
        self.arrived = self.under_way = False
        self.nearest = math.inf  # that it has come
        self._goal, self._gained_at = (math.inf, math.inf), 0.0

    def advance(self, here: Array, goal: Array, now: float) -> None:
        distance, moved = math.dist(here[:2], goal[:2]), math.dist(goal[:2], self._goal) > self._radius
        if moved or not self.under_way or distance < self.nearest - PROGRESS:
            self._goal, self.nearest, self._gained_at = (goal[0], goal[1]), distance, now
        self.arrived = distance <= self._radius * (LEAVING if self.arrived else 1)
        self.under_way = not self.arrived

    def is_stuck(self, now: float) -> bool:
        return self.under_way and now - self._gained_at > self._patience
