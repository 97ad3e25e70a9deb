"""Walls and clutter on a scene's floor."""

from dataclasses import dataclass
from typing import ClassVar

import mujoco
import numpy as np

from robotrl.runtime.signals import Array

PARKING_DEPTH = 50.0  # metres
OWN_BIT = 1 << 30  # of the contact masks, so that furniture touches the robot, but not the floor or itself
COLOUR = (0.72, 0.66, 0.56, 1)


@dataclass(frozen=True, eq=False)
class Furniture:
    """Upright solids. They are the model's last bodies and shapes, boxes first, and each can be moved as a mocap."""

    boxes: Array  # rows of x, y, yaw, and half of the size along the box's own x and y
    posts: Array  # rows of x, y, radius
    height: float = 0.5
    parked: bool = False  # out of reach and sight, until an engine gives each world a room of its own
    soft: ClassVar[bool] = False

    @staticmethod
    def stock(boxes: int, posts: int, largest: float, height: float) -> "Furniture":
        """Compiled at its `largest` half size, so that MuJoCo's bounds hold for any size that it is given later."""
        box, post = [0, 0, 0, largest, largest], [0, 0, largest]
        return Furniture(np.tile(box, (boxes, 1)), np.tile(post, (posts, 1)), height, parked=True)

    def __len__(self) -> int:
        return len(self.boxes) + len(self.posts)

    def replace(self, floor: mujoco.MjsGeom, spec: mujoco.MjSpec) -> None:
        for shape in (shape for body in spec.bodies[1:] for shape in body.geoms):
            shape.conaffinity |= OWN_BIT * bool(shape.contype or shape.conaffinity)
        half, kinds = self.height / 2, mujoco.mjtGeom
        solids = [(kinds.mjGEOM_BOX, x, y, yaw, [long, wide, half]) for x, y, yaw, long, wide in self.boxes]
        solids += [(kinds.mjGEOM_CYLINDER, x, y, 0, [radius, half, 0]) for x, y, radius in self.posts]
        for kind, x, y, yaw, size in solids:
            place, turn = [x, y, half - PARKING_DEPTH * self.parked], [np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]
            body = spec.worldbody.add_body(mocap=True, pos=place, quat=turn)
            body.add_geom(type=kind, size=size, group=0, rgba=COLOUR, contype=OWN_BIT, conaffinity=0)
