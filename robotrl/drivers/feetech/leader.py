"""A leader arm: a second bus of servos, moved by hand and never written to."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from robotrl.drivers.feetech.driver import FeetechDriver
from robotrl.errors import InputError
from robotrl.runtime.driver import Reading, Setup
from robotrl.runtime.joints import Joints
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.signals import Array

SHARED_WITH_FOLLOWER = ("spans", "baud")
LEAP = math.pi  # radians from one reading to the next, which only an encoder that wraps can do


class _LeaderBus(FeetechDriver):
    drives = False
    connection_label = "--leader"


class Leader:
    """A sense of the control loop, which stops the follower when the leader is lost. `position` is in its terms.

    Beside a Feetech follower it is taken to be built alike, so the profile's names, signs and offsets hold for both.
    """

    def __init__(self, follower: Setup, manifest: Manifest, connect: Sequence[str]) -> None:
        profile, joints = follower.profile, Joints(manifest, follower.profile)
        if profile.driver == "feetech":
            shared = {name: profile.connection[name] for name in SHARED_WITH_FOLLOWER if name in profile.connection}
            motors, self._sign, self._offset = follower.motors, joints.sign, joints.offset
        else:
            ends = zip(joints.names, joints.low.tolist(), joints.high.tolist(), strict=True)
            shared = {"spans": {name: [low, high] for name, low, high in ends if name in manifest.grippers}}
            motors, self._sign, self._offset = joints.names, joints.zeros + 1, joints.zeros
        own = dataclasses.replace(profile, connection=shared).connected(connect)
        if lacking := [name for name in ("port", "calibration") if name not in own.connection]:
            raise InputError(f"--leader needs {lacking[0]}=VALUE")
        ports = [Path(str(each.connection.get("port"))).expanduser().resolve() for each in (own, profile)]
        if ports[0] == ports[1]:
            raise InputError(f"--leader names the follower's port, {own.connection['port']}")
        try:
            self._bus = _LeaderBus(dataclasses.replace(follower, profile=own, motors=motors, signals=("joint_pos",)))
        except InputError as error:
            raise InputError(f"the leader arm: {error}") from error
        self._names, self._max_age = joints.names, profile.limits.max_age
        self.position: Array | None = None  # None unless it is heard and sound

    def added_to(self, reading: Reading, now: float) -> Reading:
        heard, before = self._bus.read(), self.position
        self.position, problem = None, ""
        if not now - heard.arrived.get("joint_pos", -math.inf) <= self._max_age:
            problem = f"is not heard{heard.why_missing}"
        elif powered := self._bus.powered:
            problem = f"has its torque on, in servo {', '.join(powered)}: bear its weight, and switch it off and on"
        else:
            position = self._sign * (heard.signals["joint_pos"] - self._offset)
            if before is not None and (leaps := np.abs(position - before) > LEAP).any():
                problem = f"has turned {self._names[leaps.argmax()]} past the end of its encoder"
            else:
                self.position = position
        return dataclasses.replace(reading, lost=reading.lost or f"the leader arm {problem}") if problem else reading

    def close(self) -> None:
        self._bus.close()
