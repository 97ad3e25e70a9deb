"""What the columns of a CSV log may be called, and what they may hold."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from robotrl.robots.description import Robot
from robotrl.tables import TIME_WORDS, plain

TIME = "time"
# Beside a signal's own name.
JOINT_WORDS = {
    "joint_pos": ("pos", "position"),
    "joint_vel": ("vel", "velocity"),
    "joint_pos_target": ("target", "command", "cmd", "pos_target"),
    "joint_vel_target": ("vel_target",),
    "kp": (),
    "kd": (),
}
BEYOND_RANGE = {"joint_pos": 1.0, "joint_pos_target": 3.0}  # radians by which each may pass the joint's range
FASTEST_TURN = 35.0  # rad/s, where gyros saturate


class Column(NamedTuple):
    signal: str
    part: int  # within it
    low: float = -math.inf  # a value outside these is not in SI units
    high: float = math.inf


class Columns:
    def __init__(self, robot: Robot) -> None:
        self.known = {word: Column(TIME, 0) for word in TIME_WORDS}
        self.usual: dict[str, list[str]] = {}  # each signal's headings, for messages
        for words, part, column in [*_joint_columns(robot), *_body_columns(robot)]:
            self.usual.setdefault(column.signal, []).append(
                f"{part}_{words[0]}" if column.signal in JOINT_WORDS else f"{words[0]}_{part}".rstrip("_")
            )
            for word in words:
                self.known[plain(f"{part} {word}")] = self.known[plain(f"{word} {part}")] = column


def _joint_columns(robot: Robot) -> Iterator[tuple[tuple[str, ...], str, Column]]:
    for signal, words in JOINT_WORDS.items():
        for index, joint in enumerate(robot.joints):
            column, speed = Column(signal, index), 3 * float(robot.max_speed[index])
            if signal in BEYOND_RANGE and robot.kp[index]:
                low, high = float(robot.joint_pos_min[index]), float(robot.joint_pos_max[index])
                column = Column(signal, index, low - BEYOND_RANGE[signal], high + BEYOND_RANGE[signal])
            elif signal.startswith("joint_vel"):
                column = Column(signal, index, -speed, speed)
            yield (*words, signal), joint, column


def _body_columns(robot: Robot) -> Iterator[tuple[tuple[str, ...], str, Column]]:
    """Each signal's parts, and the most that they may be."""
    signals: dict[str, tuple[list[str], float]] = {}
    if robot.floating:
        signals |= {"imu_quat": ([*"wxyz"], 1.1), "imu_gyro": ([*"xyz"], FASTEST_TURN)}
    if craft := robot.craft:
        most = 2 * craft.propulsion.max_thrust
        signals |= {
            "base_pos": ([*"xyz"], math.inf),
            "base_vel": ([*"xyz"], 100.0),
            "rotor_thrust": ([str(number + 1) for number in range(craft.rotors)], most),
            "body_rate_target": ([*"xyz"], FASTEST_TURN),
            "collective_thrust": ([""], most * craft.rotors),
        }
    for signal, (parts, most) in signals.items():
        for index, part in enumerate(parts):
            yield (signal,), part, Column(signal, index, -most, most)
