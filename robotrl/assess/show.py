"""What the video and the viewer need to show any robot: from where, with which sliders, and with what caption."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import torch

from robotrl.assess.props import Prop, Trail
from robotrl.assess.stage import Stage, command_ranges
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import Array
from robotrl.tasks.randomization import Variation
from robotrl.tasks.task import Ranges, Task

GOAL_COLOUR = (20, 220, 70)
SHOVE_SPEED = 0.5
FOR_EVER = 1e5  # seconds


class Show(ABC):
    """Of a stage's first world."""

    sliders: ClassVar[tuple[str, str, str]]
    slider_step: ClassVar[float]
    ranges_meaning: ClassVar[str] = "the trained range"
    video_seconds: ClassVar[float] = 12.0
    elevation: ClassVar[float] = -14.0  # degrees
    distance: float  # of the camera from `subject`
    azimuth: float  # degrees

    def __init__(self, stage: Stage) -> None:
        self.stage, self.world = stage, stage.world

    @staticmethod
    def ranges(policy: Policy, task: Task) -> Ranges:
        """Of what the user sets."""
        return command_ranges(policy, task, "goal_pos")

    @staticmethod
    def worlds(task: Task) -> int:
        """To simulate."""
        return 1

    @staticmethod
    def conditions(task: Task) -> Variation:
        return task.randomization

    @staticmethod
    def steered(task: Task) -> Task:
        """The task as the viewer runs it."""
        return dataclasses.replace(task, episode_seconds=FOR_EVER)

    @staticmethod
    def first_command(ranges: Ranges) -> tuple[float, ...]:
        return tuple((low + high) / 2 for low, high in ranges)

    @property
    @abstractmethod
    def subject(self) -> Array:
        """The point that the camera looks at."""

    @property
    def goal(self) -> Array | None:
        return None

    def props(self) -> list[Prop]:
        return []

    def trails(self) -> list[Trail]:
        """Lines for a video."""
        return []

    def step(self) -> None:
        self.stage.step()

    @abstractmethod
    def caption(self) -> str: ...

    @abstractmethod
    def measured(self) -> str:
        """For the viewer, beside its sliders."""

    @abstractmethod
    def buttons(self) -> dict[str, Callable[[], object]]: ...

    def _shove(self) -> None:
        self.stage.environment.shove(torch.full_like(self.world.age, SHOVE_SPEED))


class Seeking(Show):
    """Episodes in which something is brought to a goal."""

    sliders = ("goal x, m", "goal y, m", "goal z, m")

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._episode, self._outcomes = 1, list[bool]()

    @property
    def goal(self) -> Array:
        return self.stage.latest.signals["goal_pos"][0].cpu().numpy().astype(float)

    @property
    def gap(self) -> float:
        """Metres from the goal."""
        return float(self.world.distance[0])

    def step(self) -> None:
        step = self.stage.step()
        self._episode += int(step.fresh[0])
        if step.succeeded is not None and (step.failed[0] or step.timed_out[0]):
            self._outcomes.append(bool(step.succeeded[0]))

    def caption(self) -> str:
        score = f"   {sum(self._outcomes)} of {len(self._outcomes)} succeeded" if self._outcomes else ""
        return f"episode {self._episode}   {self.measured()}{score}"

    def measured(self) -> str:
        return f"{100 * self.gap:.1f} cm from the goal"

    def buttons(self) -> dict[str, Callable[[], object]]:
        return {"Start again": lambda: self.stage.environment.ended.fill_(True)}
