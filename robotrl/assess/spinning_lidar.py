"""A lidar in a MuJoCo scene, with the habits of the two that a TurtleBot3 comes with."""

import math
from typing import Literal

import mujoco
import numpy as np

from robotrl.runtime.mobility import Mounting
from robotrl.runtime.signals import Array
from robotrl.runtime.wheeled.laser import Laser
from robotrl.runtime.wheeled.pose import Pose

# lds-01 has 360 beams from angle zero. lds-02 has another count and first angle at every turn, and drops some beams.
Habit = Literal["lds-01", "lds-02"]

SWEEP, PARTS = 0.2, 4  # seconds for a turn, which is cast in so many parts, each from where the robot is by then
NEAREST = 0.12  # metres
VARYING_BEAMS, DROPPED = (200, 260), 0.03
FURNITURE = np.array([1, 0, 0, 0, 0, 0], np.uint8)  # of the groups of shapes


class SpinningLidar:
    """Whatever is out of its range, too near or too far, reads as 0."""

    def __init__(self, habit: Habit, mounting: Mounting, farthest: float, deviation: float, seed: int) -> None:
        self._habit, self._mounting, self._farthest, self._deviation = habit, mounting, farthest, deviation
        self._random = np.random.default_rng(seed)
        self.newest: Laser | None = None  # whose `arrived` is the simulator's time
        self._begin_turn()

    def advance(self, model: mujoco.MjModel, data: mujoco.MjData, pose: Pose, height: float, now: float) -> None:
        """Cast the next part."""
        mounting, part, count = self._mounting, len(self._parts), len(self._angles)
        directions = pose.directions(mounting, self._angles[part * count // PARTS : (part + 1) * count // PARTS])
        eye, rays = np.array([*pose.of(mounting.x, mounting.y), height]), np.zeros((len(directions), 3))
        rays[:, 0], rays[:, 1] = np.cos(directions), np.sin(directions)
        ranges, met = np.zeros(len(rays)), np.zeros(len(rays), np.int32)
        mujoco.mj_multiRay(model, data, eye, rays.ravel(), FURNITURE, True, -1, met, ranges, None, len(rays), 1e6)
        self._parts.append(ranges)
        if len(self._parts) == PARTS:
            ranges = np.concatenate(self._parts) + self._random.normal(0, self._deviation, count)
            ranges[(ranges < NEAREST) | (ranges > self._farthest)] = 0.0
            if self._habit == "lds-02":
                ranges[self._random.random(len(ranges)) < DROPPED] = math.nan
            self.newest = Laser(self._angles, ranges, NEAREST, self._farthest, now, sweep=SWEEP, mounting=mounting)
            self._begin_turn()

    def _begin_turn(self) -> None:
        count, first = 360, 0.0
        if self._habit == "lds-02":
            count, first = int(self._random.integers(*VARYING_BEAMS)), self._random.uniform(-math.pi, math.pi)
        self._angles = first + np.arange(count) * math.tau / count
        self._parts: list[Array] = []
