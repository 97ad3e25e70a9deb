"""An arm's course: episodes of its task, each from `start` to `stop`."""

import math

import numpy as np
import torch

from robotrl.assess.check.exercise import NOISE_SWEEP, JointCourse, Sweep, delay_sweep, plain_sweep, share_sweep
from robotrl.assess.check.measures import MARKS
from robotrl.assess.check.rig import Rig, Subject
from robotrl.assess.check.tasks import state_of, task_of, truth
from robotrl.assess.lockstep import Conditions
from robotrl.engines import CPU
from robotrl.runtime.joints import Joints
from robotrl.runtime.signals import Array
from robotrl.runtime.step import State
from robotrl.tasks.arm.randomization import ArmRandomization
from robotrl.tasks.arm.task import ArmTask
from robotrl.tasks.arm.world import ArmWorld
from robotrl.tasks.dice import Dice

# Episodes, and how many of them may miss: a good policy misses one in twenty, and more often under stress.
AS_DESCRIBED, UNDER_STRESS = (30, 6), (12, 4)
SEED = 9_001
STOPPED_SECONDS = 0.5
LARGEST_SAG = 0.1  # radians


class Handling(JointCourse):
    """The cubes, the goals and the test of success are the task's own."""

    # A servo is so stiff that every brisk move saturates it briefly, and its backlash swallows a small chatter.
    marks = MARKS | {"saturation": (0.1, MARKS["saturation"][1]), "jitter": (0.15, MARKS["jitter"][1])}

    def __init__(self, subject: Subject, conditions: Conditions | None, traced: bool) -> None:
        self._task: ArmTask = task_of(subject)
        super().__init__(subject, Rig(subject, conditions, cube=self._task.has_cube), traced)
        self._joints = Joints(subject.policy.manifest, subject.profile)
        self._steps = max(round(self._task.episode_seconds / self.rig.loop.period), 1)

    @staticmethod
    def sweeps(subject: Subject) -> list[Sweep]:
        def misplaced(millimetres: float) -> list[Conditions]:
            each = millimetres / 1e3 / math.sqrt(3)
            return [Conditions(object_error=(x, x, x)) for x in (each, -each)]

        of_the_arm = [
            delay_sweep(subject, (20, 40, 60, 80, 120, 160, 240), 40),
            share_sweep("motor_strength", (90, 80, 70, 60, 50, 40, 30), 80),
            share_sweep("stiffness", (75, 50, 35, 25, 15, 10, 5), 50),
            plain_sweep("backlash", "×", (1.2, 1.5, 2, 3, 4, 6, 8), 1.2),
            NOISE_SWEEP,
        ]
        told = "object_pos" in subject.policy.inputs
        of_the_cube = [
            plain_sweep("friction", "", (0.5, 0.4, 0.3, 0.2, 0.1, 0.05), 0.5),
            *[Sweep("object_error", "mm", (1, 2, 4, 6, 8, 12, 16), 2, misplaced)] * told,
        ]
        return of_the_arm + of_the_cube * task_of(subject).has_cube

    def run(self, allowance: float) -> str:
        """An allowance lets more episodes miss, and ends the course as soon as its outcome is certain."""
        task, simulator, result = self._task, self.rig.simulator, self.result
        episodes, may_miss = AS_DESCRIBED if allowance <= 1 else UNDER_STRESS
        dice = Dice(SEED, CPU)
        sizes = dice.uniform(ArmRandomization.cube_size, episodes)
        cubes, goals = (places.double().numpy() for places in task.places(simulator.robot, dice, sizes))
        headings, misses = dice.within(math.pi, episodes).tolist(), 0
        for done, (size, cube, heading, goal) in enumerate(zip(sizes.tolist(), cubes, headings, goals, strict=True), 1):
            simulator.place_joints(simulator.robot.default_joint_pos)
            if task.has_cube:
                simulator.resize_cube(size)
                simulator.place_cube(cube, heading)
            if problem := self._episode(goal) or self._stop():
                return problem
            misses += result.errors[-1] >= 1
            if misses > may_miss:
                return f"it misses {misses} of its first {done} goals, and {may_miss} of {episodes} may; {result.worst}"
            if allowance > 1 and done - misses >= episodes - may_miss:
                break
        result.summary = (
            f"{task.name} succeeds in {done - misses} of {done} episodes, and {episodes - may_miss} are needed; "
            f"{result.worst}. It holds when stopped"
        )
        return ""

    def _episode(self, goal: Array) -> str:
        simulator, task, moments = self.rig.simulator, self._task, []
        self.rig.aim(goal)
        if problem := self._start("it cannot be started", "going to its default pose"):
            return problem
        for _ in range(self._steps):
            if fault := self._tick(goal, f"on its way to {_place(goal)}"):
                return fault
            moments.append(truth(simulator))
        world = ArmWorld(simulator.robot, self._steps, task.control_hz, CPU)  # each row is a moment
        world.state = state = state_of(moments)
        world.hand, world.goal[:] = world.kinematics(state.joint_pos), torch.tensor(goal)
        world.age += torch.arange(1, self._steps + 1)
        if state.cube_pos is not None and simulator.scene.cube:
            world.cube_pos[:] = state.cube_pos
            world.cube_size[:] = 2 * simulator.model.geom_size[simulator.scene.cube.geom, 0]
        gap = float(task.distance(world)[-math.ceil(task.hold_seconds * task.control_hz) :].max())
        self.result.add(gap / task.tolerance, f"at worst it ends {100 * gap:.1f} cm from {_place(goal)}")
        if self._traced:
            self.result.trace.position += list((world.cube_pos if task.has_cube else world.hand.pos).numpy())
        return ""

    def _stop(self) -> str:
        rig, joints = self.rig, self._joints
        meant = np.where(np.isnan(joints.rest), rig.simulator.joint_pos[self._order], joints.rest)
        rig.loop.stop()
        if problem := self._ramp(State.STOPPING, "stopping"):
            return problem
        rig.wait(STOPPED_SECONDS)
        sag = np.abs(rig.simulator.joint_pos[self._order] - meant) * self._bears_weight()
        if sag.max() > LARGEST_SAG:
            joint = joints.names[sag.argmax()]
            return f"it does not hold when stopped: {joint} moves {sag.max():.2f} rad; see the profile's safe_stop"
        return ""

    def _bears_weight(self) -> Array:
        """A gripper goes on closing."""
        return np.array([name not in self.subject.policy.manifest.grippers for name in self._joints.names], float)


class Unscored(Handling):
    """For a policy with no simulated task: it runs at an empty table, where it must trip no guard."""

    @staticmethod
    def sweeps(subject: Subject) -> list[Sweep]:
        return []

    def run(self, allowance: float) -> str:
        simulator, goal = self.rig.simulator, self.rig.aim()
        if problem := self._start("it cannot be started", "going to its default pose"):
            return problem
        for _ in range(self._steps):
            if fault := self._tick(goal, "running at an empty table"):
                return fault
            self.result.trace.position.append(simulator.tool_pos)
        self.result.add(0.0, "")
        self.result.untried = "the policy has no simulated task, so its success and its margins were not tried"
        self.result.summary = f"it runs for {self._task.episode_seconds:g} s at an empty table, and holds when stopped"
        return self._stop()


def _place(point: Array) -> str:
    return "the goal ({:.2f}, {:.2f}, {:.2f})".format(*point)
