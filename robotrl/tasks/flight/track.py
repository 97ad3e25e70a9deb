"""Follow a moving goal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from robotrl.robots.description import Robot
from robotrl.settings import Positive
from robotrl.tasks.flight.hover import PPO
from robotrl.tasks.flight.paths import VERTICAL_SHARE, Motion
from robotrl.tasks.flight.task import FlightTask
from robotrl.tasks.task import Ranges


@dataclass(frozen=True)
class Track(FlightTask):
    """Follow a moving goal, given its position and its velocity."""

    name: ClassVar[str] = "track"
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "train": {
            "steps": 2_500_000,
            "envs": 2048,
            "ppo": PPO | {"hidden": (48, 48), "critic_hidden": (48, 48), "minibatches": 8, "learning_rate": 6e-3},
        }
    }

    episode_seconds: Positive = 4.0
    goal: Motion = Motion()

    @property
    def motion(self) -> Motion:
        return self.goal

    def trained_ranges(self, robot: Robot) -> dict[str, Ranges]:
        return {
            "goal_vel": tuple((-self.goal.speed * share, self.goal.speed * share) for share in (1, 1, VERTICAL_SHARE))
        }
