"""A motion file, CSV or NPZ, as checked keyframes of one robot."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy

from robotrl.errors import InputError, unknown
from robotrl.files import read_bytes, shipped
from robotrl.robots.description import Robot
from robotrl.runtime.signals import Array
from robotrl.tables import NAME_THE_UNIT, is_npz
from robotrl.tasks.mimic.channels import (
    ANGLES,
    MAX_BYTES,
    POSITION,
    QUATERNION,
    TIME,
    Channel,
    channels_of_csv,
    channels_of_npz,
)
from robotrl.tasks.mimic.poses import quaternions

LONGEST_MOTION = 600.0  # seconds
FARTHEST = 1000.0  # metres from the origin
ROUNDING = 0.02  # by which an angle may pass its joint's limit, or a quaternion's length miss 1
DEGREES = "it looks like degrees: convert it to radians"


@dataclass(frozen=True)
class Keyframes:
    time: Array  # from zero
    root_pos: Array  # NaN along an axis that the file leaves to the feet
    root_quat: Array  # w, x, y, z
    joint_pos: Array
    channels: Mapping[str, Channel]  # as they were read, for messages


def shipped_motions() -> dict[str, Path]:
    return {f"{path.parts[-3]}-{path.stem}": path for path in sorted(shipped("sims").glob("*/motions/*.csv"))}


def read_keyframes(motion: str, robot: Robot) -> Keyframes:
    """`motion` is a file or a shipped name."""
    known = shipped_motions()
    path = known.get(motion, Path(motion).expanduser())
    if not path.suffix and not path.exists():
        raise unknown("motion", motion, known)
    if is_npz(path):
        return checked(channels_of_npz(read_bytes(path, MAX_BYTES), path, robot), robot)
    return checked(channels_of_csv(path, robot), robot)


def checked(channels: Mapping[str, Channel], robot: Robot) -> Keyframes:
    for channel in channels.values():
        refuse(channel, ~np.isfinite(channel.values), lambda value: f"{value} is not a finite number")
    clock = channels[TIME]
    time = clock.values - clock.values[0]
    steps = np.diff(time, prepend=-1)
    refuse(clock, steps < 0, lambda _: "the time goes back: sort the rows, and give each motion its own file")
    refuse(clock, steps < 1e-9, lambda _: "the time is that of the row before")
    too_long = f"a motion may last {LONGEST_MOTION:g} s, and this row is later; {NAME_THE_UNIT}"
    refuse(clock, time > LONGEST_MOTION, lambda _: too_long)

    joint_pos = np.tile(robot.default_joint_pos, (len(time), 1))
    for index, name in enumerate(robot.joints):
        if name in channels and not robot.is_wheel[index]:  # a wheel's angle means nothing
            joint_pos[:, index] = _joint_angles(channels[name], robot, index)
    root_pos = np.full((len(time), 3), np.nan)
    for axis, name in enumerate(POSITION):
        if name in channels:
            channel = channels[name]
            refuse(channel, np.abs(channel.values) > FARTHEST, lambda value: f"{value:g} is too far to be in metres")
            root_pos[:, axis] = channel.values
    return Keyframes(time, root_pos, _orientations(channels, len(time)), joint_pos, channels)


def refuse(channel: Channel, wrong: np.ndarray, problem: Callable[[float], str]) -> None:
    """At the first `wrong` row."""
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(f"{channel.place(row)}: {problem(channel.values[row])}")


def _joint_angles(channel: Channel, robot: Robot, index: int) -> Array:
    low, high, values = robot.joint_pos_min[index], robot.joint_pos_max[index], channel.values

    def outside(angles: Array) -> np.ndarray:
        return np.abs(angles - angles.clip(low, high)) > ROUNDING * robot.joint_unit[index]

    def problem(value: float) -> str:
        in_degrees = robot.joint_is_hinge[index] and abs(value) > math.pi and not outside(np.radians(value))
        return f"{value:g} is outside the joint's range of {low:.3g} to {high:.3g}" + f"; {DEGREES}" * bool(in_degrees)

    refuse(channel, outside(values), problem)
    return values.clip(low, high)


def _orientations(channels: Mapping[str, Channel], rows: int) -> Array:
    parts, angles = ([channels[name] for name in names if name in channels] for names in (QUATERNION, ANGLES))
    if parts and angles:
        raise InputError(f"{angles[0].place(0)}: give the root's quaternion or its angles, not both")
    if not parts:
        for channel in angles:
            refuse(channel, np.abs(channel.values) > math.tau + ROUNDING, lambda x: f"{x:g} is over a turn; {DEGREES}")
        euler = np.column_stack([channels[name].values if name in channels else np.zeros(rows) for name in ANGLES])
        return quaternions(scipy.spatial.transform.Rotation.from_euler("xyz", euler))
    if lacking := [name for name in QUATERNION if name not in channels]:
        raise InputError(f"{parts[0].place(0)}: there is no column {lacking[0]!r} to go with it")
    quat = np.column_stack([part.values for part in parts])
    length = np.linalg.norm(quat.clip(-2, 2), axis=1)
    refuse(parts[0], np.abs(length - 1) > ROUNDING, lambda _: "the quaternion's length is not 1, so it is no rotation")
    return quat / length[:, None]
