"""The terms that other toolkits' observations are made of, under the names that those give them."""

from typing import NamedTuple

from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot
from robotrl.runtime.signals import USER_INPUTS

AXES = ("x", "y", "z")
MOTIONS = ("forward", "left", "yaw rate")


class Kind(NamedTuple):
    signals: tuple[str, ...]
    parts: tuple[str, ...]  # empty where there is one for each joint
    aliases: tuple[str, ...] = ()


KINDS = {
    "base_lin_vel": Kind(("imu_quat", "base_vel"), AXES, ("lin_vel",)),
    "base_ang_vel": Kind(("imu_gyro",), AXES, ("ang_vel", "imu_ang_vel")),
    "projected_gravity": Kind(("imu_quat",), AXES, ("gravity", "gravity_vec")),
    "velocity_commands": Kind(("velocity_command",), MOTIONS, ("command", "commands", "velocity_command")),
    "joint_pos": Kind(("joint_pos",), (), ("joint_pos_rel", "dof_pos")),
    "joint_pos_absolute": Kind(("joint_pos",), ()),
    "joint_vel": Kind(("joint_vel",), (), ("joint_vel_rel", "dof_vel")),
    "actions": Kind((), (), ("last_action", "last_actions")),
    "gait_phase": Kind((), ("sine", "cosine"), ("phase",)),
}
_NAMES = {spelling: name for name, kind in KINDS.items() for spelling in (name, *kind.aliases)}
_UNSENSED = {
    **dict.fromkeys(("height_scan", "measured_heights", "heights"), "the height of the ground round it"),
    **dict.fromkeys(("base_height", "base_pos_z"), "its height above the ground"),
    **dict.fromkeys(("foot_contact", "foot_contact_forces", "foot_air_time", "foot_height"), "its feet's contacts"),
}
ADVICE = "train again with that term given to the critic alone, or distil the policy into a student without it"


def find_kind(spelling: str, robot: Robot) -> str:
    """Its name among KINDS, if the robot can supply it."""
    if spelling in _UNSENSED:
        raise InputError(f"the policy reads {spelling}, and {robot.name} cannot sense {_UNSENSED[spelling]}: {ADVICE}")
    if spelling not in _NAMES:
        raise unknown("observation term", spelling, KINDS)
    for signal in KINDS[_NAMES[spelling]].signals:
        if signal not in (*robot.signals, *USER_INPUTS):
            raise InputError(
                f"the policy reads {spelling}, and {robot.name} has no {signal} among its signals: {ADVICE}"
            )
    return _NAMES[spelling]
