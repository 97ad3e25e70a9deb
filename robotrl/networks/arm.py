"""What an arm's policy sees, and how it moves: in bounded steps of its own last target, so that it cannot jump."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from robotrl.networks.act import Actuator
from robotrl.networks.kinematics import Kinematics
from robotrl.networks.observe import Signals, Term
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import SCALAR

LARGEST_LEAD = 0.2  # radians by which a step may start ahead of its joint; a blocked joint must not wind up
NEAR = 0.02  # metres; gaps are also seen magnified, up to about this size


class PerJoint(Term):
    default_pos: Tensor

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        self.mirror = SCALAR * len(robot.joints)
        self.constant("default_pos", robot.default_joint_pos)


class LastTarget(PerJoint):
    """The target that the next step starts from, less the default pose. At a fresh start, the measured pose."""

    signals = ("joint_pos",)
    provides = "joint_offset"
    memory_size = 1  # 1 once started
    largest_lead: Tensor

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self.constant("largest_lead", LARGEST_LEAD * robot.joint_unit)

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        measured = signals["joint_pos"] - self.default_pos
        lead = torch.maximum(signals["last_action"] - measured, -self.largest_lead)
        return measured + memory * torch.minimum(lead, self.largest_lead)

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        return memory * 0 + 1


class Lead(PerJoint):
    """How far each joint is behind its target, which tells of its speed and of what it presses on."""

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return signals["joint_offset"] + self.default_pos - signals["joint_pos"]


class Gaps(Term):
    """The tool's height and direction, and the way from the tool to the first point, and from each to the next."""

    def __init__(self, robot: Robot, points: tuple[str, ...]) -> None:
        super().__init__()
        self.kinematics, self.points = Kinematics(robot), points
        self.signals = ("joint_pos", *points)
        self.mirror = SCALAR * (7 + 6 * len(points))

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        hand = self.kinematics(signals["joint_pos"])
        gaps = [hand.seen(to - start) for start, to in pairwise([hand.pos, *(signals[name] for name in self.points)])]
        direction = [hand.seen(hand.axes[:, :, 0]), hand.seen(hand.axes[:, :, 2])]
        return torch.cat([hand.pos[:, 2:], *direction, *gaps, *((gap / NEAR).tanh() for gap in gaps)], dim=1)


class JointSteps(Actuator):
    """An action of 1 moves a target by `largest_step`. `held` joints have no action, and go to their default."""

    outputs = ("joint_pos_target",)
    default_pos: Tensor
    lowest: Tensor
    highest: Tensor
    spread: Tensor  # [actions, joints]
    held: Tensor
    largest_step: Tensor

    def __init__(self, robot: Robot, largest_step: float, held: tuple[str, ...] = ()) -> None:
        super().__init__()
        is_held = np.isin(robot.joints, held)
        self.mirror = SCALAR * int((~is_held).sum())
        self.constant("largest_step", largest_step * robot.joint_unit)
        self.constant("default_pos", robot.default_joint_pos)
        self.constant("lowest", robot.joint_pos_min)
        self.constant("highest", robot.joint_pos_max)
        self.constant("spread", np.eye(len(is_held))[~is_held])
        self.constant("held", is_held)

    @property
    def memory_size(self) -> int:
        return len(self.default_pos)

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        step = (action @ self.spread - self.held * offset / self.largest_step).clamp(-1, 1) * self.largest_step
        target = torch.minimum(torch.maximum(self.default_pos + offset + step, self.lowest), self.highest)
        return {"joint_pos_target": target}, target - self.default_pos

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        step = commands["joint_pos_target"] - self.default_pos - offset
        return (step / self.largest_step).clamp(-1, 1) @ self.spread.T
