"""What the columns of a CSV log may be called, and what they may hold."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from robotrl.robots.description import Robot

TIME = "time"
TIME_WORDS = ("time", "t", "timestamp", "time_stamp", "stamp")
SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
SI_UNITS = ("rad", "radians", "rad_s", "m", "m_s", "n", "nm_rad", "n_m_rad", "nms_rad", "n_m_s_rad")
OTHER_UNITS = ("deg", "degrees", "°", "deg_s", "°_s", "dps", "rpm", "mm", "mm_s", "cm", "cm_s", "g", "ticks")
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


def plain(heading: str) -> str:
    """`FL hip.Pos (rad/s)` is `fl_hip_pos_rad_s`."""
    return "_".join(re.findall(r"[^\W_]+|°", heading.lower()))


class Columns:
    def __init__(self, robot: Robot) -> None:
        self._known = {word: Column(TIME, 0) for word in TIME_WORDS}
        self.usual: dict[str, list[str]] = {}  # each signal's headings, for messages
        for words, part, column in [*_joint_columns(robot), *_body_columns(robot)]:
            self.usual.setdefault(column.signal, []).append(
                f"{part}_{words[0]}" if column.signal in JOINT_WORDS else f"{words[0]}_{part}".rstrip("_")
            )
            for word in words:
                self._known[plain(f"{part} {word}")] = self._known[plain(f"{word} {part}")] = column

    def find(self, heading: str) -> tuple[Column, str] | None:
        """The column and the unit that follows its name, if any."""
        name = plain(heading)
        if name in self._known:
            return self._known[name], ""
        for unit in (*SECONDS, *SI_UNITS, *OTHER_UNITS):
            if name.endswith(f"_{unit}") and (column := self._known.get(name[: -len(unit) - 1])):
                return column, unit
        bare, _, unit = re.sub(r"[(\[]", "(", heading).partition("(")
        return (self._known[plain(bare)], plain(unit)) if plain(bare) in self._known else None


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
