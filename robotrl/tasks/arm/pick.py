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

OPEN = 0.65  # radians of a jaw; fingers that slide open all the way
CLEARANCE = 0.011  # metres between the fixed finger and the cube, on the way down
SQUEEZE = 0.19  # radians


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
        gripped, distance = self._gripped(world), self.distance(world) / world.size.length
        return {
            "reach": closeness((world.cube_pos - world.grasp_pos).norm(dim=1), 0.08 * world.size.length),
            "grip": gripped.float(),
            "carry": gripped * (2 * closeness(distance, 0.15) + closeness(distance, 0.02)),
            "pointing": -0.5 * (1 + world.hand.axes[:, 2, 0]),
        }

    def demonstrate(self, world: ArmWorld) -> dict[str, Tensor]:
        """Open above the cube, go down round it, close, and carry. It goes by what it sees, so it tries again."""
        gripper, unit, gripped = world.gripper, world.robot.joint_unit[world.gripper], self._gripped(world)
        wide = OPEN if world.robot.joint_is_hinge[gripper] else world.robot.joint_pos_max[gripper] / unit
        opening, target = world.state.joint_pos[:, gripper] / unit, world.target[:, gripper] / unit
        gap = world.cube_pos - world.grasp_pos - CLEARANCE * world.has_fixed_finger * world.hand.axes[:, :, 2]
        sideways = gap[:, :2].norm(dim=1)
        around = (sideways < 0.008) & (gap[:, 2] > -0.004) & (opening > wide - 0.1)
        begun = (world.target_change[:, gripper] < -0.01 * unit) | (target < opening - 0.05)
        closing = around | (self._between(world) & begun)
        # A funnel: the further to the side, or the less open, the higher the hand stays.
        unready = torch.maximum(sideways / 0.02 - 0.4, (wide - opening) / 0.2 - 0.5).clamp(0, 1)
        gap[:, 2] += 0.04 * unready * ~closing - 0.002
        gap[:, :2] *= ~closing[:, None]
        carrying = world.goal - world.cube_pos
        carrying[:, :2] *= (world.cube_pos[:, 2:] / 0.04).clamp(max=1) ** 2
        grip = torch.where(closing, world.joint_pos_min[gripper], wide * unit)
        return steer(world, torch.where(gripped[:, None], carrying, gap), self.joint_speed, grip)

    def _between(self, world: ArmWorld) -> Tensor:
        return (world.cube_pos - world.grasp_pos).norm(dim=1) < 0.022

    def _gripped(self, world: ArmWorld) -> Tensor:
        """With the cube between the fingers, the jaw is held well short of its target."""
        gripper, unit = world.gripper, world.robot.joint_unit[world.gripper]
        blocked = world.state.joint_pos[:, gripper] - world.target[:, gripper] > SQUEEZE * unit
        settled = (world.state.joint_vel[:, gripper] > -0.5 * unit) | (world.cube_pos[:, 2] > world.cube_size)
        return self._between(world) & blocked & settled
