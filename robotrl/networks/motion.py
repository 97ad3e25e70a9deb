"""Terms for following a reference motion, which is a table inside the policy with a row for each control step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from robotrl.networks.observe import Part, Signals, Term
from robotrl.networks.rotations import Rotations
from robotrl.robots.description import Robot
from robotrl.robots.size import hip_height, leg_joints
from robotrl.robots.symmetry import SCALAR
from robotrl.runtime.manifest import GRAVITY
from robotrl.runtime.signals import Array

FIRST_FRAME = "first_frame"  # a cue that only training gives, with an episode's first observation
# Radians of an ankle's roll and pitch, for a radian of lean, and for a radian in the time of a pendulum hip high.
LEAN_GAIN, SPIN_GAIN = (2.0, 2.7), (0.4, 0.6)
HIGHEST_ANKLE = 0.25  # of the hips' height

Rows = TypeVar("Rows")


@dataclass(frozen=True)
class Frame(Generic[Rows]):
    """Each is [rows, some]. Vectors are in the body frame, but for `root_vel`."""

    joint_pos: Rows
    joint_vel: Rows
    up: Rows
    height: Rows
    body_vel: Rows
    gyro: Rows
    foot_height: Rows
    planted: Rows  # 1 for each foot that stands on the floor
    outlook: Rows  # the time, and what comes soon
    target: Rows  # that leads into this frame
    target_change: Rows
    next_offset: Rows  # the following frame's target, from the default pose
    root_vel: Rows
    inverse_quat: Rows
    turn: Rows  # cosine and sine of the heading that a loop has gained when it goes round
    forget: Rows  # share of the heading's error that is given up
    following: Rows  # the next frame's number


class Table(Part):
    """Some columns of a reference, looked up by frame."""

    rows: Tensor

    def __init__(self, reference: Frame[Array], names: Sequence[str]) -> None:
        super().__init__()
        self.widths = {name: getattr(reference, name).shape[1] for name in names}
        self.last = len(reference.following) - 1
        self.constant("rows", np.column_stack([getattr(reference, name) for name in names]))

    def forward(self, frame: Tensor) -> dict[str, Tensor]:
        """`frame` is [N, 1]."""
        found = self.rows.index_select(0, frame[:, 0].clamp(0, self.last).long())
        return dict(zip(self.widths, found.split(list(self.widths.values()), dim=1), strict=True))


class Compass(Part):
    """Which way the motion is laid in the world: as the robot faces at its first step, when `laid` is zeros."""

    def __init__(self) -> None:
        super().__init__()
        self.rotations = Rotations()

    def forward(self, quat: Tensor, laid: Tensor, frame: Signals) -> tuple[Tensor, Tensor]:
        """The cosine and sine of the heading's error, and the next `laid`."""
        w, _, _, z = self.rotations.multiply(quat, frame["inverse_quat"]).split(1, dim=1)
        facing = _unit(torch.cat([w * w - z * z, 2 * w * z], dim=1))
        laid = _unit(laid + frame["forget"] * facing)
        return _turned(facing, laid[:, :1], -laid[:, 1:]), _turned(laid, frame["turn"][:, :1], frame["turn"][:, 1:])


class Playhead(Term):
    """The frame's number. It stays at the last one, or goes round a loop."""

    provides = "frame"
    memory_size = 1
    mirror = SCALAR

    def __init__(self, reference: Frame[Array]) -> None:
        super().__init__()
        self.table = Table(reference, ["following"])

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return memory + signals[FIRST_FRAME] if FIRST_FRAME in signals else memory

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        return self.table(signals["frame"])["following"]


class HeadingError(Term):
    """Its sine."""

    signals = ("imu_quat",)
    memory_size = 2
    mirror = SCALAR

    def __init__(self, reference: Frame[Array]) -> None:
        super().__init__()
        self.table, self.compass = Table(reference, ["inverse_quat", "turn", "forget"]), Compass()

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return self.compass(signals["imu_quat"], memory, self.table(signals["frame"]))[0][:, 1:]

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        return self.compass(signals["imu_quat"], memory, self.table(signals["frame"]))[1]


class Wanted(Term):
    """How far the joints and the lean are from the reference, and what else it asks for."""

    signals = ("joint_pos", "imu_quat")
    has_angle: Tensor

    def __init__(self, reference: Frame[Array], is_wheel: np.ndarray) -> None:
        super().__init__()
        self.table = Table(reference, ["joint_pos", "up", "height", "body_vel", "gyro", "foot_height", "outlook"])
        self.rotations, self.mirror = Rotations(), SCALAR * sum(self.table.widths.values())
        self.constant("has_angle", ~is_wheel)

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        joint_pos, up, *rest = self.table(signals["frame"]).values()
        errors = joint_pos - signals["joint_pos"] * self.has_angle, up - self.rotations.up(signals["imu_quat"])
        return torch.cat([*errors, *rest], dim=1)


class Playback(Term):
    """The reference's own targets, which the network corrects."""

    provides = "joint_offset"

    def __init__(self, reference: Frame[Array]) -> None:
        super().__init__()
        self.table = Table(reference, ["next_offset"])
        self.mirror = SCALAR * self.table.widths["next_offset"]

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return self.table(signals["frame"])["next_offset"]


class Ankles(Term):
    """On two feet, whose motors alone are too soft to stand on: a planted foot's ankle presses against a wrong lean.

    Like the reference's targets, which it adds to, it is a start for the network to correct.
    """

    signals = ("imu_quat", "imu_gyro")
    provides = "joint_offset"
    gains: Tensor  # [6, joints], from the errors of the up vector and the gyro
    ankles: Tensor  # [feet, joints]

    def __init__(self, reference: Frame[Array], robot: Robot) -> None:
        super().__init__()
        self.table, self.rotations = Table(reference, ["up", "gyro", "planted"]), Rotations()
        self.mirror, sensed = SCALAR * len(robot.joints), np.zeros((6, 2))
        sensed[1, 0], sensed[0, 1] = LEAN_GAIN[0], -LEAN_GAIN[1]
        sensed[3, 0], sensed[4, 1] = np.multiply(SPIN_GAIN, math.sqrt(hip_height(robot) / GRAVITY))
        self.constant("gains", sensed @ robot.rest.xaxis[robot.joint_ids, :2].T)
        legs = np.array([np.isin(robot.joint_ids, leg) for leg in leg_joints(robot)])
        heights = robot.rest.xanchor[robot.joint_ids, 2] + robot.standing_height
        self.constant("ankles", legs & (heights < HIGHEST_ANKLE * hip_height(robot)))

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        up, gyro, planted = self.table(signals["frame"]).values()
        errors = torch.cat([self.rotations.up(signals["imu_quat"]) - up, signals["imu_gyro"] - gyro], dim=1)
        return signals["joint_offset"] + (errors @ self.gains) * (planted @ self.ankles)


class LastEstimate(Term):
    """The network's own guess at the error in its velocity, which it can so refine from step to step."""

    mirror = SCALAR * 3

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return signals["last_estimate"]


def _unit(vectors: Tensor) -> Tensor:
    return vectors * ((vectors * vectors).sum(dim=1, keepdim=True) + 1e-18).rsqrt()


def _turned(vectors: Tensor, cosine: Tensor, sine: Tensor) -> Tensor:
    x, y = vectors.split(1, dim=1)
    return torch.cat([x * cosine - y * sine, x * sine + y * cosine], dim=1)
