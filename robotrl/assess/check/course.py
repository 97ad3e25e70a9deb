"""The course: get up, stand, follow each end of the trained command range, stop and lie down."""

from dataclasses import dataclass, field

import numpy as np

from robotrl.assess.check.rig import Rig, Subject
from robotrl.assess.simulator import Conditions
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.signals import Array
from robotrl.runtime.step import State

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


@dataclass
class Trace:
    """While the policy ran. Joints are in the manifest's order."""

    time: list[float] = field(default_factory=list)  # this and the next three at each control step
    command: list[Array] = field(default_factory=list)
    twist: list[Array] = field(default_factory=list)
    target: list[Array] = field(default_factory=list)
    torque: list[Array] = field(default_factory=list)  # this and the next at each physics step
    speed: list[Array] = field(default_factory=list)


@dataclass
class Result:
    problem: str = ""  # what ended the course early
    errors: list[float] = field(default_factory=list)  # for each command, the worst axis, in tolerances
    worst: str = ""
    trace: Trace = field(default_factory=Trace)

    @property
    def error(self) -> float:
        return float(np.mean(self.errors))


def commands(manifest: Manifest) -> dict[str, Array]:
    """Without repeats, so that a policy that takes no command only stands."""
    low, high = np.array(manifest.command_ranges.get("velocity_command", [(0, 0)] * 3), float).T
    distinct: dict[tuple[float, ...], str] = {}
    for name, ends in COMMANDS.items():
        distinct.setdefault(tuple(np.choose(np.add(ends, 1), [low, np.clip(0, low, high), high])), name)
    return {name: np.array(command) for command, name in distinct.items()}


def run_course(
    subject: Subject, conditions: Conditions | None = None, allowance: float = 1.0, traced: bool = False
) -> Result:
    """It ends at a fault, a fall, or a velocity that is off by more than `allowance` tolerances."""
    course = _Course(subject, conditions, traced)
    with course.rig.loop:
        course.result.problem = course.run(allowance)
    return course.result


class _Course:
    def __init__(self, subject: Subject, conditions: Conditions | None, traced: bool) -> None:
        self.rig, self.result = Rig(subject, conditions), Result()
        self._traced, self._robot = traced, subject.robot
        self._commands = commands(subject.policy.manifest)
        reach = np.abs(list(self._commands.values())).max(axis=0)
        self._tolerance = np.maximum(TOLERANCE * reach, LEAST_TOLERANCE)
        self._order = [subject.robot.joints.index(name) for name in subject.policy.manifest.joints]

    def run(self, allowance: float) -> str:
        loop = self.rig.loop
        self.rig.tick()
        if not (reply := loop.start()).success:
            return f"it cannot be started from lying down: {reply.message}"
        if problem := self._ramp(State.STARTING, "getting up"):
            return problem
        if fall := self._fall():
            return f"it does not get up: {fall}"
        for activity, command in self._commands.items():
            if problem := self._follow(activity, command):
                return problem
            if self.result.errors[-1] > allowance:
                return self.result.worst
        loop.stop()
        return self._ramp(State.STOPPING, "stopping from its last command")

    def _ramp(self, state: State, activity: str) -> str:
        while self.rig.loop.state is state:
            self.rig.tick()
        return self._fault(activity)

    def _follow(self, activity: str, command: Array) -> str:
        rig, twists = self.rig, []
        for _ in range(round(COMMAND_SECONDS / rig.loop.period)):
            rig.loop.steer(command)
            self._tick_traced(command) if self._traced else rig.tick()
            if fault := self._fault(activity):
                return fault
            if fall := self._fall():
                return f"it falls while {activity}: {fall}"
            twists.append(rig.simulator.twist)
        mean = np.mean(twists[len(twists) // 2 :], axis=0)
        errors = np.abs(mean - command) / self._tolerance
        axis = int(errors.argmax())
        if errors[axis] >= max(self.result.errors, default=0):
            name, unit = AXES[axis]
            self.result.worst = f"while {activity}, its {name} is {mean[axis]:.2f} {unit}, not {command[axis]:g}"
        self.result.errors.append(float(errors[axis]))
        return ""

    def _tick_traced(self, command: Array) -> None:
        """Torque peaks just after each new target, so it is read at every physics step."""
        rig, simulator, trace = self.rig, self.rig.simulator, self.result.trace
        substeps = max(round(rig.loop.period / simulator.model.opt.timestep), 1)
        for _ in range(substeps):
            rig.clock.advance(rig.loop.period / substeps)
            simulator.follow(rig.clock())
            trace.torque.append(simulator.torque[self._order])
            trace.speed.append(simulator.data.qvel[simulator.scene.joint_dofs][self._order])
        rig.tick_now()
        if rig.loop.state is State.RUNNING and rig.loop.last and rig.loop.last.command:
            trace.time.append(rig.clock())
            trace.command.append(command)
            trace.twist.append(simulator.twist)
            trace.target.append(rig.loop.last.command.position)

    def _fault(self, activity: str) -> str:
        loop = self.rig.loop
        return f"a guard stops it while {activity}: {loop.fault}" if loop.state is State.FAULT else ""

    def _fall(self) -> str:
        simulator, standing = self.rig.simulator, self._robot.standing_height
        if simulator.base_pos[2] < FALLEN_HEIGHT * standing:
            return f"its base is {simulator.base_pos[2]:.2f} m high, and stands at {standing:.2f}"
        return f"it leans {simulator.tilt:.2f} rad" if simulator.tilt > FALLEN_TILT else ""
