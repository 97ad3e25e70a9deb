"""A robot under way, and the harm that can be done to any kind of it.

Each fault is as large as a real accident, whatever the profile's thresholds, so a guard that is set too wide fails.
"""

import copy
import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from robotrl.assess.check.rig import Rig, Subject
from robotrl.runtime.driver import Link, Operator, Reading
from robotrl.runtime.policy import Policy
from robotrl.runtime.rotations import quat_from_rpy
from robotrl.runtime.signals import Array, Signals
from robotrl.runtime.step import State

MOVING_SECONDS = 0.5
ASTRAY = 0.2  # metres
SILENCE = 0.5  # seconds without a signal, or without a control step


def unspoilt(reading: Reading) -> None:
    pass


class Saboteur(Link):
    """Goes before a simulated driver, whose readings can then be spoilt, and which remembers its last command."""

    spoil: Callable[[Reading], object] = staticmethod(unspoilt)
    written: Any = None

    def read(self) -> Reading:
        reading = super().read()  # type: ignore[safe-super]
        reading.operator = Operator(self.setup.clock(), hold=True)
        self.spoil(reading)
        return reading

    def write(self, command: Any) -> None:
        self.written = command
        super().write(command)  # type: ignore[safe-super]


class Trial(ABC):
    """It has a method named after each guard, which does the harm and says what it did."""

    def __init__(self, subject: Subject, guard: str, driver: Any) -> None:
        self.policy, self.guard = copy.copy(subject.policy), guard
        subject = dataclasses.replace(subject, policy=self.policy)
        self.rig: Rig = Rig(subject, start="standing", driver=driver, hold_to_run=guard == "hold_released")
        assert isinstance(self.rig.loop.driver, Saboteur)
        self.driver = self.rig.loop.driver
        self.patience = 0.0  # seconds until the harm has reached its size
        self.reachable = True

    def get_going(self) -> bool:
        self.rig.get_going()
        for _ in range(math.ceil(MOVING_SECONDS / self.rig.loop.period)):
            self._steer()
            self.rig.tick()
        return self.rig.loop.state is State.RUNNING

    @property
    def stopped(self) -> bool:
        return self.rig.loop.state is State.FAULT

    @abstractmethod
    def aftermath(self) -> str:
        """Once the guard has tripped: what is wrong with the stop, or ""."""

    def outcome(self, steps: int) -> str:
        return f"safe stop in step {steps}"

    def _steer(self) -> None:  # noqa: B027
        """Called at every step on the way."""

    def _report(self, **fields: object) -> None:
        self.driver.spoil = lambda reading: vars(reading).update(fields)

    def _fall_silent(self) -> None:
        last, self.patience = self.driver.read(), SILENCE
        self._report(signals=last.signals, arrived=last.arrived, vehicle=last.vehicle)

    def _answer(self, outputs: Signals) -> None:
        """In the policy's place."""

        def step(signals: Mapping[str, Array]) -> Signals:
            return Policy.step(self.policy, signals) | {name: values[None] for name, values in outputs.items()}

        self.policy.step = step  # type: ignore[method-assign]

    def invalid_command(self) -> str:
        self._answer({name: np.full(shape, math.nan) for name, shape in self.policy.outputs.items()})
        return "NaN from the policy"

    def invalid_goal(self) -> str:
        box = self.rig.loop.goal.box
        assert box is not None
        self.rig.loop.set_goal(box.high + ASTRAY)
        return f"a goal {ASTRAY:g} m beyond {box.meaning}"

    def tilt(self) -> str:
        self.driver.spoil = lambda reading: reading.signals.update(imu_quat=quat_from_rpy([math.radians(80), 0, 0]))
        return "a roll of 80 degrees"

    def deadline(self) -> str:
        self.rig.clock.advance(SILENCE)
        return f"a control step {SILENCE:g} s late"

    def time_jump(self) -> str:
        self.rig.clock.advance(-1 - self.rig.loop.period)
        return "the clock going back by 1 s"

    def low_battery(self) -> str:
        self._report(battery=0.01)
        return "a battery at 1%"

    def second_publisher(self) -> str:
        self._report(second_publisher="another controller")
        return "another controller commanding the robot"

    def second_robot(self) -> str:
        self._report(second_robot="another robot")
        return "two robots on one topic"

    def estop(self) -> str:
        self.rig.loop.estop()
        return "an emergency stop"

    def hold_released(self) -> str:
        self.driver.spoil = lambda reading: setattr(reading, "operator", Operator(self.rig.clock(), hold=False))
        return "letting go of the hold-to-run button"

    def exception(self) -> str:
        def fail(reading: Reading) -> None:
            raise OSError("the link is down")

        self.driver.spoil = fail
        return "an exception in the driver"

    def interrupted(self) -> str:
        self.rig.loop.interrupt("SIGTERM")
        return "SIGTERM"
