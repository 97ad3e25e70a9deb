"""What the courses of all kinds of robot share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Generic

import numpy as np

from robotrl.assess.check.rig import Rig, SimulatorT, Subject
from robotrl.assess.lockstep import Conditions
from robotrl.assess.simulator import Simulator
from robotrl.runtime.driver import JointCommand
from robotrl.runtime.signals import Array
from robotrl.runtime.step import State, Step

PLACE_AXES = (("x", "m"), ("y", "m"), ("z", "m"))


@dataclass
class Trace:
    """While the policy ran. Motors are joints, in the manifest's order, or rotors."""

    time: list[float] = field(default_factory=list)  # this and the next four at each control step
    command: list[Array] = field(default_factory=list)  # the user's: a velocity or a goal
    twist: list[Array] = field(default_factory=list)  # what came of a velocity
    position: list[Array] = field(default_factory=list)  # what came of a goal
    target: list[Array] = field(default_factory=list)
    torque: list[Array] = field(default_factory=list)  # this and the next at each physics step; a rotor's is its thrust
    speed: list[Array] = field(default_factory=list)
    restarts: list[int] = field(default_factory=list)  # the control steps with which the policy began afresh


@dataclass
class Result:
    problem: str = ""  # what ended the course early
    errors: list[float] = field(default_factory=list)  # for each command or episode, in tolerances
    worst: str = ""
    trace: Trace = field(default_factory=Trace)
    summary: str = ""  # of a course that was completed
    untried: str = ""  # what a pass does not show

    @property
    def error(self) -> float:
        return float(np.mean(self.errors))

    def add(self, error: float, account: str) -> None:
        if error >= max(self.errors, default=0):
            self.worst = account
        self.errors.append(error)


@dataclass(frozen=True)
class Sweep:
    name: str
    unit: str
    levels: tuple[float, ...]  # from the mildest
    required: float
    conditions: Callable[[float], list[Conditions]]  # a level holds only if all of these do

    def label(self, level: float) -> str:
        return f"{level:g}{' ' * self.unit[:1].isalpha()}{self.unit}"


def delay_sweep(subject: Subject, levels: tuple[float, ...], required: float) -> Sweep:
    """A robot with a delay of its own must bear the longest of that too."""
    shortest, longest = (round(1e3 * seconds, 1) for seconds in subject.own_delay)
    required = max(required, longest)
    levels = tuple(sorted({required, *(level for level in levels if level > shortest)}))
    return Sweep("delay", "ms", levels, required, lambda x: [Conditions(delay=x / 1e3)])


def share_sweep(name: str, levels: tuple[float, ...], required: float) -> Sweep:
    """Of the condition of that name, in percent."""
    return Sweep(name, "%", levels, required, lambda x: [Conditions(**{name: x / 100})])  # type: ignore[arg-type]


def plain_sweep(name: str, unit: str, levels: tuple[float, ...], required: float) -> Sweep:
    return Sweep(name, unit, levels, required, lambda x: [Conditions(**{name: x})])  # type: ignore[arg-type]


def payload_sweep(subject: Subject, shares: tuple[float, ...], required: float) -> Sweep:
    """In shares of the robot's mass."""
    mass = float(subject.robot.model.body_mass.sum())
    loads = tuple(float(f"{mass * share:.2g}") for share in shares)
    return plain_sweep("payload", "kg", loads, loads[shares.index(required)])


def tilt_sweep(required: float) -> Sweep:
    def each_way(x: float) -> list[Conditions]:
        return [Conditions(imu_rpy_deg=rpy) for rpy in ((0, x, 0), (x, 0, 0), (0, -x, 0), (-x, 0, 0))]

    return Sweep("imu_tilt", "deg", (1, 2, 3, 5, 7, 10, 15, 20, 30), required, each_way)


NOISE_SWEEP = plain_sweep("noise", "×", (0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12), 1)


class Course(ABC, Generic[SimulatorT]):
    axes: ClassVar[tuple[tuple[str, str], ...]] = PLACE_AXES  # the name and unit of each part of a command
    marks: ClassVar[Mapping[str, tuple[float, str]]]  # for each measure: the worst motor's pass mark, and of what

    def __init__(self, subject: Subject, rig: Rig[SimulatorT], traced: bool) -> None:
        self.subject, self.rig, self.result, self._traced = subject, rig, Result(), traced

    @staticmethod
    @abstractmethod
    def sweeps(subject: Subject) -> list[Sweep]: ...

    @abstractmethod
    def run(self, allowance: float) -> str:
        """Gives the problem, or else "" and the result has its summary."""

    @abstractmethod
    def _note_physics(self, trace: Trace) -> None: ...

    @abstractmethod
    def _note_step(self, trace: Trace, step: Step) -> None:
        """Its `target`, and its `twist` or `position`."""

    def _start(self, refusal: str, activity: str) -> str:
        if not (reply := self.rig.start()).success:
            return f"{refusal}: {reply.message}"
        self.rig.rise()
        self.result.trace.restarts.append(len(self.result.trace.time))
        return self._fault(activity)

    def _ramp(self, state: State, activity: str) -> str:
        self.rig.finish(state)
        return self._fault(activity)

    def _tick(self, command: Array, activity: str) -> str:
        self._tick_traced(command) if self._traced else self.rig.tick()
        return self._fault(activity)

    def _tick_traced(self, command: Array) -> None:
        """Torque peaks just after each new target, so it is read at every physics step."""
        rig, trace = self.rig, self.result.trace
        substeps = max(round(rig.loop.period / rig.simulator.model.opt.timestep), 1)
        for _ in range(substeps):
            rig.clock.advance(rig.loop.period / substeps)
            rig.simulator.follow(rig.clock())
            self._note_physics(trace)
        rig.tick_now()
        if rig.loop.state is State.RUNNING and rig.loop.last and rig.loop.last.command:
            trace.time.append(rig.clock())
            trace.command.append(command)
            self._note_step(trace, rig.loop.last)

    def _fault(self, activity: str) -> str:
        loop = self.rig.loop
        return f"a guard stops it while {activity}: {loop.fault}" if loop.state is State.FAULT else ""


class JointCourse(Course[Simulator]):
    def __init__(self, subject: Subject, rig: Rig[Simulator], traced: bool) -> None:
        super().__init__(subject, rig, traced)
        self._order = [subject.robot.joints.index(name) for name in subject.policy.manifest.joints]

    def _note_physics(self, trace: Trace) -> None:
        simulator = self.rig.simulator
        trace.torque.append(simulator.torque[self._order])
        trace.speed.append(simulator.data.qvel[simulator.scene.joint_dofs][self._order])

    def _note_step(self, trace: Trace, step: Step) -> None:
        assert isinstance(step.command, JointCommand)
        trace.target.append(step.command.position)
