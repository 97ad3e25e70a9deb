"""The real control loop, in lockstep with a simulated robot."""

import copy
import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from robotrl.assess.simulator import Conditions, SimDriver, Simulator, Start
from robotrl.robots.description import Robot
from robotrl.runtime.driver import Setup
from robotrl.runtime.loop import ControlLoop, ManualClock
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.step import State


class Finding(NamedTuple):
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Subject:
    """What is being checked."""

    policy: Policy
    robot: Robot
    profile: Profile
    model: Path | None = None

    def restated(self, **manifest_changes: Any) -> "Subject":
        """The same graph under another manifest."""
        policy = copy.copy(self.policy)
        policy.manifest = dataclasses.replace(policy.manifest, **manifest_changes)
        return dataclasses.replace(self, policy=policy)


class Rig:
    def __init__(
        self,
        subject: Subject,
        conditions: Conditions | None = None,
        start: Start = "lying",
        driver: type[SimDriver] = SimDriver,
        hold_to_run: bool = False,
    ) -> None:
        self.clock = ManualClock()
        self.simulator = Simulator(subject.robot, subject.model, conditions, start)
        setup = Setup.for_policy(subject.policy, _straight_wired(subject.profile), self.clock)
        self.loop = ControlLoop(subject.policy, driver(setup, self.simulator), hold_to_run=hold_to_run)

    def tick(self, lateness: float = 0.0) -> None:
        self.clock.advance(self.loop.period)
        self.tick_now(lateness)

    def tick_now(self, lateness: float = 0.0) -> None:
        try:
            self.loop.tick(lateness)
        except Exception:
            if self.loop.state is not State.FAULT:  # otherwise the loop has latched it, and that is the finding
                raise


def _straight_wired(profile: Profile) -> Profile:
    """On a robot that is wired as its profile says, the wiring and the profile's account of it cancel."""
    joints = {name: dataclasses.replace(joint, motor="", sign=1, offset=0.0) for name, joint in profile.joints.items()}
    return dataclasses.replace(profile, joints=joints, imu_rpy_deg=(0.0, 0.0, 0.0))
