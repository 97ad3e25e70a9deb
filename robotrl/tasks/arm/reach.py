"""Bring the tool to a goal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from torch import Tensor

from robotrl.settings import NonNegative, Positive
from robotrl.tasks.arm.script import steer
from robotrl.tasks.arm.task import ArmTask, closeness
from robotrl.tasks.arm.world import ArmWorld
from robotrl.tasks.scaling import PACED_TIME


@dataclass(frozen=True)
class Reach(ArmTask):
    """Bring the tool to a goal, and keep it there."""

    name: ClassVar[str] = "reach"
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "train": {
            "steps": 300_000,
            "envs": 512,
            "ppo": {"hidden": (64, 64), "deviation": 0.5, "entropy_weight": 0, "epochs": 4, "discount": 0.93},
        },
        "finetune": {"task": {"reward": "sparse"}},
    }

    episode_seconds: Annotated[Positive, PACED_TIME] = 3.0
    start_spread: NonNegative = 0.5
    """Radians from the default pose, at the start."""

    def shaping(self, world: ArmWorld) -> dict[str, Tensor]:
        distance = self.distance(world) / world.size.length
        return {
            "near": 2 * closeness(distance, 0.2),
            "close": closeness(distance, 0.02),
            # Spare joints must not wander, or the next goal would be met in a pose that was never trained.
            "posture": -0.1 * (world.state.joint_pos - world.default_joint_pos).square().sum(dim=1),
        }

    def demonstrate(self, world: ArmWorld) -> dict[str, Tensor]:
        return steer(world, world.goal - world.hand.pos, self.joint_speed)
