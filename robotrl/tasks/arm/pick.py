"""Lift a cube and carry it to a goal. Only friction holds it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.robots.description import Robot
from robotrl.tasks.arm.push import Push
from robotrl.tasks.arm.script import steer
from robotrl.tasks.arm.task import ArmTask, closeness
from robotrl.tasks.arm.world import ArmWorld

OPEN = 0.65  # radians of the gripper
CLEARANCE = 0.011  # metres between the fixed finger and the cube, on the way down
SQUEEZE = 0.25  # share of the gripper's torque that means a grip


@dataclass(frozen=True)
class Pick(ArmTask):
    """Lift a cube from anywhere on the table, and hold it at a goal in the air."""

    name: ClassVar[str] = "pick"
    has_cube: ClassVar[bool] = True
    moves_gripper: ClassVar[bool] = True
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = Push.recipes

    def require_fit(self, robot: Robot) -> None:
        super().require_fit(robot)
        if robot.gripper is None:
            raise InputError(f"the task {self.name} needs a gripper, and {robot.name}'s robot.yaml names none")

    def shaping(self, world: ArmWorld) -> dict[str, Tensor]:
        gripped, distance = self._gripped(world), self.distance(world)
        return {
            "reach": closeness((world.cube_pos - world.grasp_pos).norm(dim=1), 0.08),
            "grip": gripped.float(),
            "carry": gripped * (2 * closeness(distance, 0.15) + closeness(distance, 0.02)),
            "pointing": -0.5 * (1 + world.hand.axes[:, 2, 0]),
        }

    def demonstrate(self, world: ArmWorld) -> dict[str, Tensor]:
        """Open above the cube, go down round it, close, and carry. It goes by what it sees, so it tries again."""
        gripper = world.robot.joints.index(str(world.robot.gripper))
        opening, gripped = world.state.joint_pos[:, gripper], self._gripped(world)
        gap = world.cube_pos - world.grasp_pos - CLEARANCE * world.hand.axes[:, :, 2]
        sideways = gap[:, :2].norm(dim=1)
        around = (sideways < 0.016) & (gap[:, 2] > -0.008)
        # A funnel: the further to the side, or the less open, the higher the hand stays.
        unready = torch.maximum(sideways / 0.02 - 0.3, (OPEN - opening) / 0.2 - 0.5).clamp(0, 1)
        gap[:, 2] += 0.04 * unready * ~around
        carrying = world.goal - world.cube_pos
        carrying[:, :2] *= (world.cube_pos[:, 2:] / 0.04).clamp(max=1) ** 2
        grip = torch.where(around | gripped, world.joint_pos_min[gripper], OPEN)
        return steer(world, torch.where(gripped[:, None], carrying, gap), self.joint_speed, grip)

    def _gripped(self, world: ArmWorld) -> Tensor:
        gripper, state = world.robot.joints.index(str(world.robot.gripper)), world.state
        squeezing = state.joint_torque[:, gripper] < -SQUEEZE * world.max_torque[gripper]
        between = (world.cube_pos - world.grasp_pos).norm(dim=1) < 0.7 * world.cube_size
        return squeezing & between & (state.joint_vel[:, gripper].abs() < 0.3)
