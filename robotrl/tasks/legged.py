"""What a task for a legged robot must say besides."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine, Pose
from robotrl.networks.act import Actuator, JointTargets
from robotrl.networks.rotations import from_rotation_vector
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import ROTATION, SCALAR, VECTOR, Mirror
from robotrl.settings import Positive
from robotrl.tasks.dice import Dice
from robotrl.tasks.environment import Environment
from robotrl.tasks.randomization import Randomization, Variation
from robotrl.tasks.scaling import SPEED
from robotrl.tasks.task import Ranges, Task
from robotrl.tasks.world import World


@dataclass(frozen=True)
class LeggedTask(Task):
    kind: ClassVar[str] = "legged"
    randomization: ClassVar[Variation] = Randomization()

    command_seconds: Positive = 3.0
    """Mean time between new commands."""

    def environment(self, engine: Engine, randomization: Randomization, seed: int) -> Environment:
        return Environment(self, engine, randomization, seed)

    def act(self, robot: Robot) -> Actuator:
        return JointTargets(robot)

    def prepare(self, world: World) -> None:
        """Tell a new world of the settings that it must follow."""

    def trained_ranges(self, robot: Robot) -> dict[str, Ranges]:
        return {"velocity_command": self.command_ranges()}

    def privileged(self, world: World) -> list[tuple[Tensor, Mirror]]:
        state, joints, feet = world.state, world.symmetry.joints, world.symmetry.feet
        return [
            (world.body_vel, VECTOR),
            (state.base_gyro, ROTATION),
            (world.up, VECTOR),
            (world.base_height[:, None], SCALAR),
            (world.joint_angle - world.default_joint_pos, joints),
            (state.joint_vel, joints),
            (world.target - world.joint_angle, joints),
            (world.foot_height, feet),
        ]

    def estimated(self, world: World) -> Tensor:
        """The truth of what the observer's `estimate` describes."""
        raise NotImplementedError

    def start(self, world: World, dice: Dice, rows: int) -> Pose:
        joints = len(world.robot.joints)
        height = world.hip_height * dice.uniform((1.0, 1.05), rows, 1) + (
            world.robot.standing_height - world.hip_height
        )
        heading = torch.nn.functional.pad(dice.within(torch.pi, rows, 1), (2, 0))
        return Pose(
            base_pos=torch.nn.functional.pad(height, (2, 0)),
            base_quat=from_rotation_vector(heading + dice.within(0.05, rows, 3)),
            base_vel=dice.within(0.2 * SPEED.factor(world.size), rows, 3),
            base_gyro=dice.within(0.2, rows, 3),
            joint_pos=world.default_joint_pos + dice.within(0.1, rows, joints) * world.joint_unit,
            joint_vel=dice.within(0.5, rows, joints) * world.joint_unit,
        )

    def failures(self, world: World) -> dict[str, Tensor]:
        return {
            "tilted": world.up[:, 2] < 0.7,
            "collapsed": world.base_height < world.robot.standing_height - 0.5 * world.hip_height,
        }

    def command_ranges(self) -> Ranges:
        raise NotImplementedError

    def commands(self, dice: Dice, rows: int) -> Tensor:
        raise NotImplementedError
