"""The upright cylinders that a stream of MarkerArray describes."""

import math
from typing import NamedTuple

import numpy as np
from visualization_msgs.msg import Marker

from robotrl.drivers.ros.frames import Frames, turn_of
from robotrl.drivers.ros.messages import wxyz, xyz
from robotrl.runtime.guards import LARGEST_SIGNAL
from robotrl.runtime.signals import Array

SOLIDS = (Marker.CYLINDER, Marker.CUBE, Marker.SPHERE)
MOST_MARKERS = 2000


class _Solid(NamedTuple):
    cylinder: Array | str  # x, y and radius; or why it has none
    until: float


class Markers:
    """As in RViz, a marker lasts for its lifetime, or until it is replaced or deleted. Only solids count."""

    def __init__(self, frames: Frames, world_frame: str) -> None:
        self._frames, self._world_frame = frames, world_frame
        self._solids: dict[tuple[str, int], _Solid] = {}

    def note(self, marker: Marker, now: float) -> None:
        key = marker.ns, marker.id
        if marker.action == Marker.DELETEALL:
            self._solids = {other: solid for other, solid in self._solids.items() if marker.ns not in ("", other[0])}
        elif marker.action == Marker.DELETE or marker.type not in SOLIDS:
            self._solids.pop(key, None)
        elif key in self._solids or len(self._solids) <= MOST_MARKERS:
            lifetime = marker.lifetime.sec + marker.lifetime.nanosec / 1e9
            self._solids[key] = _Solid(self._cylinder(marker), now + (lifetime or math.inf))

    def cylinders(self, now: float) -> list[Array] | str:
        """Or why they cannot be told."""
        self._solids = {key: solid for key, solid in self._solids.items() if now <= solid.until}
        if len(self._solids) > MOST_MARKERS:
            return f"there are more than {MOST_MARKERS} obstacles"
        found = []
        for cylinder, _ in self._solids.values():
            if isinstance(cylinder, str):
                return cylinder
            found.append(cylinder)
        return found

    def _cylinder(self, marker: Marker) -> Array | str:
        """The narrowest about the marker's centre that holds it, or for a shape that leans, its box."""
        name = f"the obstacle {marker.ns[:100]!r} {marker.id}"
        if isinstance(found := self._frames.locate(marker.header.frame_id, self._world_frame), str):
            return f"{name} cannot be placed: {found}"
        quat, half = wxyz(marker.pose.orientation), np.abs(xyz(marker.scale)) / 2
        turn = found.turn @ (turn_of(quat) if quat.any() else np.eye(3))
        if marker.type == Marker.SPHERE:
            radius = half.max()
        elif marker.type == Marker.CYLINDER and abs(turn[2, 2]) > 0.9999:
            radius = half[:2].max()
        else:
            corners = half * [(1, 1, 1), (1, 1, -1), (1, -1, 1), (1, -1, -1)]
            radius = np.linalg.norm(corners @ turn[:2].T, axis=1).max()
        cylinder = np.array([*found.of(xyz(marker.pose.position))[:2], radius])
        return cylinder if (np.abs(cylinder) <= LARGEST_SIGNAL).all() else f"{name} has no finite pose and size"
