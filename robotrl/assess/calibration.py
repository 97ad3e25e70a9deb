"""Finding how a real robot is wired, from where its sensors stand while a person holds it. Nothing is commanded."""

import dataclasses
import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

import mujoco
import numpy as np

from robotrl.errors import InputError
from robotrl.robots.description import Robot
from robotrl.runtime.driver import Link
from robotrl.runtime.profile import Joint
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix
from robotrl.runtime.signals import Array, Signals

Ask = Callable[[str], str]  # shows an instruction, and returns what is typed once it has been carried out

CONNECT_S = 10.0
SAMPLES, SAMPLE_PERIOD_S = 5, 0.02
# Of a joint's range: the least that counts as a move, and how far end stops may be from the description's.
LEAST_TRAVEL, STOP_TOLERANCE = 0.1, 0.1
ZERO_TOLERANCE = 0.02  # radians; a hand cannot do better
TILT_RANGE_DEG = (15, 75)
# How far off level a person holds a robot, and how far off the asked direction they tilt it.
LEVEL_TOLERANCE_DEG, HEADING_TOLERANCE_DEG = 3, 12

_DIRECTIONS = (("forward", "backward"), ("to the robot's left", "to the robot's right"), ("up", "down"))
_VIEWPOINTS = (("the front", "behind"), ("the robot's left", "the robot's right"), ("above", "below"))


class Unclear(Exception):
    """What the sensors saw is not what was asked for, so the step is done again."""


@dataclass(frozen=True)
class JointFinding:
    joint: Joint
    zero_measured: bool


class Calibration:
    def __init__(self, robot: Robot, driver: Link, ask: Ask, tell: Callable[[str], None]) -> None:
        self._robot, self._driver, self._ask, self._tell = robot, driver, ask, tell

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
            self._tell(f"\nJoint {number} of {len(self._robot.joints)}: {name}{_place(self._robot, name)}")
            taken = {finding.joint.motor: other for other, finding in found.items()}
            while name not in found:
                try:
                    found[name] = self._joint(name, stated, taken)
                except Unclear as reason:
                    self._tell(f"{reason}. Once more.")
        return found

    def imu_rpy_deg(self, stated: tuple[float, float, float]) -> tuple[float, float, float]:
        self._tell("\nThe IMU")
        poses = "level", "nose down by about 30 degrees", "with its left side down by about 30 degrees, nose level"
        while True:
            try:
                level, nose_down, left_down = (self._after(f"Hold the body {pose}")["up"] for pose in poses)
                return mounting(level, nose_down, left_down, stated)
            except Unclear as reason:
                self._tell(f"{reason}. Once more.")

    def _after(self, instruction: str) -> Signals:
        self._ask(f"{instruction}, and press Enter. ")
        try:
            return self.sample()
        except InputError as error:  # a cable pulled while lifting the robot must not cost the steps already done
            raise Unclear(f"Nothing was measured: {error}") from error

    def _joint(self, name: str, stated: dict[str, Joint], taken: dict[str, str]) -> JointFinding:
        index, motors = self._robot.joints.index(name), self._driver.setup.motors
        low, high = self._robot.joint_pos_min[index], self._robot.joint_pos_max[index]
        at_high, at_low = (
            self._after(f"{_motion(self._robot, name, way)}. Hold it at its end stop")["joint_pos"] for way in (1, -1)
        )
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


def mounting(
    level: Array, nose_down: Array, left_down: Array, stated: tuple[float, float, float]
) -> tuple[float, float, float]:
    """The IMU's roll, pitch and yaw in the body, from where it sees "up" in three poses.

    An axis that is within a hand's error of the stated mounting, or of one of the IMU's own, is taken to be that.
    """
    up = _unit(level)
    forward, left = (_lowered_side(up, tilted) for tilted in (nose_down, left_down))
    if np.cross(forward, left) @ up < math.cos(math.radians(2 * HEADING_TOLERANCE_DEG)):
        raise Unclear("The two tilts were not nose down and then left side down, or the IMU's axes are mirrored")
    # Rows of a mounting's matrix are the body's axes, as the IMU sees them.
    stated_axes, square = rotation_matrix(quat_from_rpy(np.radians(stated))), [*np.eye(3), *-np.eye(3)]
    forward = _snapped(_unit(forward + np.cross(left, up)), [stated_axes[0], *square], HEADING_TOLERANCE_DEG)
    up = _snapped(up, [stated_axes[2], *square], LEVEL_TOLERANCE_DEG)
    left = _unit(np.cross(up, forward))
    axes = np.array([np.cross(left, up), left, up])
    if np.allclose(axes, stated_axes):
        return stated
    roll = math.atan2(up[1], up[2]) if abs(up[0]) < 1 - 1e-9 else 0.0  # at a pitch of 90 degrees, yaw does it all
    unrolled = axes @ rotation_matrix(quat_from_rpy([-roll, 0, 0]))
    pitch, yaw = math.atan2(-unrolled[2, 0], unrolled[2, 2]), math.atan2(-unrolled[0, 1], unrolled[1, 1])
    roll, pitch, yaw = (round(math.degrees(angle), 1) + 0.0 for angle in (roll, pitch, yaw))
    return roll, pitch, yaw


def _lowered_side(up: Array, tilted: Array) -> Array:
    tilted = _unit(tilted)
    degrees = math.degrees(math.acos(np.clip(up @ tilted, -1, 1)))
    if not TILT_RANGE_DEG[0] <= degrees <= TILT_RANGE_DEG[1]:
        raise Unclear(f"The IMU saw a tilt of {degrees:.0f} degrees")
    return _unit((up @ tilted) * up - tilted)


def _snapped(axis: Array, candidates: Collection[Array], degrees: float) -> Array:
    return next((other for other in candidates if axis @ other > math.cos(math.radians(degrees))), axis)


def _unit(vector: Array) -> Array:
    return vector / np.linalg.norm(vector)


def _word(words: tuple[tuple[str, str], ...], vector: Array) -> str:
    axis = int(np.argmax(abs(vector)))
    return words[axis][int(vector[axis] < 0)]


def _tip(robot: Robot, name: str) -> tuple[str, Array]:
    """What to watch while a joint turns, and where that is in the default pose."""
    model, joint = robot.model, robot.model.joint(name)
    if robot.tool is not None and robot.joints.index(name) in robot.tool_joints():
        return "the hand", robot.rest.site(robot.tool).xpos
    chains = [robot.chain(model.geom_bodyid[geoms[0]]) for geoms in robot.foot_geoms]
    feet = [place for place, chain in zip(robot.foot_rest_pos, chains, strict=True) if joint.id in chain]
    if len(feet) == 1:
        return "a standing foot", feet[0]
    return "what it carries", robot.rest.subtree_com[joint.bodyid[0]]


def _place(robot: Robot, joint: str) -> str:
    if not robot.feet:
        return ""
    x, y, _ = _tip(robot, joint)[1] * (len(robot.feet) > 2, 1, 1)  # a biped has no front limbs and rear ones
    words = [("front", "rear")[int(x < 0)]] * int(abs(x) > 0.05) + [("left", "right")[int(y < 0)]] * int(abs(y) > 0.02)
    return f" ({' '.join(words)})" if words else ""


def _motion(robot: Robot, joint: str, way: int) -> str:
    """Words for moving a joint up (1) or down (-1) its range, from the default pose."""
    model, pose = robot.model, robot.rest.joint(joint)
    axis = way * pose.xaxis
    if joint == robot.gripper:
        return "Open it" if way > 0 else "Close it"
    if model.joint(joint).type == mujoco.mjtJoint.mjJNT_SLIDE:
        return f"Slide it {_word(_DIRECTIONS, axis)}"
    # Turning one way is anticlockwise from one side; name the same side both times.
    side = axis * np.sign(axis[np.argmax(abs(axis))])
    words = f"Turn it {'anticlockwise' if axis @ side > 0 else 'clockwise'} as seen from {_word(_VIEWPOINTS, side)}"
    tip, place = _tip(robot, joint)
    lever = place - pose.xanchor
    # A limb that twists about its length swings a little too, but the eye follows its toes.
    if np.linalg.norm(swing := np.cross(axis, lever)) > max(0.05, 0.5 * np.linalg.norm(lever)):
        words += f", which swings {tip} {_word(_DIRECTIONS, swing)}"
    return words
