"""Fitted values as entries of `robot.yaml`, and the ranges about them that training draws from."""

import glob
from fnmatch import fnmatchcase
from typing import Any

from robotrl.assess.identify.model import Parameter

DELAY_SPREAD = 0.005  # seconds to either side, and a fifth of the delay
# For training to draw from: the setting, and by what share to either side.
SPREADS = {
    "strength": ("motor_strength", 0.1),
    "friction": ("joint_friction_scale", 0.5),
    "armature": ("armature_scale", 0.3),
    "backlash": ("backlash_scale", 0.5),
}


def around(value: float, share: float) -> list[float]:
    return [rounded(value * (1 - share)), rounded(value * (1 + share))]


def around_delay(delay: float) -> list[float]:
    spread = DELAY_SPREAD + delay / 5
    return [round(max(delay - spread, 0.0), 4), round(delay + spread, 4)]


def rounded(value: float) -> float:
    return float(f"{value:.4g}")


def record_joints(found: dict[Parameter, float], description: dict[str, Any]) -> None:
    ranges, speeds = description.setdefault("randomize", {}), []
    for parameter, value in found.items():
        if parameter.name == "delay":
            ranges["command_delay"] = around_delay(value)
        elif parameter.name == "servo_speed":
            speeds.append(value)
        else:
            for name in parameter.joints:
                _set_for_joint(description["joints"], name, parameter.name, rounded(value))
            if parameter.name in SPREADS:
                setting, share = SPREADS[parameter.name]
                ranges[setting] = around(1.0, share)
    if speeds:  # `max_speed` stays, since it is also where the supervisor's guard trips
        ranges["speed_scale"] = [around(min(speeds), 0.2)[0], around(max(speeds), 0.2)[1]]


def _set_for_joint(entries: dict[str, dict[str, Any]], joint: str, key: str, value: float) -> None:
    """In a last entry of its own. If it had one before, that keeps only what no later pattern overrode."""
    own, entry = glob.escape(joint), dict[str, Any]()
    for pattern, values in entries.items():
        if pattern == own:
            entry = values
        elif fnmatchcase(joint, pattern):
            entry = {name: entry[name] for name in entry if name not in values}
    entries.pop(own, None)
    entries[own] = entry | {key: value}
