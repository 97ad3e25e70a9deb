"""What a user may say in place of each guess, and the record of those that were made."""

import glob
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from robotrl.errors import InputError, unknown
from robotrl.settings import Checked, Positive


@dataclass(frozen=True, kw_only=True)
class Choices(Checked):
    name: str | None = None
    """What policies and profiles call the robot. By default, the file's name for it."""
    feet: tuple[str, ...] = ()
    """The links that it stands on."""
    wheels: tuple[str, ...] | None = None
    """The joints that drive wheels. With no names, there are none."""
    passive: tuple[str, ...] | None = None
    """The joints without a motor, besides those that mimic another."""
    tool: str | None = None
    """The link or site that an arm brings to its goal."""
    gripper: str | None = None
    """The joint that opens the gripper, or `none`."""
    workspace: tuple[float, float, float, float, float, float] | None = None
    """The lowest and highest x, then y, then z of an arm's goals."""
    rotors: tuple[str, ...] = ()
    """Links or sites, in the order of the motors. NAME=cw or NAME=ccw also says how one turns, seen from above."""
    max_thrust: Positive | None = None
    """Newtons of one rotor."""
    pose: tuple[str, ...] = ()
    """The start pose. This and the flags below take JOINT=VALUE, where JOINT may be a pattern; or one VALUE for all."""
    kp: tuple[str, ...] = ()
    """N m for each radian of error."""
    kd: tuple[str, ...] = ()
    """N m for each rad/s."""
    action_scale: tuple[str, ...] = ()
    """Radians of a leg's target, or a wheel's rad/s, for one unit of the network's output."""
    max_torque: tuple[str, ...] = ()
    """N m, or a slide's newtons."""
    max_speed: tuple[str, ...] = ()
    """rad/s, or a slide's m/s."""
    armature: tuple[str, ...] = ()
    """The motor's own inertia at the joint, in kg m²."""
    damping: tuple[str, ...] = ()
    """The joint's own, in N m for each rad/s."""
    friction: tuple[str, ...] = ()
    """The joint's dry friction, in N m."""

    def per_joint(self, setting: str, joints: Sequence[str]) -> dict[str, float]:
        """A later entry overrides an earlier one."""
        flag = f"--{setting}".replace("_", "-")
        values: dict[str, float] = {}
        for entry in getattr(self, setting):
            pattern, _, text = entry.rpartition("=")
            try:
                value = float(text)
            except ValueError:
                value = math.nan
            if not math.isfinite(value):
                raise InputError(f"{flag} takes JOINT=NUMBER or a number, not {entry!r}")
            if setting != "pose" and (value < 0 or (value == 0 and setting.startswith(("max", "action")))):
                raise InputError(f"{flag} cannot be {text}")
            values |= dict.fromkeys(matching(pattern or "*", joints), value)
        return values


def matching(pattern: str, joints: Sequence[str]) -> list[str]:
    """A joint's own name is never read as a pattern."""
    found = [name for name in joints if fnmatchcase(name, glob.escape(pattern) if pattern in joints else pattern)]
    if not found:
        raise unknown("joint", pattern, joints)
    return found


@dataclass
class Findings:
    guesses: dict[str, str] = field(default_factory=dict)  # by the flag that overrides each
    notices: list[str] = field(default_factory=list)


def span(values: Sequence[float]) -> str:
    low, high = (f"{float(f'{value:.3g}'):g}" for value in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"
