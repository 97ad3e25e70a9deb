"""Follow a moving goal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from torch import Tensor

from robotrl.robots.description import Robot
from robotrl.settings import Fraction, NonNegative, Positive
from robotrl.tasks.dice import Dice
from robotrl.tasks.flight import paths
from robotrl.tasks.flight.hover import PPO
from robotrl.tasks.flight.task import FlightTask
from robotrl.tasks.task import Ranges


@dataclass(frozen=True)
class Track(FlightTask):
    """Follow a moving goal, given its position and its velocity."""

    name: ClassVar[str] = "track"
    moving: ClassVar[bool] = True
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "train": {
            "steps": 1_500_000,
            "envs": 2048,
            "ppo": PPO | {"hidden": (48, 48), "minibatches": 8, "learning_rate": 6e-3},
        }
    }

    episode_seconds: Positive = 4.0
    path: Literal["random", "eight", "still"] = "random"
    """Random sums of sine waves; the 2 m by 1 m figure-eight in 5.5 s; or none."""
    speed: Positive = 1.6
    """The most that one wave of a random path has, in m/s."""
    acceleration: Positive = 3.2
    """Likewise, in m/s²."""
    ramp_seconds: NonNegative = 0.0
    """In which the goal gathers speed at the start."""
    flying_start_share: Fraction = 0.6
    """Of starts, which already have the goal's velocity."""

    def paths(self, dice: Dice, rows: int) -> Tensor:
        if self.path == "random":
            return paths.wandering(dice, rows, self.speed, self.acceleration)
        return paths.eight(dice, rows) if self.path == "eight" else paths.still(dice, rows)

    def trained_ranges(self, robot: Robot) -> dict[str, Ranges]:
        level = (-self.speed, self.speed)
        return {"goal_vel": (level, level, (level[0] * paths.VERTICAL_SHARE, level[1] * paths.VERTICAL_SHARE))}
