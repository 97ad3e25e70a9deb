"""The room that one simulated wheeled robot is in."""

import dataclasses
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np

from robotrl.robots.rooms import RoomSettings, draw_rooms
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.signals import Array
from robotrl.settings import Bounds, Checked, Positive, from_mapping


class Room(NamedTuple):
    """As a row of `Rooms`, but the origin is where the robot starts."""

    boxes: Array
    posts: Array
    goal: Array  # that can be reached
    spots: Array
    seed: int = 0


@dataclass(frozen=True)
class Premises(Checked):
    """What kind of room, under the names that the tasks give these settings."""

    rooms: RoomSettings = field(default_factory=RoomSettings)
    people: dict[str, Any] = field(default_factory=dict)  # their settings; without any, there is nobody
    scan_range: Annotated[Positive, Bounds(high=1000)] = 3.5

    @staticmethod
    def of(manifest: Manifest | None) -> "Premises":
        """Such as the policy was trained in."""
        if manifest is None:
            return Premises()
        values = {name: value for name, value in manifest.task_settings.items() if name in ("rooms", "people")}
        values |= {"scan_range": manifest.scan_range} if manifest.scan_range else {}
        return from_mapping(Premises, values, "the policy's task_settings")

    def with_people(self, count: int | None) -> "Premises":
        if count is None:
            return self
        return dataclasses.replace(self, people=self.people | {"count": count} if count else {})

    def draw(self, radius: float, seed: int, count: int = 1) -> list[Room]:
        rooms, drawn = draw_rooms(self.rooms, radius, count, seed), []
        for i, (start, *_) in enumerate(rooms.starts):
            boxes, posts, goal, spots = (np.array(part[i], float) for part in (*rooms[:3], rooms.spots))
            for places in (boxes, posts, goal, spots):
                places[..., :2] -= start
            drawn.append(Room(boxes, posts, np.append(goal, 0.0), spots, (seed + i) % 2**32))
        return drawn
