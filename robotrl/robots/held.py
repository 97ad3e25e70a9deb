"""Joints that a policy holds in their default pose, such as a walking humanoid's upper body."""

import copy
from collections.abc import Sequence

import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot
from robotrl.robots.linkage import Linkage
from robotrl.robots.schema import matches
from robotrl.robots.size import leg_joints

PER_JOINT = (
    *("joint_ids", "joint_is_hinge", "is_wheel", "wheel_radius", "joint_pos_min", "joint_pos_max", "joint_unit"),
    *("default_joint_pos", "kp", "kd", "action_scale", "max_torque", "max_speed", "backlash", "strength"),
)


def without_held(robot: Robot, held: Sequence[str]) -> Robot:
    """The robot as its policy's terms see it: `joints` lacks those that match `held`. It is not for simulating."""
    if not held:
        return robot
    for pattern in held:
        if not any(matches(name, pattern) for name in robot.joints):
            raise unknown("joint to hold", pattern, robot.joints)
    moves = np.array([not any(matches(name, pattern) for pattern in held) for name in robot.joints])
    in_legs = np.isin(robot.joint_ids, [joint for leg in leg_joints(robot) for joint in leg])
    if (needed := ~moves & (in_legs | robot.is_wheel)).any():
        raise InputError(f"{robot.joints[needed.argmax()]} cannot be held: {robot.name} walks with it")
    moving = copy.copy(robot)
    for name in PER_JOINT:
        setattr(moving, name, getattr(robot, name)[moves])
    moving.joints = tuple(name for name, free in zip(robot.joints, moves, strict=True) if free)
    moving.linkage = Linkage(robot.model, moving.joints, robot.passive, moving.default_joint_pos)
    return moving
