"""Bounded sweeps, whose logs `robotrl identify` fits. Each stands in for a policy, so every guard applies to it."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.flight.airframe import rotor_effect
from robotrl.runtime.joints import Joints
from robotrl.runtime.manifest import Multirotor
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.signals import Array, Signals
from robotrl.runtime.step import State, Step

USUAL_SECONDS = 60.0
FADE_SECONDS = 2.0
HIGHEST_HZ = 8.0
STEPS_A_WAVE = 3  # at the least
CYCLE_SECONDS = (6.0, 10.0)  # up and down again; each channel has its own, so that no two keep in step

JOINT_SWING = {"arm": 0.15, "legged": 0.3}  # radians to either side. An arm has a table below it
RANGE_SHARE = 0.2  # of its range, which is what bounds a joint that slides
SPEED_SHARE = 0.25  # of a joint's top speed
DAMPING_SHARE = 0.35  # of its torque, which kd would take at the target's speed
SMALL_SHARE, TURNS_A_CYCLE = 0.15, 3.7
HELD_TILT = 0.25  # radians. A robot that was left on the floor soon leans farther

THRUST_SHARE = 0.15  # of what hovers
TILT_SWING = 0.03  # radians
RATE_SWING = 0.4  # rad/s


class Sweep(Policy, ABC):
    """It plays for `seconds` once the loop is running, which `watch`, a hook of the loop, tells it."""

    def __init__(self, policy: Policy, seconds: float, size: float, channels: int, lowest_hz: float) -> None:
        self.path, self.manifest = policy.path, policy.manifest
        self._seconds, self._size, self._period = seconds, size, 1 / policy.manifest.control_hz
        self._highest_hz = min(HIGHEST_HZ, policy.manifest.control_hz / STEPS_A_WAVE)
        self._lowest_hz = min(lowest_hz, self._highest_hz)
        self._cycles = np.linspace(*CYCLE_SECONDS, channels)
        self._offsets = np.arange(channels) * (math.sqrt(5) - 1) / 2 % 1
        self.reset()

    def reset(self, batch: int = 1) -> None:
        self._time, self._phase, self._playing = 0.0, 2 * math.pi * self._offsets, False

    def watch(self, step: Step) -> None:
        self._playing = step.state is State.RUNNING

    def step(self, signals: Mapping[str, Array]) -> Signals:
        climb = np.abs(2 * ((self._time / self._cycles + self._offsets) % 1) - 1) ** 0.5  # fast waves tell most
        pace = 2 * math.pi * self._lowest_hz * (self._highest_hz / self._lowest_hz) ** climb
        if self._playing:
            self._time, self._phase = self._time + self._period, self._phase + pace * self._period
        fade = min(max(min(self._time, self._seconds - self._time) / FADE_SECONDS, 0.0), 1.0)
        return self._play(signals, self._size * fade * fade * (3 - 2 * fade), np.sin(self._phase), pace)

    @abstractmethod
    def _play(self, signals: Mapping[str, Array], size: float, waves: Array, pace: Array) -> Signals:
        """`size` and `waves` are within 1, and `pace` is each wave's frequency in rad/s."""


class JointSweep(Sweep):
    """Swings every joint about its default position. Of the policy it uses only the gains and limits."""

    def __init__(self, policy: Policy, profile: Profile, seconds: float, size: float) -> None:
        joints = Joints(policy.manifest, profile)
        count = len(joints.names)
        super().__init__(policy, seconds, size, count, lowest_hz=0.5)
        self.inputs = {"joint_pos": (count,)} | ({"imu_gyro": (3,)} if profile.imu and not joints.is_arm else {})
        self.outputs = policy.outputs
        self._default, self._is_wheel = joints.default_pos, joints.kp == 0
        swing = np.minimum(JOINT_SWING["arm" if joints.is_arm else "legged"], RANGE_SHARE * (joints.high - joints.low))
        self._swing, room = swing, 1.25 * swing  # it may overshoot
        self._shift = np.clip(self._default, joints.low + room, joints.high - room) - self._default
        damped = DAMPING_SHARE * joints.max_torque / np.maximum(joints.kd, 1e-9)
        self._speed = np.minimum(SPEED_SHARE * joints.max_speed, damped)

    def reset(self, batch: int = 1) -> None:
        super().reset()
        self._change = np.zeros(len(self.manifest.joints))

    def bind(self) -> Signals:
        return {}

    def _play(self, signals: Mapping[str, Array], size: float, waves: Array, pace: Array) -> Signals:
        # Large and small by turns: at one amplitude, friction looks like damping or backlash.
        turns = np.sin(2 * math.pi * (TURNS_A_CYCLE * self._time / self._cycles - self._offsets))
        waves = waves * np.clip(0.6 + 2 * turns, SMALL_SHARE, 1.0)
        wanted = size * (self._shift + waves * np.minimum(self._swing, self._speed / pace))
        travel = self._speed * self._period
        self._change = change = np.clip(wanted, self._change - travel, self._change + travel)
        return {
            "joint_pos_target": (self._default + change * ~self._is_wheel)[None],
            "joint_vel_target": (size * waves * self._speed * self._is_wheel)[None],
        }


class FlightSweep(Sweep):
    """Adds a little thrust, roll, pitch and yaw to what a flying policy asks for."""

    def __init__(self, policy: Policy, body: Multirotor, seconds: float, size: float) -> None:
        self._policy, self.inputs, self.outputs = policy, policy.inputs, policy.outputs
        super().__init__(policy, seconds, size, channels=4, lowest_hz=1.0)
        self._mixer = np.linalg.pinv(rotor_effect(body))
        # Along each axis, what changes a rotor's thrust by its share.
        self._most = THRUST_SHARE * body.weight / len(body.rotor_pos) / np.abs(self._mixer).max(axis=0)

    def reset(self, batch: int = 1) -> None:
        super().reset()
        self._policy.reset(batch)

    def bind(self) -> Signals:
        return self._policy.bind()

    def _play(self, signals: Mapping[str, Array], size: float, waves: Array, pace: Array) -> Signals:
        asked, swing = self._policy.step(signals), size * waves
        if "rotor_thrust" in asked:
            most = np.minimum(self._most, [math.inf, *TILT_SWING * pace[1:] ** 2])
            return {"rotor_thrust": asked["rotor_thrust"] + self._mixer @ (most * swing)}
        return {
            "body_rate_target": asked["body_rate_target"] + swing[1:] * np.minimum(RATE_SWING, TILT_SWING * pace[1:]),
            "collective_thrust": asked["collective_thrust"] + swing[0] * self._most[0],
        }


def excited(policy: Policy, profile: Profile, seconds: float, size: float = 1.0) -> tuple[Sweep, Profile]:
    """The sweep for the policy's robot, and the profile to run it under."""
    manifest = policy.manifest
    if manifest.multirotor is not None:
        return FlightSweep(policy, manifest.multirotor, seconds, size), profile
    if not manifest.joints or "base_twist" in policy.outputs:
        raise InputError(f"{policy.path} drives neither joints nor rotors, so there is nothing to excite")
    limits = dataclasses.replace(profile.limits, max_tilt=min(profile.limits.max_tilt, HELD_TILT))
    ramps = dataclasses.replace(profile.ramps, settle=0.0)
    profile = dataclasses.replace(profile, limits=limits, ramps=ramps, hoist=False)  # it is never put on its feet
    if profile.driver == "sim":
        profile = dataclasses.replace(profile, connection={"held": True} | profile.connection)
    return JointSweep(policy, profile, seconds, size), profile
