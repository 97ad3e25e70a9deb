"""An arm's cameras, as robot.yaml describes them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import mujoco
import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.robots.rigid import quat_of
from robotrl.runtime.manifest import View
from robotrl.runtime.rotations import rotation_matrix
from robotrl.runtime.signals import Array
from robotrl.settings import Bounds, Checked

Point = Annotated[tuple[float, float, float], Bounds(-100, 100)]
TO_MUJOCO = (1, -1, -1)  # whose cameras look along -z, with y up


@dataclass(frozen=True)
class Camera(Checked):
    """A pinhole with square pixels. Its points are in the base's frame, or in the tool site's if it is `on_tool`."""

    pos: Point
    look_at: Point
    fovy_deg: Annotated[float, Bounds(1, 179)] = 45.0  # from the picture's top to its bottom
    up: Point = (0.0, 0.0, 1.0)
    on_tool: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.linalg.norm(np.cross(np.subtract(self.look_at, self.pos), self.up)) < 1e-6:
            raise InputError("a camera's look_at must differ from its pos, and not lie straight along its `up`")

    @property
    def frame(self) -> Array:
        """4 x 4, from the camera to what it is fixed to. Its axes are the picture's right and down, and ahead."""
        ahead = np.subtract(self.look_at, self.pos)
        right = np.cross(ahead, self.up)
        axes, frame = np.column_stack([right, np.cross(ahead, right), ahead]), np.eye(4)
        frame[:3, :3], frame[:3, 3] = axes / np.linalg.norm(axes, axis=0), self.pos
        return frame

    @property
    def half_height(self) -> float:
        """Of what it sees at a distance of 1."""
        return float(np.tan(np.radians(self.fovy_deg) / 2))

    def view(self, model: mujoco.MjModel, tool: str) -> View:
        """As a policy's manifest has it."""
        site = model.site(tool)
        turn, shift = (rotation_matrix(site.quat), site.pos) if self.on_tool else (np.eye(3), np.zeros(3))
        body = (model.body(site.bodyid[0]).name or tool) if self.on_tool else ""
        w, x, y, z = quat_of(turn @ self.frame[:3, :3] * TO_MUJOCO).tolist()
        return View(self.fovy_deg, tuple((turn @ self.pos + shift).tolist()), (w, x, y, z), body)

    @staticmethod
    def of_view(view: View, model: mujoco.MjModel, tool: str) -> "Camera":
        site = model.site(tool)
        if view.body not in ("", model.body(site.bodyid[0]).name or tool):
            raise InputError(f"a simulated camera is fixed to the base or to the tool's body, not to {view.body!r}")
        turn, shift = (rotation_matrix(site.quat), site.pos) if view.body else (np.eye(3), np.zeros(3))
        _, up, back = (turn.T @ rotation_matrix(np.array(view.quat))).T
        pos = (view.pos - shift) @ turn
        return Camera(tuple(pos), tuple(pos - back), view.fovy_deg, tuple(up), bool(view.body))


def check_cameras(cameras: Mapping[str, Camera], kind: str, source: object) -> None:
    if cameras and kind != "arm":
        raise InputError(f"{source}: only an arm's cameras can be simulated")
    if odd := [name for name in cameras if not re.fullmatch(r"\w+", name, re.ASCII)]:
        raise InputError(f"{source}: a camera's name may have only letters, digits and _, not {odd[0]!r}")


def camera_name(cameras: Mapping[str, Camera], name: str, robot: str) -> str:
    """No name means the first."""
    if not cameras:
        raise InputError(f"{robot} has no camera: describe one under `cameras` in its robot.yaml")
    if name and name not in cameras:
        raise unknown(f"camera of {robot}", name, cameras)
    return name or next(iter(cameras))
