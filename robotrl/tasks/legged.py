"""What a task for a legged robot must say besides."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from robotrl.engines.protocol import Engine, Pose
from robotrl.networks.act import JointTargets
from robotrl.robots.description import Robot
from robotrl.settings import Positive
from robotrl.tasks.dice import Dice
from robotrl.tasks.environment import Environment
from robotrl.tasks.randomization import Randomization, Variation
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

    def act(self, robot: Robot) -> JointTargets:
        return JointTargets(robot)

    def trained_ranges(self, robot: Robot) -> dict[str, Ranges]:
        return {"velocity_command": self.command_ranges()}

    def estimated(self, world: World) -> Tensor:
        """The truth of what the observer's `estimate` describes."""
        raise NotImplementedError

    def start(self, world: World, dice: Dice, rows: int) -> Pose:
        raise NotImplementedError

    def command_ranges(self) -> Ranges:
        raise NotImplementedError

    def commands(self, dice: Dice, rows: int) -> Tensor:
        raise NotImplementedError
