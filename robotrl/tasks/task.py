"""What a task must say."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from torch import Tensor

from robotrl.engines.protocol import Pose
from robotrl.networks.observe import Observer
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import Mirror
from robotrl.settings import Bounds, Checked, Positive
from robotrl.tasks.dice import Dice
from robotrl.tasks.world import World


@dataclass(frozen=True)
class Task(Checked):
    """A task is its settings and pure functions of a `World`, written for a kind of robot."""

    name: ClassVar[str]

    control_hz: Annotated[float, Bounds(1, 10_000)] = 50.0
    substeps: Annotated[int, Bounds(1, 1000)] = 2
    """Physics steps in one control step, when training."""
    episode_seconds: Positive = 10.0
    """Mean time until an episode times out."""
    command_seconds: Positive = 3.0
    """Mean time between new commands."""

    @property
    def timestep(self) -> float:
        return 1 / (self.control_hz * self.substeps)

    def observe(self, robot: Robot) -> Observer:
        """What the policy sees."""
        raise NotImplementedError

    def privileged(self, world: World) -> list[tuple[Tensor, Mirror]]:
        """What the critic sees."""
        raise NotImplementedError

    def estimated(self, world: World) -> Tensor:
        """The truth of what the observer's `estimate` describes."""
        raise NotImplementedError

    def start(self, world: World, dice: Dice, rows: int) -> Pose:
        raise NotImplementedError

    def command_ranges(self) -> tuple[tuple[float, float], ...]:
        raise NotImplementedError

    def commands(self, dice: Dice, rows: int) -> Tensor:
        raise NotImplementedError

    def rewards(self, world: World) -> dict[str, Tensor]:
        """Each term, already weighted."""
        raise NotImplementedError

    def failures(self, world: World) -> dict[str, Tensor]:
        """Each cause for ending an episode early."""
        raise NotImplementedError
