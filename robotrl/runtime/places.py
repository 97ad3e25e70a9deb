"""Places in the world's frame that come from outside the robot, and whether they can be believed."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.driver import Reading
from robotrl.runtime.guards import LARGEST_SIGNAL, QUATERNION_TOLERANCE
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import Array
from robotrl.runtime.step import Reply

Numbers = Sequence[float] | Array


class Box(NamedTuple):
    low: Array
    high: Array
    meaning: str  # completes "outside ..."

    @staticmethod
    def trained(policy: Policy, name: str) -> "Box | None":
        if (ranges := policy.manifest.command_ranges.get(name)) is None:
            return None
        if len(ranges) != 3:
            raise InputError(f"{policy.path} gives {len(ranges)} ranges of {name}, which has three components")
        low, high = np.array(ranges, float).T
        return Box(low, high, "what the policy was trained on")

    def clip(self, point: Array) -> Array:
        return np.minimum(np.maximum(point, self.low), self.high)

    def excess(self, name: str, point: Array, margin: float = 0.0) -> str:
        """Which coordinate is outside, or ""."""
        for axis, value, low, high in zip("xyz", point.tolist(), self.low, self.high, strict=True):
            if not low - margin <= value <= high + margin:
                return f"{name} has {axis} = {value:.3g} m, outside {self.meaning}: {low:.3g} to {high:.3g}"
        return ""


def wrong_frame(name: str, frame: str, world_frame: str) -> str:
    """An empty `frame` is taken for the world's."""
    if frame and frame.lstrip("/") != world_frame.lstrip("/"):
        return f"{name} is in the frame {frame[:100]!r}, and the profile's world_frame is {world_frame!r}"
    return ""


def unusable(name: str, values: Array, size: int, frame: str, world_frame: str) -> str:
    """Why these numbers mean nothing in the world's frame, or ""."""
    if values.shape != (size,) or not (np.abs(values) <= LARGEST_SIGNAL).all():
        return f"{name} must be {size} finite numbers, not {values.ravel()[: size + 1].tolist()}"
    return wrong_frame(name, frame, world_frame)


class Sighting:
    """A position from perception, or at size 7 a pose. One that cannot be used is passed over, so it grows old."""

    def __init__(self, name: str, size: int, world_frame: str) -> None:
        self.name, self._size, self._world_frame = name, size, world_frame
        self.newest: tuple[Array, float | None] | None = None  # and when it came; None for one that never ages
        self.problem = ""

    def see(self, values: Numbers, frame: str, now: float | None) -> Reply:
        seen = np.array(values, float)
        self.problem = unusable(self.name, seen, self._size, frame, self._world_frame)
        if not self.problem and len(quat := seen[3:]):
            if abs((length := np.linalg.norm(quat)) - 1) <= QUATERNION_TOLERANCE:
                quat /= length
            else:
                self.problem = f"the orientation of {self.name} has length {length:.3g}, so it is no rotation"
        if not self.problem:
            self.newest = seen, now
        return Reply(not self.problem, self.problem)

    def added_to(self, reading: Reading, now: float) -> Reading:
        """It overrules what the driver says."""
        signals, arrived = reading.signals, reading.arrived
        if (newest := self.newest) is not None:
            values, seen_at = newest
            signals = signals | {self.name: values}
            arrived = arrived | {self.name: now if seen_at is None else seen_at}
        missing = "; ".join(filter(None, [reading.missing, self.problem]))
        return dataclasses.replace(reading, signals=signals, arrived=arrived, missing=missing)
