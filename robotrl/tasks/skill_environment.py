"""The loop for a skill: episodes of a fixed length, which end with its success test."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine
from robotrl.tasks.environment import Environment
from robotrl.tasks.episodes import Step
from robotrl.tasks.randomization import Randomization
from robotrl.tasks.world import World

if TYPE_CHECKING:
    from robotrl.tasks.skill import Skill


class SkillEnvironment(Environment):
    task: "Skill"

    def __init__(self, task: "Skill", engine: Engine, randomization: Randomization, seed: int) -> None:
        super().__init__(task, engine, randomization, seed)
        self.last_age, self.steps_at_goal, self.last_succeeded = torch.zeros(3, self.worlds, device=self.device)
        self._tested = False

    def scores(self) -> dict[str, Tensor]:
        return {"success_rate": self.last_succeeded.mean()} if self._tested else {}

    def stagger(self) -> None:
        self.last_age *= self.dice.uniform((0, 1), self.worlds)

    def tensors(self) -> dict[str, Tensor]:
        own = ("last_age", "steps_at_goal", "last_succeeded")
        return super().tensors() | {name: getattr(self, name) for name in own}

    def _make_world(self) -> World:
        return self.task.world(self.engine.scene.robot, self.worlds, self.device)

    def _episode_steps(self) -> Tensor | int:
        """Of those that begin now."""
        return self.task.episode_steps

    def _is_endless(self) -> bool:
        return self.steering is not None

    def _advance(self, commands: Mapping[str, Tensor], fresh: Tensor) -> Step:
        task, step, succeeded = self.task, super()._advance(commands, fresh), None
        self.last_age.copy_(torch.where(fresh, self._episode_steps(), self.last_age))
        timed_out = (self.world.age >= self.last_age) & ~step.failed
        if self._is_endless():
            timed_out = torch.zeros_like(timed_out)
        if (at_goal := task.at_goal(self.world)) is not None:
            self._tested = True
            self.steps_at_goal.add_(1).mul_(at_goal & ~fresh)
            succeeded = timed_out & (self.steps_at_goal >= task.hold_steps)
            ending = (timed_out | step.failed) & (fresh | ~self.ended)
            self.last_succeeded.copy_(torch.where(ending, succeeded, self.last_succeeded))
        return dataclasses.replace(step, timed_out=timed_out, succeeded=succeeded)
