"""Terms for following a reference motion, which is a table inside the policy with a row for each control step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from robotrl.networks.observe import Part, Signals, Term
from robotrl.networks.rotations import Rotations
from robotrl.robots.symmetry import SCALAR
from robotrl.runtime.signals import Array

FIRST_FRAME = "first_frame"  # a cue that only training gives, with an episode's first observation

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


def _unit(vectors: Tensor) -> Tensor:
    return vectors * ((vectors * vectors).sum(dim=1, keepdim=True) + 1e-18).rsqrt()


def _turned(vectors: Tensor, cosine: Tensor, sine: Tensor) -> Tensor:
    x, y = vectors.split(1, dim=1)
    return torch.cat([x * cosine - y * sine, x * sine + y * cosine], dim=1)
