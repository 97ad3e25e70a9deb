"""Tripping every guard while the robot walks.

Each fault is as large as a real accident, whatever the profile's thresholds, so a guard that is set too wide fails.
"""

import copy
import dataclasses
import math
import pickle
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from robotrl.assess.check.course import commands
from robotrl.assess.check.rig import Finding, Rig, Subject
from robotrl.assess.simulator import SimDriver, Simulator
from robotrl.files import write_atomically
from robotrl.runtime.driver import JointCommand, Operator, Reading, Setup
from robotrl.runtime.joints import Joints
from robotrl.runtime.policy import Policy
from robotrl.runtime.rotations import quat_from_rpy
from robotrl.runtime.signals import Array, Signals
from robotrl.runtime.step import FAULTS, State

WALKING_SECONDS = 0.5
PERIODS_ALLOWED = 2
SILENCE = 0.5  # seconds without a signal, or without a control step
OVERLOAD = 3.0  # times the torque limit
WATCHDOG_SECONDS = 10.0  # of real time, so with room for a busy computer


class _Saboteur(SimDriver):
    """A simulated robot whose readings can be spoilt, and that remembers its last command."""

    def __init__(self, setup: Setup, simulator: Simulator | None = None) -> None:
        super().__init__(setup, simulator)
        self.spoil: Callable[[Reading], object] = lambda reading: None
        self.written: JointCommand | None = None

    def read(self) -> Reading:
        reading = super().read()
        reading.operator = Operator(self.setup.clock(), hold=True)
        self.spoil(reading)
        return reading

    def write(self, command: JointCommand) -> None:
        self.written = command
        super().write(command)


class _Watched(_Saboteur):
    """Its copy in the watchdog's process has no robot, and leaves what it would send in a file."""

    keeps_last_command = True

    def __init__(self, setup: Setup, simulator: Simulator | None = None) -> None:
        self.setup = setup
        if not setup.watchdog:
            super().__init__(setup, simulator)

    def read(self) -> Reading:
        return Reading() if self.setup.watchdog else super().read()

    def write(self, command: JointCommand) -> None:
        if self.setup.watchdog:
            write_atomically(self.setup.profile.connection["outbox"], pickle.dumps(command))
        else:
            super().write(command)


class _Trial:
    """A walking robot, and a method named after each guard that does the harm and says what it did."""

    def __init__(self, subject: Subject, guard: str, outbox: Path) -> None:
        self.policy, self.outbox = copy.copy(subject.policy), outbox
        profile = dataclasses.replace(subject.profile, connection={"outbox": outbox})
        subject = dataclasses.replace(subject, policy=self.policy, profile=profile)
        kind = _Watched if guard == "watchdog" else _Saboteur
        self.rig = Rig(subject, start="standing", driver=kind, hold_to_run=guard == "hold_released")
        assert isinstance(self.rig.loop.driver, _Saboteur)
        self.driver, self.joints = self.rig.loop.driver, Joints(self.policy.manifest, profile)
        self.patience = 0.0  # seconds until the harm has reached its size
        self.reachable = True

    def walk(self) -> None:
        loop, (*_, command) = self.rig.loop, commands(self.policy.manifest).values()
        self.rig.tick()
        loop.start()
        while loop.state is State.STARTING:
            self.rig.tick()
        for _ in range(math.ceil(WALKING_SECONDS / loop.period)):
            loop.steer(command / 2)
            self.rig.tick()

    def stopped_safely(self) -> bool:
        """Judged from the profile's words, not by the code that makes the stop."""
        command, profile, manifest = self.driver.written, self.driver.setup.profile, self.policy.manifest
        gains = [
            (kp * (joint.safe_stop == "hold"), profile.damping if joint.safe_stop == "damp" else kd)
            for joint, kp, kd in zip(profile.fit(manifest), manifest.kp, manifest.kd, strict=True)
        ]
        if command is None or not np.isfinite(command).all() or command.velocity.any():
            return False
        return np.allclose(np.transpose([command.kp, command.kd]), gains)

    def _report(self, **fields: object) -> None:
        self.driver.spoil = lambda reading: vars(reading).update(fields)

    def _falsify(self, joint: int, **values: float) -> None:
        def spoil(reading: Reading) -> None:
            for name, value in values.items():
                reading.signals[name][joint] = value

        self.driver.spoil = spoil

    def _command(self, target: Array) -> None:
        def step(signals: Mapping[str, Array]) -> Signals:
            return Policy.step(self.policy, signals) | {"joint_pos_target": target[None]}

        self.policy.step = step  # type: ignore[method-assign]

    def _far_ends(self) -> tuple[Array, Array]:
        """The present targets, and the end of each joint's range that is farther from its target."""
        assert self.driver.written is not None
        target, joints = self.driver.written.position, self.joints
        return target.copy(), np.where(target - joints.low > joints.high - target, joints.low, joints.high)

    def missing_signal(self) -> str:
        self.driver.spoil = lambda reading: reading.signals.pop("joint_vel")
        return "joint_vel going missing"

    def stale_signal(self) -> str:
        last, self.patience = self.driver.read(), SILENCE
        self._report(signals=last.signals, arrived=last.arrived)
        return f"{SILENCE:g} s of silence from the sensors"

    def invalid_signal(self) -> str:
        self._falsify(0, joint_pos=math.nan)
        return "a joint position of NaN"

    def tilt(self) -> str:
        self.driver.spoil = lambda reading: reading.signals.update(imu_quat=quat_from_rpy([math.radians(80), 0, 0]))
        return "a roll of 80 degrees"

    def joint_position(self) -> str:
        joint = int(self.joints.high.argmin())
        self._falsify(joint, joint_pos=self.joints.high[joint] + 0.5)
        return "a joint 0.5 rad beyond its range"

    def joint_speed(self) -> str:
        self._falsify(0, joint_vel=2 * self.joints.max_speed[0])
        return "a joint at twice its top speed"

    def torque(self) -> str:
        joints, (target, ends) = self.joints, self._far_ends()
        loads = (joints.kp * np.abs(ends - target) + joints.kd * joints.max_speed) / joints.max_torque
        i = int(loads.argmax())
        load = min(loads[i], OVERLOAD)
        self.reachable = load == OVERLOAD or load > self.driver.setup.profile.limits.torque_factor
        way, share = ends[i] - target[i], load / loads[i]
        self._command(target)
        self._falsify(i, joint_pos=target[i] + share * way, joint_vel=share * np.sign(way) * joints.max_speed[i])
        return f"a joint forced from its target until that asks for {load:.2g} times its torque limit"

    def command_jump(self) -> str:
        target, ends = self._far_ends()
        i = int((np.abs(ends - target) * (self.joints.kp > 0)).argmax())
        jump, target[i] = abs(ends[i] - target[i]), ends[i]
        self._command(target)
        return f"a target jumping {jump:.2g} rad to the end of its range"

    def invalid_command(self) -> str:
        self._command(self.joints.zeros + math.nan)
        return "NaN from the policy"

    def deadline(self) -> str:
        self.rig.clock.advance(SILENCE)
        return f"a control step {SILENCE:g} s late"

    def time_jump(self) -> str:
        self.rig.clock.advance(-1 - self.rig.loop.period)
        return "the clock going back by 1 s"

    def motor_heat(self) -> str:
        self._report(motor_temperature=self.joints.zeros + 120)
        return "motors at 120 °C"

    def motor_error(self) -> str:
        self._report(motor_error=np.arange(len(self.joints.names)) == 0)
        return "a motor's error code"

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

    def watchdog(self) -> str:
        deadline = time.monotonic() + WATCHDOG_SECONDS
        while not self.outbox.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.driver.written = pickle.loads(self.outbox.read_bytes()) if self.outbox.exists() else None
        # From here on the loop's own commands are lost, so that only the watchdog's can count.
        self.driver.write = lambda command: None  # type: ignore[method-assign]
        return "the control loop freezing"

    def exception(self) -> str:
        def fail(reading: Reading) -> None:
            raise OSError("the link is down")

        self.driver.spoil = fail
        return "an exception in the driver"

    def interrupted(self) -> str:
        self.rig.loop.interrupt("SIGTERM")
        return "SIGTERM"


def trip_guards(subject: Subject) -> list[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        return [_trip(_Trial(subject, guard, Path(folder) / guard), guard) for guard in FAULTS]


def _trip(trial: _Trial, guard: str) -> Finding:
    with trial.rig.loop as loop:
        trial.walk()
        # On a busy computer the walk itself can stall for long enough to wake the watchdog.
        if loop.state is not State.RUNNING and not trial.outbox.exists():
            return Finding(guard, False, f"the robot stopped before it could be tried: {loop.fault}")
        harm = getattr(trial, guard)()
        if not trial.reachable:
            return Finding(guard, True, f"not tripped: the most that these gains allow is {harm}")
        trial.rig.tick()
        periods = 1
        while loop.state is not State.FAULT and periods < trial.patience / loop.period + PERIODS_ALLOWED:
            trial.rig.tick()
            periods += 1
        if loop.state is not State.FAULT or loop.fault is None or loop.fault.name != guard:
            return Finding(guard, False, f"the {guard} guard does not trip on {harm}: see the profile's limits")
        if not trial.stopped_safely():
            return Finding(guard, False, f"the {guard} guard trips on {harm}, and the safe stop is not sent")
        trial.driver.spoil = lambda reading: None
        trial.rig.tick()
        if loop.start().success or not trial.stopped_safely():
            return Finding(guard, False, f"the {guard} guard does not latch")
        when = "from the watchdog's process" if guard == "watchdog" else f"in step {periods}"
        return Finding(guard, True, f"{harm}: safe stop {when}")
