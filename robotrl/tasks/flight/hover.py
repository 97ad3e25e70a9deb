"""Fly to a goal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from robotrl.tasks.flight.task import FlightTask

PPO = {
    "hidden": (32, 32),
    "critic_hidden": (32, 32),
    "deviation": 0.25,
    "entropy_weight": 0.02,
    "rollout_steps": 8,
    "epochs": 2,
    "minibatches": 4,
    "learning_rate": 8e-3,
    "discount": 0.95,
    "trace": 0.8,
}


@dataclass(frozen=True)
class Hover(FlightTask):
    """Fly to a goal, and stay there."""

    name: ClassVar[str] = "hover"
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {"train": {"steps": 750_000, "envs": 1024, "ppo": PPO}}
