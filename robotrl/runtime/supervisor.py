"""Decides what is sent to the robot: idle, starting, running, stopping, and a latched fault.

It has no clock, thread or connection of its own; the control loop supplies those.
"""

from collections.abc import Iterator
from time import perf_counter

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.driver import JointCommand, Reading, Setup
from robotrl.runtime.guards import CommandGuard, Sensors, every, judge_health
from robotrl.runtime.joints import Joints
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import FIXED_SIZES, PER_JOINT, Array, Signals
from robotrl.runtime.step import Fault, Reply, State

WARM_UP_STEPS = 5
MOVING = (State.RUNNING, State.STARTING, State.STOPPING)

# A motion yields one command a step, from the signals of that step.
Motion = Iterator[JointCommand | Fault]


class Supervisor:
    def __init__(self, policy: Policy, setup: Setup, sends_gains: bool = True, dry_run: bool = False) -> None:
        if "joint_pos_target" not in policy.outputs or not PER_JOINT.issuperset(policy.outputs):
            raise InputError(f"{policy.path} gives {', '.join(policy.outputs)}; the control loop commands only joints")
        self._policy, self._profile, self._dry_run = policy, setup.profile, dry_run
        self.joints = Joints(policy.manifest, setup.profile, sends_gains)
        known = {name: (len(self.joints.names),) for name in PER_JOINT} | {"imu_quat": (FIXED_SIZES["imu_quat"],)}
        shapes = {name: (known | policy.inputs)[name] for name in setup.signals}
        self.sensors = Sensors(shapes, self.joints, setup.profile)
        self._command_guard = CommandGuard(self.joints, setup.profile.limits)
        self._feed = policy.bind()

        self.state = State.IDLE
        self.fault: Fault | None = Fault("missing_signal", "nothing has been read yet")
        self.inference = 0.0  # seconds, in the last step
        self.position = self.joints.default_pos  # from the last reading that passed every guard
        self._motion: Motion = iter(())
        self._rest = self.position
        self._sent: JointCommand | None = None  # the last command since `start`
        self._safe_stop: JointCommand | None = None
        self._stop_has_left = False
        self._warm_up()

    def judge(self, reading: Reading, now: float) -> Fault | None:
        fault = self.sensors.take(reading, now) or judge_health(reading, self.joints, self._profile.limits)
        if fault is None and reading.second_publisher and not self._dry_run:
            return Fault("second_publisher", reading.second_publisher)
        return fault

    def step(self, fault: Fault | None, velocity: Array) -> JointCommand | None:
        """The command for the reading that was last judged, given the verdict on it. None: send nothing."""
        self.inference = 0.0
        signals = self.sensors.signals
        if signals:
            signals["velocity_command"] = velocity
        if self.state in MOVING:
            command = fault or self._move(signals)
            if not isinstance(command, Fault):
                self._sent = command
                return command
            self.trip(command)
        if self.state is State.IDLE:
            self.fault = fault
            return None
        # While the robot is not heard, it may not hear us either, and would be left with its last command.
        self._stop_has_left = fault is None or fault.name not in ("missing_signal", "stale_signal")
        return self._safe_stop

    def start(self, fault: Fault | None) -> Reply:
        """`fault` is the verdict on a reading taken just now."""
        if (refusal := self.refuse_start(fault)) is not None:
            return refusal
        self._policy.reset()
        self.position = self.sensors.signals["joint_pos"]
        self._rest = self.joints.clip(np.where(np.isnan(self.joints.rest), self.position, self.joints.rest))
        self.state, self.fault, self._sent, self._motion = State.STARTING, None, None, self._rise_and_run()
        return Reply(True, "starting")

    def refuse_start(self, fault: Fault | None) -> Reply | None:
        if self.state is State.FAULT:
            return Reply(False, f"reset the fault first: {self.fault}")
        if self.state is not State.IDLE:
            return Reply(False, f"already {self.state.value}")
        return None if fault is None else Reply(False, str(fault))

    def stop(self) -> Reply:
        if self.state is State.FAULT:
            return Reply(False, f"stopped by a fault: {self.fault}")
        if self.state in (State.STARTING, State.RUNNING):
            if self._sent is None or self._dry_run:
                self.state = State.IDLE
            else:
                self.state, self._motion = State.STOPPING, self._lie_down(settle=self.state is State.RUNNING)
        return Reply(True, self.state.value)

    def trip(self, fault: Fault) -> None:
        """Latch `fault`, unless one is latched already. A robot that we are not commanding is left alone."""
        if self.state is not State.FAULT:
            commanding = self.state in MOVING and self._sent is not None
            self._safe_stop = self.joints.safe_stop(self.position) if commanding else None
            self.state, self.fault, self._stop_has_left = State.FAULT, fault, False

    def reset(self) -> Reply:
        if self.state in MOVING:
            return Reply(False, f"there is no fault: it is {self.state.value}")
        if self.state is State.FAULT:
            if self._safe_stop is not None and not self._stop_has_left:
                return Reply(False, "the safe stop may not have reached the robot yet: its signals must be back")
            self.state, self.fault = State.IDLE, None
        return Reply(True, "idle")

    def _move(self, signals: Signals) -> JointCommand | Fault | None:
        self.position = signals["joint_pos"]
        command = next(self._motion, None)
        if command is None:
            self.state = State.IDLE
        # In a dry run the robot does not follow, so the commands are bound to run away from it.
        elif not isinstance(command, Fault) and not self._dry_run:
            return self._command_guard.judge(command, self._sent or command, signals) or command
        return command

    def _rise_and_run(self) -> Motion:
        joints = self.joints
        if not self._dry_run:
            # Full gains from the first step: a robot that is already standing must not sag.
            here = JointCommand(joints.clip(self.position), joints.zeros, joints.kp, joints.kd)
            yield here
            yield from self._ramp(here, here._replace(position=joints.default_pos), self._profile.ramps.rise)
        self.state = State.RUNNING
        while True:
            yield self._infer(self.sensors.signals)

    def _lie_down(self, settle: bool) -> Motion:
        ramps = self._profile.ramps
        for _ in range(self._steps_in(ramps.settle) if settle else 0):
            self.sensors.signals["velocity_command"] = np.zeros(3)
            yield self._infer(self.sensors.signals)
        assert self._sent is not None
        down = self._sent._replace(position=self._rest, velocity=self.joints.zeros)
        yield from self._ramp(self._sent, down, ramps.lower)
        yield from self._ramp(down, self.joints.safe_stop(self._rest), ramps.fade)

    def _ramp(self, start: JointCommand, end: JointCommand, seconds: float) -> Motion:
        """By steps rather than by the clock, so that a late step makes no jump."""
        steps = self._steps_in(seconds)
        origin, change = np.array(start), np.array(end) - np.array(start)
        for step in range(1, steps):
            progress = step / steps
            yield JointCommand(*(origin + change * (progress * progress * (3 - 2 * progress))))
        yield end

    def _steps_in(self, seconds: float) -> int:
        return round(seconds * self._policy.manifest.control_hz)

    def _infer(self, signals: Signals) -> JointCommand | Fault:
        joints = self.joints
        for name, batch in self._feed.items():
            batch[...] = signals[name]
        began = perf_counter()
        outputs = self._policy.step(self._feed)
        self.inference = perf_counter() - began
        for name, values in outputs.items():
            if not every(finite := np.isfinite(values)):
                i = finite.argmin()
                return Fault("invalid_command", f"the policy's {name} for {joints.names[i]} is {values.flat[i]}")
        velocity = joints.zeros
        if "joint_vel_target" in outputs:
            velocity = np.minimum(np.maximum(outputs["joint_vel_target"][0], -joints.max_speed), joints.max_speed)
        return JointCommand(joints.clip(outputs["joint_pos_target"][0].astype(float)), velocity, joints.kp, joints.kd)

    def _warm_up(self) -> None:
        """The first calls of a session allocate, and take many times as long as the rest."""
        signals: Signals = {name: np.zeros(shape) for name, shape in self._policy.inputs.items()}
        signals |= {"joint_pos": self.joints.default_pos, "imu_quat": np.array([1.0, 0, 0, 0])}
        for _ in range(WARM_UP_STEPS):
            self._infer(signals)
        self._policy.reset()
        self.inference = 0.0
