"""Finding how a real robot is wired, from where its sensors stand while a person holds it. Nothing is commanded."""

import dataclasses
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robotrl.assess.dialogue import Ask, Dialogue, Unclear
from robotrl.assess.imu_mounting import mounting
from robotrl.assess.joint_words import motion_words, place_words
from robotrl.errors import InputError
from robotrl.robots.description import Robot
from robotrl.runtime.driver import Link
from robotrl.runtime.profile import Joint
from robotrl.runtime.rotations import rotation_matrix
from robotrl.runtime.signals import Array, Signals

CONNECT_S = 10.0
SAMPLES, SAMPLE_PERIOD_S = 5, 0.02
# Of a joint's range: the least that counts as a move, and how far end stops may be from the description's.
LEAST_TRAVEL, STOP_TOLERANCE = 0.1, 0.1
ZERO_TOLERANCE = 0.02  # radians; a hand cannot do better


@dataclass(frozen=True)
class JointFinding:
    joint: Joint
    zero_measured: bool


class Calibration(Dialogue):
    def __init__(self, robot: Robot, driver: Link, ask: Ask, tell: Callable[[str], None]) -> None:
        super().__init__(ask, tell)
        self._robot, self._driver = robot, driver

    def sample(self) -> Signals:
        """The median of a few readings, all of which arrived after this call began."""
        driver, wanted = self._driver, self._driver.setup.signals
        samples: list[Signals] = []
        reading, deadline = driver.read(), time.monotonic() + CONNECT_S  # it may have queued long ago
        while len(samples) < SAMPLES:
            before = dict(reading.arrived)
            time.sleep(SAMPLE_PERIOD_S)
            reading = driver.read()
            if reading.second_robot:
                raise InputError(f"calibrate one robot at a time: {reading.second_robot}")
            stale = [name for name in wanted if reading.arrived.get(name) in (None, before.get(name))]
            if not stale:
                samples.append(reading.signals)
            elif time.monotonic() > deadline:
                raise InputError(f"no {stale[0]} comes from the robot: {reading.missing or 'check the connection'}")
        signals = {name: np.array([sample[name] for sample in samples]) for name in wanted}
        if broken := [name for name in wanted if not np.isfinite(signals[name]).all()]:
            raise InputError(f"the robot's {broken[0]} is not finite")
        if "imu_quat" in signals:
            length = np.linalg.norm(signals["imu_quat"], axis=1, keepdims=True)
            if (abs(length - 1) > 0.1).any():
                raise InputError(f"the robot's imu_quat has the length {length.mean():.2f}, so it is no rotation")
            signals["up"] = np.array([rotation_matrix(quat)[2] for quat in signals.pop("imu_quat") / length])
        return {name: np.median(values, axis=0) for name, values in signals.items()}

    def joints(self, stated: dict[str, Joint]) -> dict[str, JointFinding]:
        """`stated` is what the profile says of every joint, with its motor named."""
        found: dict[str, JointFinding] = {}
        for number, name in enumerate(self._robot.joints, 1):
            self._tell(f"\nJoint {number} of {len(self._robot.joints)}: {name}{place_words(self._robot, name)}")
            taken = {finding.joint.motor: other for other, finding in found.items()}
            found[name] = self._until_clear(self._joint, name, stated, taken)
        return found

    def imu_rpy_deg(self, stated: tuple[float, float, float]) -> tuple[float, float, float]:
        self._tell("\nThe IMU")
        return self._until_clear(self._imu, stated)

    def _imu(self, stated: tuple[float, float, float]) -> tuple[float, float, float]:
        poses = "level", "nose down by about 30 degrees", "with its left side down by about 30 degrees, nose level"
        level, nose_down, left_down = (self._after(f"Hold the body {pose}", self.sample)["up"] for pose in poses)
        return mounting(level, nose_down, left_down, stated)

    def _joint(self, name: str, stated: dict[str, Joint], taken: dict[str, str]) -> JointFinding:
        index, motors = self._robot.joints.index(name), self._driver.setup.motors
        low, high = self._robot.joint_pos_min[index], self._robot.joint_pos_max[index]
        moves = (f"{motion_words(self._robot, name, way)}. Hold it at its end stop" for way in (1, -1))
        at_high, at_low = (self._after(move, self.sample)["joint_pos"] for move in moves)
        travel = at_high - at_low
        moved = _moved_motor(travel, min(high - low, math.tau), motors)
        motor, sign = motors[moved], 1 if travel[moved] > 0 else -1
        if motor in taken:
            raise Unclear(f"That was the joint you moved as {taken[motor]}; if that was the mistake, start over")

        # The zero belongs to the motor, whichever joint the profile took it for.
        offset = next(joint.offset for joint in stated.values() if joint.motor == motor)
        doubt = abs(abs(travel[moved]) - (high - low))
        measured = bool(doubt <= STOP_TOLERANCE * (high - low))
        if not measured:
            question = f"It travelled {abs(travel[moved]):.2f} rad of {high - low:.2f}, so its zero cannot be told."
            answer = self._ask(f"{question} Press Enter to try again, or type k to keep the profile's. ")
            if answer.strip().lower() != "k":
                raise Unclear("Go all the way to each stop")
        else:
            between_stops = (at_high[moved] + at_low[moved] - sign * (high + low)) / 2
            # Either stop may be the one that differs from the description, so only a larger change is believed.
            if abs(between_stops - offset) > doubt / 2 + ZERO_TOLERANCE:
                offset = round(float(between_stops), 3)
        return JointFinding(dataclasses.replace(stated[name], motor=motor, sign=sign, offset=offset), measured)


def _moved_motor(travel: Array, span: float, motors: tuple[str, ...]) -> int:
    most, *others = np.argsort(-abs(travel))
    if abs(travel[most]) < LEAST_TRAVEL * span:
        raise Unclear("No joint moved")
    if others and abs(travel[others[0]]) > abs(travel[most]) / 2:
        raise Unclear(f"The motors {motors[most]} and {motors[others[0]]} both moved: keep the other joints still")
    return int(most)
