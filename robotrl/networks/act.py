"""From the network's output to the robot's commands."""

import torch
from torch import Tensor, nn

from robotrl.robots.description import Robot
from robotrl.robots.symmetry import find_symmetry


class JointTargets(nn.Module):
    """Position targets round the default pose and an `offset`, kept within the joints' ranges."""

    outputs = ("joint_pos_target",)
    default_pos: Tensor
    scale: Tensor
    lowest: Tensor
    highest: Tensor

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        self.mirror = find_symmetry(robot).joints
        for name, values in (
            ("default_pos", robot.default_joint_pos),
            ("scale", robot.action_scale),
            ("lowest", robot.joint_pos_min),
            ("highest", robot.joint_pos_max),
        ):
            self.register_buffer(name, torch.tensor(values).float(), persistent=False)

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        """The commands, and the whole action that they amount to, with the offset and the clipping."""
        target = torch.minimum(
            torch.maximum(self.default_pos + offset + self.scale * action, self.lowest), self.highest
        )
        return {"joint_pos_target": target}, (target - self.default_pos) / self.scale
