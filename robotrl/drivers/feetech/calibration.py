"""LeRobot's calibration file, and the angles that it gives to a servo's ticks."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from robotrl.drivers.feetech.packets import BROADCAST
from robotrl.drivers.feetech.registers import TICKS_PER_TURN
from robotrl.errors import InputError
from robotrl.files import parse_json_object, read_json_text, write_atomically
from robotrl.settings import Bounds, Checked, from_mapping, to_mapping

MAX_BYTES = 64 * 1024
RADIANS_PER_TICK = math.tau / (TICKS_PER_TURN - 1)  # LeRobot's turn is one tick short, and its data sets with it

Tick = Annotated[int, Bounds(0, TICKS_PER_TURN - 1)]


@dataclass(frozen=True)
class ServoCalibration(Checked):
    """The range is in the ticks that the servo reports, from which it has already taken the homing offset."""

    id: Annotated[int, Bounds(0, BROADCAST - 1)]
    drive_mode: Annotated[int, Bounds(0, 1)]
    homing_offset: Annotated[int, Bounds(-2047, 2047)]
    range_min: Tick
    range_max: Tick

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.range_min >= self.range_max:
            raise InputError(f"range_min {self.range_min} must be below range_max {self.range_max}: calibrate again")

    def scale(self, span: tuple[float, float] | None = None) -> tuple[float, float]:
        """The tick of the angle zero, and the radians in a tick.

        Without a span, these are LeRobot's degrees: zero is mid-range, and `drive_mode` has no say. With one, LeRobot's
        0 and 100 are its two ends.
        """
        if span is None:
            return (self.range_min + self.range_max) / 2, RADIANS_PER_TICK
        at_min, at_max = reversed(span) if self.drive_mode else span
        radians_per_tick = (at_max - at_min) / (self.range_max - self.range_min)
        return self.range_min - at_min / radians_per_tick, radians_per_tick


def read_calibration(path: Path) -> dict[str, ServoCalibration]:
    """By the motors' names."""
    entries = parse_json_object(read_json_text(path, MAX_BYTES), path)
    if "motor_names" in entries:
        raise InputError(f"{path} is in LeRobot's old calibration format: calibrate again with lerobot-calibrate")
    if not entries:
        raise InputError(f"{path} should map each motor's name to its calibration, as lerobot-calibrate writes it")
    servos = {name: from_mapping(ServoCalibration, entry, f"{path}, motor {name!r}") for name, entry in entries.items()}
    owners: dict[int, str] = {}
    for name, servo in servos.items():
        if (owner := owners.setdefault(servo.id, name)) != name:
            raise InputError(f"{path} gives the id {servo.id} to both {owner!r} and {name!r}")
    return servos


def write_calibration(servos: dict[str, ServoCalibration], path: Path) -> None:
    write_atomically(path, json.dumps(to_mapping(servos), indent=4).encode())
