"""From the network's output to the robot's commands."""

import numpy as np
import torch
from torch import Tensor

from robotrl.networks.observe import Part, Signals
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import SCALAR, Mirror, find_symmetry
from robotrl.runtime.signals import Array


class Actuator(Part):
    """`mirror` gives the number of actions, and what a mirror does to them."""

    outputs: tuple[str, ...]
    mirror: Mirror

    @property
    def memory_size(self) -> int:
        return len(self.mirror)

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        """The commands, and what terms will next see as `last_action`. A term may provide `joint_offset`."""
        raise NotImplementedError

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        """The action that comes nearest to giving `commands`, for learning from demonstrations."""
        raise NotImplementedError


class JointTargets(Actuator):
    """Position targets round the default pose and an `offset`, kept within the joints' ranges.

    A wheel's target is a speed instead, within its motor's.
    """

    is_wheel: Tensor
    default_pos: Tensor
    scale: Tensor
    lowest: Tensor
    highest: Tensor

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        self.mirror = find_symmetry(robot).joints
        self.constant("default_pos", robot.default_joint_pos)
        self.constant("scale", robot.action_scale)
        self.constant("lowest", np.where(robot.is_wheel, -robot.max_speed, robot.joint_pos_min))
        self.constant("highest", np.where(robot.is_wheel, robot.max_speed, robot.joint_pos_max))
        self.constant("is_wheel", robot.is_wheel)
        self.outputs = ("joint_pos_target", "joint_vel_target") if robot.wheels else ("joint_pos_target",)

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        """The commands, and the whole action that they amount to, with the offset and the clipping."""
        target = torch.minimum(
            torch.maximum(self.default_pos + offset + self.scale * action, self.lowest), self.highest
        )
        commands = {"joint_pos_target": target}
        if "joint_vel_target" in self.outputs:
            commands = {"joint_pos_target": target * (1 - self.is_wheel), "joint_vel_target": target * self.is_wheel}
        return commands, (target - self.default_pos) / self.scale

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        return (join_targets(commands, self.is_wheel) - self.default_pos - offset) / self.scale


def join_targets(commands: Signals, is_wheel: Tensor) -> Tensor:
    """What an engine takes: an angle for each joint, but a speed for each wheel."""
    if "joint_vel_target" not in commands:
        return commands["joint_pos_target"]
    return torch.where(is_wheel > 0, commands["joint_vel_target"], commands["joint_pos_target"])


class BoxAction(Actuator):
    """A Gymnasium action. -1 and 1 are its bounds where it has both; otherwise it is taken as it is."""

    outputs = ("action",)
    middle: Tensor
    reach: Tensor
    lowest: Tensor
    highest: Tensor

    def __init__(self, low: Array, high: Array) -> None:
        super().__init__()
        low, high = (np.clip(np.asarray(bound, float), -1e30, 1e30) for bound in (low, high))
        bounded = (high - low < 1e29) & (high > low)
        self.mirror = SCALAR * len(low)
        self.constant("middle", np.where(bounded, (low + high) / 2, 0))
        self.constant("reach", np.where(bounded, (high - low) / 2, 1))
        self.constant("lowest", low)
        self.constant("highest", high)

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        commands = {
            "action": torch.minimum(torch.maximum(self.middle + self.reach * action, self.lowest), self.highest)
        }
        return commands, self.action_for(commands, offset)

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        return (commands["action"] - self.middle) / self.reach
