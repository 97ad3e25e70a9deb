"""How fast the robot may go, and still stop short of all that its lidar has seen or has not looked at.

The robot is a disc, so turning on the spot is always safe.
"""

import math

import numpy as np

from robotrl.runtime.manifest import Chassis
from robotrl.runtime.mobility import Driving
from robotrl.runtime.wheeled.lidar import View
from robotrl.runtime.wheeled.pose import wrapped
from robotrl.runtime.wheeled_driver import TwistCommand

LOOKOUT = math.radians(60)  # to either side of the way that it goes, which must have been measured


class Brakes:
    def __init__(self, chassis: Chassis, driving: Driving, period: float) -> None:
        self._braking, self._period, self._latency = chassis.braking, period, driving.latency
        self._margin = driving.clearance / 2
        self._radius = chassis.radius + self._margin

    def limit(self, wanted: TwistCommand, moving: TwistCommand, view: View) -> tuple[TwistCommand, str]:
        """The command, and what holds it back, or "". `moving` is as measured."""
        if not wanted.speed:
            return wanted, ""
        sign = math.copysign(1, wanted.speed)
        way, side = (0.0, "ahead") if sign > 0 else (math.pi, "behind")
        middles, half_widths = view.gaps.T
        if (np.abs(wrapped(middles - way)) < half_widths + LOOKOUT).any():
            return wanted._replace(speed=0.0), f"a sector {side} that the lidar does not measure"

        # The wheels go on as they are for the latency, and a beam may be half a sweep older than it was dated.
        speed, unheeding = max(sign * moving.speed, 0.0), self._latency + view.sweep / 2
        seconds = unheeding + self._period + max(speed, abs(wanted.speed)) / self._braking
        turns = np.array([0, wanted.turn_rate, moving.turn_rate]) * seconds / 2  # an arc's chord turns by half
        spread = np.ptp(turns) / 2 + view.blur
        room = self._room(view, way + (turns.max() + turns.min()) / 2, spread) - self._margin
        allowed = min(
            self._fastest(room, unheeding + self._period), self._fastest(room - speed * unheeding, self._period)
        )
        if allowed >= abs(wanted.speed):
            return wanted, ""
        return wanted._replace(speed=sign * allowed), f"an obstacle {side}"

    def _room(self, view: View, way: float, spread: float) -> float:
        """How far the disc can go in any direction within `spread` of `way`, before it touches a return."""
        angles = np.maximum(np.abs(wrapped(view.bearings - way)) - spread, 0)
        along, across = view.distances * np.cos(angles), view.distances * np.sin(angles)
        met = (along > 0) & (across < self._radius)
        return float((along[met] - np.sqrt(self._radius**2 - across[met] ** 2)).min(initial=math.inf))

    def _fastest(self, room: float, seconds: float) -> float:
        """The speed that can be kept for so long, and then be braked away, within `room`."""
        return self._braking * (math.sqrt(seconds**2 + 2 * max(room, 0.0) / self._braking) - seconds)
