"""The true state of every world, beside the frame of the reference that it should be in."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from robotrl.engines.protocol import State
from robotrl.networks.motion import Compass, Frame, Table
from robotrl.robots.description import Robot
from robotrl.runtime.signals import Array
from robotrl.tasks.world import World

LAG_SECONDS = 1.0  # lost ground is forgotten with this time constant
MOVING = 0.1  # radians of travel, from which a joint counts as one that moves


class MimicWorld(World):
    CARRIED = (*World.CARRIED, "frame", "laid", "lag")

    wanted: Frame[Tensor]
    joint_error: Tensor  # radians
    velocity_error: Tensor
    height_error: Tensor  # in hips' heights
    heading_error: Tensor  # cosine and sine

    def __init__(
        self, robot: Robot, reference: Frame[Array], worlds: int, control_hz: float, device: torch.device
    ) -> None:
        super().__init__(robot, worlds, control_hz, device)
        self.table, self._compass = Table(reference, list(vars(reference))).to(device), Compass().to(device)
        moving = np.ptp(reference.joint_pos, axis=0) / robot.joint_unit > MOVING
        moving = moving if moving.any() else ~robot.is_wheel
        self.moving_share = torch.tensor(moving / moving.sum(), dtype=torch.float32, device=device)
        # `first_frame` is set for a world that is about to restart.
        self.frame, self.first_frame = torch.zeros(2, worlds, 1, device=device)
        self.laid = torch.zeros(worlds, 2, device=device)  # the truth of the policy's compass
        self.lag = torch.zeros(worlds, 2, device=device)  # metres of ground lately lost against the reference

    def update(self, state: State, target: Tensor, fresh: Tensor, reported: Mapping[str, Tensor] | None = None) -> None:
        super().update(state, target, fresh, reported)
        continuing, period = ~fresh[:, None], 1 / self.control_hz
        self.frame.copy_(torch.where(continuing, self.table(self.frame)["following"], self.first_frame))
        columns = self.table(self.frame)
        self.wanted = wanted = Frame(**columns)
        self.heading_error, laid = self._compass(state.base_quat, self.laid * continuing, columns)
        self.laid.copy_(laid)
        self.joint_error = (self.joint_angle - wanted.joint_pos) / self.joint_unit
        self.velocity_error = self.body_vel - wanted.body_vel
        self.height_error = (self.base_height - wanted.height[:, 0]) / self.hip_height
        self.lag.mul_(1 - period / LAG_SECONDS).add_(self.velocity_error[:, :2], alpha=period).mul_(continuing)
