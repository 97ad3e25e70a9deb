"""The real control loop, in lockstep with a simulated robot."""

import copy
import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import numpy as np

from robotrl.assess.drone import Drone, SimFlightDriver
from robotrl.assess.hoist import Hoist
from robotrl.assess.lockstep import Conditions, Lockstep, Start
from robotrl.assess.premises import Premises
from robotrl.assess.rover import Rover, SimWheeledDriver
from robotrl.assess.simulator import SimDriver, Simulator
from robotrl.robots.description import Robot
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ControlLoop, ManualClock
from robotrl.runtime.places import Box
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.signals import Array
from robotrl.runtime.step import Reply, State
from robotrl.runtime.surroundings import Surroundings
from robotrl.settings import Bounds, Checked, Range, from_mapping

SimulatorT = TypeVar("SimulatorT", bound=Lockstep)

LOWERING_SECONDS = 1.5


class Finding(NamedTuple):
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class _Fitted(Checked):
    command_delay: Annotated[Range, Bounds(0, 0.5)] = (0.0, 0.0)


@dataclass(frozen=True)
class Subject:
    """What is being checked."""

    policy: Policy
    robot: Robot
    profile: Profile
    model: Path | None = None
    task: str | None = None  # as the user named it

    def restated(self, **manifest_changes: Any) -> "Subject":
        """The same graph under another manifest."""
        policy = copy.copy(self.policy)
        policy.manifest = dataclasses.replace(policy.manifest, **manifest_changes)
        return dataclasses.replace(self, policy=policy)

    def alone(self) -> "Subject":
        """Without the people that it was trained among."""
        settings = self.policy.manifest.task_settings
        return self.restated(task_settings={name: value for name, value in settings.items() if name != "people"})

    @property
    def drives(self) -> bool:
        return "base_twist" in self.policy.outputs

    @property
    def premises(self) -> Premises:
        return Premises.of(self.policy.manifest)

    @property
    def own_delay(self) -> Range:
        """The shortest and longest, in seconds, that the robot's description gives, as one from `identify` does."""
        stated = {name: value for name, value in self.robot.randomize.items() if name == "command_delay"}
        return from_mapping(_Fitted, stated, f"{self.robot.folder / 'robot.yaml'}, randomize").command_delay

    def simulator(self, conditions: Conditions | None = None, start: Start = "lying", cube: bool = False) -> Any:
        conditions = conditions or Conditions()
        conditions = dataclasses.replace(conditions, delay=max(conditions.delay, self.own_delay[0]))
        if self.robot.craft:
            return Drone(self.robot, self.model, conditions)
        if self.drives:
            mounting = self.profile.driving.lidar
            return Rover(self.robot, self.model, conditions, premises=self.premises, mounting=mounting)
        return Simulator(self.robot, self.model, conditions, start, cube)


class Rig(Generic[SimulatorT]):
    """`traits` are attributes of a real driver, for the simulated one to take on."""

    def __init__(
        self,
        subject: Subject,
        conditions: Conditions | None = None,
        start: Start = "lying",
        driver: type[SimDriver | SimFlightDriver | SimWheeledDriver] | None = None,
        hold_to_run: bool = False,
        cube: bool = False,
        traits: Mapping[str, object] | None = None,
    ) -> None:
        self.clock, self._flies = ManualClock(), subject.robot.craft is not None
        simulator = subject.simulator(conditions, start, cube)
        self.simulator: SimulatorT = simulator
        self.has_mocap = self._flies and subject.profile.flight.uses_mocap
        self.hoist: Hoist | None = getattr(simulator, "hoist", None)
        setup = Setup.for_policy(subject.policy, _simulated(subject.profile), self.clock)
        usual = SimWheeledDriver if subject.drives else SimFlightDriver if self._flies else SimDriver
        link = (driver or usual)(setup, simulator)
        vars(link).update(traits or {})
        self.surroundings = Surroundings(setup)
        self.loop = ControlLoop(subject.policy, link, hold_to_run=hold_to_run, senses=[self.surroundings])

    def __enter__(self) -> "Rig[SimulatorT]":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.loop.kill()  # or closing would fly a whole landing
        self.loop.close(error)

    def aim(self, goal: Array | None = None) -> Array:
        """Give an arm its goal, by default in the middle of its range; and an object there, if it has no cube."""
        if not self.simulator.scene.cube:
            self.loop.see_object(self._middle("object_pos"), lasting=True)
        goal = self._middle("goal_pos") if goal is None else goal
        self.loop.set_goal(goal)
        return goal

    def stand_by(self) -> None:
        """Until the robot has been heard, and a drone's estimate has had its time to settle."""
        self.wait(self.loop.driver.setup.profile.flight.converge_time * self._flies)
        self.tick()

    def start(self) -> Reply:
        self.stand_by()
        return self.loop.start()

    def get_going(self) -> None:
        """Until the policy runs, or a guard has stopped it."""
        if self.simulator.robot.kind == "arm":
            self.aim()
        elif isinstance(self.simulator, Rover):
            self.loop.set_goal(self.simulator.room.goal)
        self.start()
        self.rise()

    def rise(self) -> None:
        """From a `start` until the policy runs, with nothing to help it from its first step on."""
        self.finish(State.STARTING)
        if self.loop.state is State.READY:
            self.wait(LOWERING_SECONDS)
            self.loop.start()
        if self.hoist and self.loop.state is State.RUNNING:
            self.hoist.let_go()

    def finish(self, state: State) -> None:
        while self.loop.state is state:
            self.tick()

    def wait(self, seconds: float) -> None:
        for _ in range(math.ceil(seconds / self.loop.period) + self._flies):
            self.tick()

    def tick(self, lateness: float = 0.0) -> None:
        self.clock.advance(self.loop.period)
        self.tick_now(lateness)

    def tick_now(self, lateness: float = 0.0) -> None:
        if self.has_mocap:
            self.loop.see_pose(self.simulator.base_pos, self.simulator.base_quat)
        try:
            self.loop.tick(lateness)
        except Exception:
            if self.loop.state is not State.FAULT:  # otherwise the loop has latched it, and that is the finding
                raise

    def _middle(self, name: str) -> Array:
        box = Box.trained(self.loop.policy, name)
        return np.mean(self.simulator.robot.workspace, axis=1) if box is None else (box.low + box.high) / 2


def _simulated(profile: Profile) -> Profile:
    """On a robot that is wired as its profile says, the wiring and the profile's account of it cancel.

    The rig plays the operator, so it is the one that ends each wait for a hoist.
    """
    profile = dataclasses.replace(profile, ramps=dataclasses.replace(profile.ramps, hoist=None))
    joints = {name: dataclasses.replace(joint, motor="", sign=1, offset=0.0) for name, joint in profile.joints.items()}
    flight = dataclasses.replace(profile.flight, origin=(0.0, 0.0))
    nearby = dataclasses.replace(profile.nearby, expected=0)
    return dataclasses.replace(profile, joints=joints, imu_rpy_deg=(0.0, 0.0, 0.0), flight=flight, nearby=nearby)
