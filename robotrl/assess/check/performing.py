"""The course of a legged robot's own skill: get up or be lowered, do the task until its test can judge, and stop."""

import numpy as np
import torch

from robotrl.assess.check.rig import Subject
from robotrl.assess.check.tasks import state_of, task_of, truth
from robotrl.assess.check.walking import COMMAND_SECONDS, Walking
from robotrl.assess.lockstep import Conditions
from robotrl.engines import CPU
from robotrl.runtime.driver import JointCommand
from robotrl.runtime.signals import Array
from robotrl.tasks import TASKS
from robotrl.tasks.skill import Skill

STRESSED_SHARE = 0.5  # of the hold, for which a robot under stress may be off its goal


def is_skill(subject: Subject) -> bool:
    """A file that was written by other means may name a task that nothing here knows."""
    manifest = subject.policy.manifest
    is_known = subject.task or manifest.task_origin or manifest.task in TASKS
    return bool(is_known) and isinstance(task_of(subject), Skill)


class Performing(Walking):
    """The failures and the test of success are the task's own. It has one episode's time for each command."""

    def __init__(self, subject: Subject, conditions: Conditions | None, traced: bool) -> None:
        super().__init__(subject, conditions, traced)
        self._task: Skill = task_of(subject)
        self._world = self._task.world(subject.robot, 1, CPU)

    def run(self, allowance: float) -> str:
        task, result = self._task, self.result
        if problem := self._get_up():
            return problem
        self._observe(fresh=True)
        for heading, command in self._commands.items():
            activity = f"doing {task.name}" + f", {heading}" * (len(self._commands) > 1)
            if problem := self._perform(activity, command):
                return problem
            if result.errors[-1] > STRESSED_SHARE * (allowance - 1):
                return result.worst
        passes = "meets none of its failures" if result.untried else "passes its success test"
        (begins, ends), seconds = self._stages, task.episode_steps / task.control_hz
        result.summary = f"it {begins}, does {task.name} for {seconds:g} s, {passes}, and {ends}"
        return self._stop(f"stopping from {task.name}")

    def _await_hoist(self, allowance: float) -> str:
        """A skill need not stand still, but it must keep clear of its own failures."""
        for _ in range(round(COMMAND_SECONDS / self.rig.loop.period)):
            if problem := self._go_on("waiting for its hoist", np.zeros(3)):
                return problem
        return ""

    def _go_on(self, activity: str, command: Array) -> str:
        self._world.command[:] = torch.tensor(command)
        self.rig.loop.steer(command)
        if fault := self._tick(command, activity):
            return fault
        self._observe(fresh=False)
        causes = [cause for cause, met in self._task.failures(self._world).items() if met]
        return f"it fails while {activity}: {causes[0]}" if causes else ""

    def _perform(self, activity: str, command: Array) -> str:
        task, world, at_goal = self._task, self._world, []
        for _ in range(task.episode_steps):
            if problem := self._go_on(activity, command):
                return problem
            at_goal.append(task.at_goal(world))
        if at_goal[-1] is None:
            self.result.untried = f"{task.name} has no success test, so only its failures were looked for"
        missed = sum(there is not None and not there for there in at_goal[-task.hold_steps :]) / task.hold_steps
        hold = f"the last {task.hold_steps / task.control_hz:g} s"
        self.result.add(missed, f"while {activity}, it is off its goal for {missed:.0%} of {hold}")
        return ""

    def _observe(self, fresh: bool) -> None:
        last, target = self.rig.loop.last, self.subject.robot.default_joint_pos.copy()
        if last and isinstance(last.command, JointCommand):
            target[self._order] = last.command.position
        state = state_of([truth(self.rig.simulator)])
        self._world.update(state, torch.tensor(target[np.newaxis], dtype=torch.float32), torch.tensor([fresh]))
