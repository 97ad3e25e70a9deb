"""A legged robot's course: get up, stand, follow each end of the trained command range, stop and lie down.

One that cannot stand by itself is lowered from a hoist instead, and at the end must stand until the rope is taken up.
"""

import math

import numpy as np

from robotrl.assess.check.exercise import (
    NOISE_SWEEP,
    JointCourse,
    Sweep,
    Trace,
    delay_sweep,
    payload_sweep,
    plain_sweep,
    share_sweep,
    tilt_sweep,
)
from robotrl.assess.check.measures import MARKS
from robotrl.assess.check.rig import Rig, Subject
from robotrl.assess.lockstep import Conditions
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.signals import Array
from robotrl.runtime.step import State, Step

COMMAND_SECONDS = 2.0  # the first half to settle, and the second to measure
TOLERANCE = 0.25  # of the largest command on that axis
LEAST_TOLERANCE = 0.1  # m/s or rad/s
FALLEN_HEIGHT = 0.5  # of the standing height
FALLEN_TILT = 1.0
AXES = (("forward speed", "m/s"), ("leftward speed", "m/s"), ("yaw rate", "rad/s"))
# -1 is the lower end of an axis's trained range, and 1 the upper.
COMMANDS = {
    "standing": (0, 0, 0),
    "going forward": (1, 0, 0),
    "turning left": (0, 0, 1),
    "going left": (0, 1, 0),
    "going backward": (-1, 0, 0),
    "turning right": (0, 0, -1),
    "going right": (0, -1, 0),
    "on a curve": (1, 1, 1),
}


def commands(manifest: Manifest) -> dict[str, Array]:
    """Without repeats, so that a policy that takes no command only stands."""
    low, high = np.array(manifest.command_ranges.get("velocity_command", [(0, 0)] * 3), float).T
    distinct: dict[tuple[float, ...], str] = {}
    for name, ends in COMMANDS.items():
        distinct.setdefault(tuple(np.choose(np.add(ends, 1), [low, np.clip(0, low, high), high])), name)
    return {name: np.array(command) for command, name in distinct.items()}


class Walking(JointCourse):
    axes, marks = AXES, MARKS

    def __init__(self, subject: Subject, conditions: Conditions | None, traced: bool) -> None:
        super().__init__(subject, Rig(subject, conditions), traced)
        self._commands = commands(subject.policy.manifest)
        reach = np.abs(list(self._commands.values())).max(axis=0)
        self._tolerance = np.maximum(TOLERANCE * reach, LEAST_TOLERANCE)
        self._stages = ("is lowered", "stands for its hoist") if self.rig.hoist else ("gets up", "lies down")

    @staticmethod
    def sweeps(subject: Subject) -> list[Sweep]:
        return [
            delay_sweep(subject, (4, 10, 16, 20, 26, 30, 40, 50, 60, 80, 100), 20),
            payload_sweep(subject, (0.03, 0.06, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1), 0.1),
            plain_sweep("friction", "", (0.8, 0.6, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05), 0.4),
            share_sweep("motor_strength", (95, 90, 85, 80, 70, 60, 50, 40, 30, 20), 80),
            tilt_sweep(3),
            NOISE_SWEEP,
        ]

    def run(self, allowance: float) -> str:
        if problem := self._get_up():
            return problem
        if fall := self._fall():
            return f"it does not get up: {fall}"
        for activity, command in self._commands.items():
            if problem := self._follow(activity, command):
                return problem
            if self.result.errors[-1] > allowance:
                return self.result.worst
        within, (begins, ends) = f"to within {TOLERANCE:.0%}", self._stages
        self.result.summary = f"it {begins}, follows commands {within} and {ends}; at worst, {self.result.worst}"
        return self._stop("stopping from its last command", allowance)

    def _get_up(self) -> str:
        if self.rig.hoist:
            return self._start("it cannot be started in its hoist", "being lowered")
        return self._start("it cannot be started from lying down", "getting up")

    def _stop(self, activity: str, allowance: float = math.inf) -> str:
        """`allowance` is for how still it stands while it waits for a hoist."""
        loop = self.rig.loop
        self._traced = False  # standing would thin out the motors' figures
        loop.stop()
        if (fault := self._ramp(State.STOPPING, activity)) or loop.state is not State.STANDING:
            return fault
        if problem := self._await_hoist(allowance):
            return problem
        if self.rig.hoist:
            self.rig.hoist.take_hold()
        loop.stop()
        return self._ramp(State.STOPPING, "going soft in its hoist")

    def _await_hoist(self, allowance: float) -> str:
        problem = self._follow("waiting for its hoist", np.zeros(3))
        return problem or (self.result.worst if self.result.errors[-1] > allowance else "")

    def _follow(self, activity: str, command: Array) -> str:
        rig, twists = self.rig, []
        for _ in range(round(COMMAND_SECONDS / rig.loop.period)):
            rig.loop.steer(command)
            if fault := self._tick(command, activity):
                return fault
            if fall := self._fall():
                return f"it falls while {activity}: {fall}"
            twists.append(rig.simulator.twist)
        mean = np.mean(twists[len(twists) // 2 :], axis=0)
        errors = np.abs(mean - command) / self._tolerance
        axis = int(errors.argmax())
        name, unit = AXES[axis]
        account = f"while {activity}, its {name} is {mean[axis]:.2f} {unit}, not {command[axis]:g}"
        self.result.add(float(errors[axis]), account)
        return ""

    def _note_step(self, trace: Trace, step: Step) -> None:
        super()._note_step(trace, step)
        trace.twist.append(self.rig.simulator.twist)

    def _fall(self) -> str:
        simulator, standing = self.rig.simulator, self.subject.robot.standing_height
        if simulator.base_pos[2] < FALLEN_HEIGHT * standing:
            return f"its base is {simulator.base_pos[2]:.2f} m high, and stands at {standing:.2f}"
        return f"it leans {simulator.tilt:.2f} rad" if simulator.tilt > FALLEN_TILT else ""
