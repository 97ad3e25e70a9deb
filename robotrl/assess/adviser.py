"""An arm's policy file as a teacher, which says what it would do while a student moves the arm."""

import numpy as np
from torch import Tensor

from robotrl.assess.stage import Player
from robotrl.errors import InputError
from robotrl.robots.description import Robot
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import Array
from robotrl.tasks.episodes import Step
from robotrl.tasks.task import Task

TARGET = "joint_pos_target"


class PolicyAdviser(Player):
    """Such a policy steps on from its own last target, so the student's takes that one's place in its state."""

    def __init__(self, policy: Policy, robot: Robot, task: Task) -> None:
        super().__init__(policy, robot, task)
        first = task.observe(robot).memory_size
        self._last_target = slice(first, first + len(robot.joints))

    def advise(self, step: Step) -> dict[str, Tensor]:
        commands = self(step)
        kept, given = self.policy.state[:, self._last_target], self._offsets(commands)
        if kept.shape != given.shape or not np.allclose(kept, given, atol=1e-4):
            raise InputError(f"{self.policy.path} cannot teach: it does not keep its state as robotrl's policies do")
        return commands

    def follow(self, commands: dict[str, Tensor]) -> None:
        self.policy.state[:, self._last_target] = self._offsets(commands)

    def _offsets(self, commands: dict[str, Tensor]) -> Array:
        return commands[TARGET].cpu().numpy()[:, self._to_policy] - np.array(self.policy.manifest.default_joint_pos)
