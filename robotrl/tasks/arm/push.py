"""Slide a cube to a goal on the table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from robotrl.robots.description import Robot
from robotrl.tasks.arm.script import steer
from robotrl.tasks.arm.task import ArmTask, closeness
from robotrl.tasks.arm.world import ArmWorld
from robotrl.tasks.dice import Dice
from robotrl.tasks.task import Ranges

FINGERS_MIDDLE = 0.008  # metres from the tool towards the jaw, with the gripper in its default pose
STAND_OFF = 0.03  # metres behind the cube's centre


@dataclass(frozen=True)
class Push(ArmTask):
    """Slide a cube to a goal on the table, with the gripper held still."""

    name: ClassVar[str] = "push"
    has_cube: ClassVar[bool] = True
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "train": {
            "steps": 2_000_000,
            "envs": 512,
            "ppo": {
                "hidden": (128, 128),
                "critic_hidden": (128, 128),
                "rollout_steps": 24,
                "epochs": 4,
                "deviation": 0.6,
                "entropy_weight": 0.003,
                "learning_rate": 2e-3,
                "discount": 0.97,
                "trace": 0.85,
            },
        },
        "finetune": {"task": {"reward": "sparse"}},
    }

    def goal_range(self, robot: Robot) -> Ranges:
        """Far enough inside the workspace that the hand can get behind the cube."""
        x, y = ((low + 0.15 * (high - low), high - 0.15 * (high - low)) for low, high in robot.workspace[:2])
        return x, y, (0.0, 0.02)

    def places(self, robot: Robot, dice: Dice, cube_size: Tensor) -> tuple[Tensor, Tensor]:
        area, rows = self.goal_range(robot), len(cube_size)
        cube, goal = dice.inside(area[:2], rows), dice.inside(area, rows)
        # No episode starts solved: a cube that is too near goes to the far side of the goal's centre line.
        middle, near = sum(area[1]) / 2, (cube - goal[:, :2]).norm(dim=1) < 2 * self.tolerance
        cube[:, 1] = torch.where(near, goal[:, 1] - (goal[:, 1] - middle).sign() * 3 * self.tolerance, cube[:, 1])
        return torch.column_stack([cube, cube_size / 2]), goal

    def distance(self, world: ArmWorld) -> Tensor:
        """Along the table: the goal's height means nothing."""
        return (world.cube_pos - world.goal)[:, :2].norm(dim=1)

    def shaping(self, world: ArmWorld) -> dict[str, Tensor]:
        distance, (fingers, ahead) = self.distance(world), self._frame(world)
        length = world.size.length
        astray = (world.cube_pos - STAND_OFF * ahead - fingers).norm(dim=1)
        return {
            "behind": torch.where(world.at_goal, 1, closeness(astray, 0.08 * length)),
            "near": 3 * closeness(distance, 0.12 * length),
            "close": closeness(distance, 0.02 * length),
            "progress": 10 * (world.cube_vel * ahead).sum(dim=1).clamp(-0.12, 0.12) * ~world.at_goal,
            "pointing": -0.5 * (1 + world.hand.axes[:, 2, 0]),
        }

    def demonstrate(self, world: ArmWorld) -> dict[str, Tensor]:
        """Hop behind the cube, and push it along the line to the goal."""
        distance, (fingers, ahead) = self.distance(world)[:, None], self._frame(world)
        offset = pad((fingers - world.cube_pos)[:, :2], (0, 1))
        along = (offset * ahead).sum(dim=1, keepdim=True)
        aside = offset - along * ahead
        lined_up = (along < -0.012) & (aside.norm(dim=1, keepdim=True) < 0.012)
        low = fingers[:, 2:] < 0.025
        approach = -(STAND_OFF + 0.015) * ahead - offset
        pushing = ahead * distance.clamp(max=0.02) - 2 * aside
        gap = torch.where(low, torch.where(lined_up, pushing, 0), approach)
        descending = lined_up & (low | (approach.norm(dim=1, keepdim=True) < 0.012))
        gap[:, 2:] = torch.where(descending, 0.014, 0.055) - fingers[:, 2:]
        return steer(world, gap * (distance > 0.4 * self.tolerance), self.joint_speed)

    def _frame(self, world: ArmWorld) -> tuple[Tensor, Tensor]:
        """Where the fingers are, and the direction from the cube to the goal."""
        fingers = world.hand.pos + FINGERS_MIDDLE * world.has_fixed_finger * world.hand.axes[:, :, 2]
        return fingers, pad(normalize((world.goal - world.cube_pos)[:, :2], dim=1), (0, 1))
