"""What the supervisors of all kinds of robot share: the states, the policy and the user's goal.

A supervisor has no clock, thread or connection of its own; the control loop supplies those.
"""

from abc import ABC, abstractmethod
from time import perf_counter
from typing import Generic, Protocol

import numpy as np

from robotrl.runtime.driver import CommandT, Link, Reading, Setup
from robotrl.runtime.goal import Goal
from robotrl.runtime.guards import every
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import PER_JOINT, Array, Signals
from robotrl.runtime.step import Fault, Reply, State

WARM_UP_STEPS = 5
WAITING = (State.READY, State.STANDING)  # for a hoist
MOVING = (State.RUNNING, State.STARTING, State.STOPPING, *WAITING)


def is_heard(fault: Fault | None) -> bool:
    """Whether the robot's signals arrive, given the verdict on them."""
    return fault is None or fault.name not in ("missing_signal", "stale_signal")


class Rescue(Protocol):
    """The safe stop as the watchdog's process carries it out. It is pickled, and needs no policy."""

    def send(self, driver: Link, reading: Reading, memo: Array, first: bool) -> bool:
        """One step of it, from the supervisor's last `memo`. False while the robot cannot be left alone."""


class Supervision(ABC, Generic[CommandT]):
    rescue: Rescue
    memo: Array  # what `rescue` must know of the last step; always of one size

    def __init__(self, policy: Policy, setup: Setup, dry_run: bool, goal: Goal | None = None) -> None:
        self._policy, self._profile, self._dry_run = policy, setup.profile, dry_run
        self._feed = policy.bind()
        self.goal = goal or Goal(policy, setup.profile)
        self.state = State.IDLE
        self.fault: Fault | None = Fault("missing_signal", "nothing has been read yet")
        self.inference = 0.0  # seconds, in the last step
        self.signals: Signals = {}  # of the reading that was last judged, and after `step` the user's too
        self._now = 0.0
        self._steers = "velocity_command" in policy.inputs
        self._warm_up()

    @property
    def airborne(self) -> bool:
        """A flight that we began has not ended."""
        return False

    @property
    def activity(self) -> str:
        """What a robot that finds its own way is doing while it runs."""
        return ""

    @property
    def needs_steps(self) -> bool:
        """The robot would come to harm if the loop ended now, even after the safe stop."""
        return False

    def judge(self, reading: Reading, now: float) -> Fault | None:
        self._now = now
        fault = self._judge(reading, now)
        if fault is None and self.state is not State.STOPPING:
            fault = self.goal.fault
        if fault is None and reading.second_publisher and not self._dry_run:
            return Fault("second_publisher", reading.second_publisher)
        return fault

    @abstractmethod
    def step(self, fault: Fault | None, velocity: Array) -> CommandT | None:
        """The command for the reading that was last judged, given the verdict on it. None: send nothing."""

    @abstractmethod
    def send(self, driver: Link, command: CommandT | None) -> None:
        """Carry out what `step` has decided."""

    def start(self, fault: Fault | None) -> Reply:
        """`fault` is the verdict on a reading taken just now."""
        if (refusal := self.refuse_start(fault)) is not None:
            return refusal
        if self.state in WAITING:
            self.state = State.RUNNING
            return Reply(True, "running")
        self._policy.reset()
        self.state, self.fault = State.STARTING, None
        self._begin()
        return Reply(True, "starting")

    def refuse_start(self, fault: Fault | None) -> Reply | None:
        if self.state is State.FAULT:
            return Reply(False, f"reset the fault first: {self.fault}")
        if self.state not in (State.IDLE, *WAITING):
            return Reply(False, f"already {self.state.value}")
        return None if fault is None else Reply(False, str(fault))

    def stop(self) -> Reply:
        if self.state is State.FAULT:
            return Reply(False, f"stopped by a fault: {self.fault}")
        if self.state in (State.STARTING, State.RUNNING, *WAITING):
            self.state = State.STOPPING if self._begin_stop() else State.IDLE
        return Reply(True, self.state.value)

    def trip(self, fault: Fault) -> None:
        """Latch `fault`, unless one is latched already. A robot that we are not commanding is left alone."""
        if self.state is not State.FAULT:
            self._begin_safe_stop()
            self.state, self.fault = State.FAULT, fault

    def kill(self) -> None:
        self.trip(Fault("estop", "a kill was requested"))

    def reset(self) -> Reply:
        if self.state in MOVING:
            return Reply(False, f"there is no fault: it is {self.state.value}")
        if self.state is State.FAULT:
            if unfinished := self._unfinished_stop():
                return Reply(False, unfinished)
            self.state, self.fault = State.IDLE, None
        return Reply(True, "idle")

    @abstractmethod
    def _judge(self, reading: Reading, now: float) -> Fault | None:
        """Also sets `signals`."""

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _begin_stop(self) -> bool:
        """False if there is nothing to bring to rest."""

    @abstractmethod
    def _begin_safe_stop(self) -> None:
        """`state` is still what it was."""

    @abstractmethod
    def _unfinished_stop(self) -> str:
        """Why the fault cannot be reset yet, or ""."""

    def _add_user_inputs(self, velocity: Array) -> None:
        if self._steers:
            self.signals["velocity_command"] = velocity
        self.goal.add_to(self.signals, self._now)

    def _steps_in(self, seconds: float) -> int:
        return round(seconds * self._policy.manifest.control_hz)

    def _outputs(self, signals: Signals) -> Signals | Fault:
        """The policy's, with their batch axis; the next call overwrites them."""
        for name, batch in self._feed.items():
            batch[...] = signals[name]
        began = perf_counter()
        outputs = self._policy.step(self._feed)
        self.inference = perf_counter() - began
        for name, values in outputs.items():
            if not every(finite := np.isfinite(values)):
                i = int(finite.argmin())
                part = f" for {self._policy.manifest.joints[i]}" if name in PER_JOINT else f"[{i}]"
                return Fault("invalid_command", f"the policy's {name}{part} is {values.flat[i]}")
        return outputs

    def _warm_up(self) -> None:
        """The first calls of a session allocate, and take many times as long as the rest."""
        signals: Signals = {name: np.zeros(shape) for name, shape in self._policy.inputs.items()}
        signals |= {
            "joint_pos": np.array(self._policy.manifest.default_joint_pos),
            "imu_quat": np.array([1.0, 0, 0, 0]),
        }
        for _ in range(WARM_UP_STEPS):
            self._outputs(signals)
        self._policy.reset()
        self.inference = 0.0
