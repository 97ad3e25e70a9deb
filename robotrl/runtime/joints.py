"""The policy's joints on one robot: their limits, their wiring and their safe stop."""

import math

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.driver import JointCommand, Link, Reading
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.profile import Joint, Profile
from robotrl.runtime.signals import Array

GAIN_TOLERANCE = 0.01  # relative
# An arm that stops keeps this much of the lead that its target had, in radians: that is what bears its weight.
HOLDING_LEAD = 0.04


class Joints:
    """A manifest and a profile put together. Arrays are in the manifest's order."""

    def __init__(self, manifest: Manifest, profile: Profile, sends_gains: bool = True) -> None:
        self.names, entries, limits = manifest.joints, profile.fit(manifest), manifest.limits
        self.kp, self.kd = np.array(manifest.kp, float), np.array(manifest.kd, float)
        self.default_pos = np.array(manifest.default_joint_pos, float)
        self.zeros = np.zeros(len(self.names))
        self.sign = np.array([joint.sign for joint in entries], float)
        self.offset = np.array([joint.offset for joint in entries], float)
        self.rewired = any(joint.sign != 1 or joint.offset for joint in entries)
        self.rest = np.array([joint.rest for joint in entries], float)  # NaN where the profile gives none

        lows, highs = zip(*(joint.range or (None, None) for joint in entries), strict=True)
        self.low = self._tighter("range", np.fmax, limits.joint_pos_min, lows)
        self.high = self._tighter("range", np.fmin, limits.joint_pos_max, highs)
        self.max_speed = self._tighter("max_speed", np.fmin, limits.joint_vel, tuple(j.max_speed for j in entries))
        self.max_torque = self._tighter("max_torque", np.fmin, limits.torque, tuple(j.max_torque for j in entries))
        for i, joint in enumerate(entries):
            self._check_poses(i)
            self._check_gains(i, joint, sends_gains)

        self.is_arm = manifest.kind == "arm"
        grips = [name in manifest.grippers for name in self.names]
        self._kept_lead = np.where(grips, math.inf, HOLDING_LEAD if self.is_arm else 0.0)
        self._keeps_lead = bool(self._kept_lead.any())

        stops = np.array([joint.safe_stop for joint in entries])
        self.stop_kp = np.where(stops == "hold", self.kp, 0.0)
        self.stop_kd = np.where(stops == "damp", profile.damping, self.kd)

    def clip(self, position: Array) -> Array:
        return np.minimum(np.maximum(position, self.low), self.high)

    def holding(self, position: Array, target: Array) -> Array:
        """The target that keeps the robot at `position`, and its grippers squeezing."""
        if not self._keeps_lead:
            return position
        return np.minimum(np.maximum(target, position - self._kept_lead), position + self._kept_lead)

    def safe_stop(self, position: Array) -> JointCommand:
        return JointCommand(self.clip(position), self.zeros, self.stop_kp, self.stop_kd)

    def to_motors(self, command: JointCommand) -> JointCommand:
        if not self.rewired:
            return command
        position, velocity, kp, kd = command
        return JointCommand(self.sign * position + self.offset, self.sign * velocity, kp, kd)

    def send(self, driver: Link, reading: Reading, memo: Array, first: bool) -> bool:
        """The watchdog's `Rescue`: the safe stop at `memo`."""
        driver.write(self.to_motors(self.safe_stop(memo)))
        return True

    def _tighter(self, key: str, choose: np.ufunc, in_policy: tuple[float, ...], in_profile: tuple) -> Array:
        limit = choose(np.array(in_policy or math.nan, float), np.array(in_profile, float))
        if np.isnan(limit).any():
            name = self.names[np.isnan(limit).argmax()]
            raise InputError(f"the policy file gives no {key} for the joint {name!r}: state it in the profile")
        return limit

    def _check_poses(self, i: int) -> None:
        for label, pose in (("default position", self.default_pos[i]), ("rest position", self.rest[i])):
            if pose < self.low[i] or pose > self.high[i]:
                span = f"{self.low[i]:g} to {self.high[i]:g}"
                raise InputError(f"the {label} of {self.names[i]} is {pose:g}, outside its range {span}")

    def _check_gains(self, i: int, joint: Joint, sends_gains: bool) -> None:
        name = self.names[i]
        for label, stated, trained in (("kp", joint.kp, self.kp[i]), ("kd", joint.kd, self.kd[i])):
            if stated is None and not sends_gains:
                raise InputError(f"gains cannot be sent to this robot, so the profile must state the {label} of {name}")
            if stated is not None and not math.isclose(stated, trained, rel_tol=GAIN_TOLERANCE):
                raise InputError(f"the robot's {label} of {name} is {stated:g}, and the policy's is {trained:g}")
        if not sends_gains and self.kp[i] and joint.safe_stop != "hold":
            raise InputError(f"gains cannot be sent to this robot, so the safe_stop of {name} can only be hold")
