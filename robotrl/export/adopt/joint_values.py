"""A layout's joints, and its entries that have a value for each."""

from dataclasses import dataclass
from typing import Annotated, Any

from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot
from robotrl.robots.schema import matches
from robotrl.settings import Bounds, Checked, from_mapping


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def require_joints(names: tuple[str, ...], robot: Robot, key: str) -> None:
    if not names:
        raise InputError(f"{key} names no joint")
    for index, name in enumerate(names):
        if name not in robot.joints:
            raise unknown(f"joint of {robot.name}", name, robot.joints)
        if name in names[:index]:
            raise InputError(f"{key} names {name!r} twice")


def by_joint(
    key: str, stated: dict[str, Any], found: dict[str, Any], driven: tuple[str, ...], robot: Robot
) -> dict[str, float]:
    """What is `stated` in the layout, over what is `found` in the metadata; for the other joints, over the robot's."""
    values = _spread(key, stated.get(key, {}), driven, robot)
    if key in found and not values.keys() >= set(driven):
        # Where the layout gives other names to the metadata's joints, they are matched by their places.
        own = tuple(found.get("joints", ()))
        by_name = set(own) <= set(robot.joints) and len(listed(found[key])) == len(own)
        values = _spread(key, found[key], own if by_name else driven, robot) | values
    if missing := [name for name in driven if name not in values]:
        raise InputError(f"{key} is missing" + f" for {missing[0]}" * bool(values))
    usual = {"default_pos": robot.default_joint_pos, "kp": robot.kp, "kd": robot.kd}.get(key, 0 * robot.kp)
    return {name: values[name] for name in driven} | {
        name: values.get(name, float(value))
        for name, value in zip(robot.joints, usual, strict=True)
        if name not in driven
    }


def _spread(key: str, entry: object, joints: tuple[str, ...], robot: Robot) -> dict[str, float]:
    """From one number, a list in the order of `joints`, or names and patterns of which the later win."""
    if isinstance(entry, list) and len(entry) != len(joints):
        raise InputError(f"{key} has {len(entry)} values for {len(joints)} joints")
    if not isinstance(entry, dict):
        entry = dict(zip(joints, listed(entry) * len(joints), strict=False))
    values: dict[str, float] = {}
    for pattern, number in entry.items():
        if not (names := [name for name in robot.joints if matches(name, str(pattern))]):
            hint = " (patterns are like '*_hip_joint', not regular expressions)" * (".*" in str(pattern))
            raise InputError(f"{key}{hint}: {unknown('joint', pattern, robot.joints)}")
        values |= dict.fromkeys(names, from_mapping(_Number, {"value": number}, f"{key} of {names[0]}").value)
    return values


@dataclass(frozen=True)
class _Number(Checked):
    value: Annotated[float, Bounds(-1e6, 1e6)]
