"""Decides what is sent to a robot with joints: ramps, the policy's targets, or the safe stop."""

import itertools
from collections.abc import Iterator

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.driver import JointCommand, Link, Reading, Setup
from robotrl.runtime.guards import CommandGuard, Sensors, judge_health
from robotrl.runtime.joints import Joints
from robotrl.runtime.places import Box
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import FIXED_SIZES, PER_JOINT, Array, Signals
from robotrl.runtime.step import Fault, State
from robotrl.runtime.supervision import MOVING, Supervision, is_heard

# A motion yields one command a step, from the signals of that step.
Motion = Iterator[JointCommand | Fault]


class Supervisor(Supervision[JointCommand]):
    def __init__(self, policy: Policy, setup: Setup, sends_gains: bool = True, dry_run: bool = False) -> None:
        if "joint_pos_target" not in policy.outputs or not PER_JOINT.issuperset(policy.outputs):
            gives = ", ".join(policy.outputs)
            raise InputError(f"{policy.path} gives {gives}, and its manifest describes no multirotor to take them")
        self.rescue = self.joints = Joints(policy.manifest, setup.profile, sends_gains)
        known = {name: (len(self.joints.names),) for name in PER_JOINT} | {"imu_quat": (FIXED_SIZES["imu_quat"],)}
        shapes = {name: (known | policy.inputs)[name] for name in (*setup.signals, *setup.perceived)}
        self.sensors = Sensors(shapes, self.joints, setup.profile)
        self._command_guard = CommandGuard(self.joints, setup.profile.limits)
        self._hoisted = setup.profile.hoists(policy.manifest) and not dry_run
        self._object_box = Box.trained(policy, "object_pos") if "object_pos" in shapes else None
        super().__init__(policy, setup, dry_run)

        self.position = self.joints.default_pos  # from the last reading that passed every guard
        self.memo = self.position  # the target that would hold the robot there
        self._motion: Motion = iter(())
        self._found_at = self.position
        self._sent: JointCommand | None = None  # the last command since `start`
        self._safe_stop: JointCommand | None = None
        self._stop_has_left = self._arm_is_heard = False

    def step(self, fault: Fault | None, velocity: Array) -> JointCommand | None:
        self.inference = 0.0
        if self.signals:
            self._add_user_inputs(velocity)
        if self.state in MOVING:
            command = fault or self._move(self.signals)
            if not isinstance(command, Fault):
                self._sent = command
                return command
            self.trip(command)
        if self.state is State.IDLE:
            self.fault = fault
            return None
        # While the robot is not heard, it may not hear us either, and would be left with its last command.
        self._stop_has_left = is_heard(fault) or self._arm_is_heard
        return self._safe_stop

    def send(self, driver: Link, command: JointCommand | None) -> None:
        if command is not None:
            driver.write(self.joints.to_motors(command))

    def _judge(self, reading: Reading, now: float) -> Fault | None:
        fault, self.signals = self.sensors.take(reading, now), self.sensors.signals
        # An object that is out of sight says nothing about the link.
        joints_age = now - reading.arrived.get("joint_pos", -np.inf)
        self._arm_is_heard = self.joints.is_arm and abs(joints_age) <= self._profile.limits.max_age
        return fault or judge_health(reading, self.joints.names, self._profile.limits)

    def _begin(self) -> None:
        self.position = self.memo = self._found_at = self.signals["joint_pos"]
        self._sent, self._motion = None, self._rise_and_run()

    def _begin_stop(self) -> bool:
        if self._sent is None or self._dry_run:
            return False
        self._motion = self._halt() if self.joints.is_arm else self._come_to_rest(self.state is State.RUNNING)
        return True

    def _begin_safe_stop(self) -> None:
        commanding = self.state in MOVING and self._sent is not None
        self._safe_stop, self._stop_has_left = self.joints.safe_stop(self.memo) if commanding else None, False

    def _unfinished_stop(self) -> str:
        if self._safe_stop is not None and not self._stop_has_left:
            return "the safe stop may not have reached the robot yet: its signals must be back"
        return ""

    def _move(self, signals: Signals) -> JointCommand | Fault | None:
        self.position = signals["joint_pos"]
        self.memo = self.joints.holding(self.position, self.position if self._sent is None else self._sent.position)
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
            posed = here._replace(position=joints.default_pos)
            yield from self._ramp(here, posed, self._profile.ramps.rise)
            for _ in self._wait_for_hoist(State.READY):
                yield posed
        # Only now: the policy may carry the object anywhere, and the hand may have held it until this ramp.
        if self._object_box is not None:
            margin = self._profile.limits.goal_margin
            if excess := self._object_box.excess("the object", self.signals["object_pos"], margin):
                yield Fault("invalid_object", excess)
        yield from self._run()

    def _run(self) -> Motion:
        self.state = State.RUNNING
        while True:
            yield self._infer(self.signals)

    def _come_to_rest(self, was_running: bool) -> Motion:
        if was_running:
            settling = range(self._steps_in(self._profile.ramps.settle))
            for _ in itertools.chain(settling, self._wait_for_hoist(State.STANDING)):
                self.signals["velocity_command"] = np.zeros(3)
                yield self._infer(self.signals)
            if self.state is State.RUNNING:  # a `start` has ended the wait
                yield from self._run()
            self.state = State.STOPPING
        assert self._sent is not None
        # Legs that straightened to where they hung would push the robot out from under its rope.
        yield from self._lower(self._sent, None if self._hoisted else self._found_at)

    def _wait_for_hoist(self, state: State) -> Iterator[None]:
        """Once a step, until a request changes the state or the profile's time is up."""
        if self._hoisted:
            self.state, seconds = state, self._profile.ramps.hoist
            for _ in itertools.count() if seconds is None else range(self._steps_in(seconds)):
                yield
                if self.state is not state:
                    return

    def _halt(self) -> Motion:
        """An arm stays where it is, with whatever it holds, apart from the joints that are given a `rest`."""
        joints = self.joints
        held = JointCommand(joints.clip(self.memo), joints.zeros, joints.kp, joints.kd)
        yield held
        yield from self._lower(held, None)

    def _lower(self, start: JointCommand, usual_rest: Array | None) -> Motion:
        """With no `usual_rest`, only the joints that the profile gives a `rest` move."""
        joints, ramps = self.joints, self._profile.ramps
        otherwise = start.position if usual_rest is None else usual_rest
        rest = joints.clip(np.where(np.isnan(joints.rest), otherwise, joints.rest))
        down = start._replace(position=rest, velocity=joints.zeros)
        if usual_rest is not None or not np.isnan(joints.rest).all():
            yield from self._ramp(start, down, ramps.lower)
        yield from self._ramp(down, joints.safe_stop(rest), ramps.fade)

    def _ramp(self, start: JointCommand, end: JointCommand, seconds: float) -> Motion:
        """By steps rather than by the clock, so that a late step makes no jump."""
        steps = self._steps_in(seconds)
        origin, change = np.array(start), np.array(end) - np.array(start)
        for step in range(1, steps):
            progress = step / steps
            yield JointCommand(*(origin + change * (progress * progress * (3 - 2 * progress))))
        yield end

    def _infer(self, signals: Signals) -> JointCommand | Fault:
        joints, outputs = self.joints, self._outputs(signals)
        if isinstance(outputs, Fault):
            return outputs
        velocity = joints.zeros
        if "joint_vel_target" in outputs:
            velocity = np.minimum(np.maximum(outputs["joint_vel_target"][0], -joints.max_speed), joints.max_speed)
        return JointCommand(joints.clip(outputs["joint_pos_target"][0].astype(float)), velocity, joints.kp, joints.kd)
