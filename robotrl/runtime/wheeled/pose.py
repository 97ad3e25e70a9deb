"""Where a robot stands on the floor."""

import math
from typing import NamedTuple

from robotrl.runtime.mobility import Mounting
from robotrl.runtime.signals import Array


class Pose(NamedTuple):
    x: float
    y: float
    heading: float

    def of(self, forward: float, left: float) -> tuple[float, float]:
        """A point on the robot, in the world's frame."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return self.x + cos * forward - sin * left, self.y + sin * forward + cos * left

    def directions(self, mounting: Mounting, angles: Array) -> Array:
        """Of a lidar's beams, in the world's frame."""
        return self.heading + math.radians(mounting.yaw_deg) + (-angles if mounting.upside_down else angles)


def heading_of(quat: Array) -> float:
    w, x, y, z = quat.tolist()
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def wrapped(angles: Array) -> Array:
    return (angles + math.pi) % math.tau - math.pi
