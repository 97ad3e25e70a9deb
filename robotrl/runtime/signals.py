"""The names that a policy file's inputs and outputs may have, in the order of the policy format."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
Signals = dict[str, Array]

PRIVILEGED = "privileged"  # a teacher's input: what the critic sees, which only simulation supplies
INPUTS = (
    "joint_pos",
    "joint_vel",
    "imu_quat",
    "imu_gyro",
    "base_pos",
    "base_vel",
    "velocity_command",
    "goal_pos",
    "goal_vel",
    "object_pos",
    "scan",
    "neighbors",
    "obstacles",
    "image",
    "depth",
    "observation",
)
OUTPUTS = (
    "joint_pos_target",
    "joint_vel_target",
    "rotor_thrust",
    "body_rate_target",
    "collective_thrust",
    "base_twist",
    "action",
)
# Inputs that come from the user rather than from the robot's sensors.
USER_INPUTS = frozenset({"velocity_command", "goal_pos", "goal_vel"})
SURROUNDINGS = {"neighbors": 7, "obstacles": 4}  # and the width of their rows
PER_JOINT = frozenset({"joint_pos", "joint_vel", "joint_pos_target", "joint_vel_target"})
FIXED_SIZES = {
    "imu_quat": 4,
    "imu_gyro": 3,
    "base_pos": 3,
    "base_vel": 3,
    "velocity_command": 3,
    "goal_pos": 3,
    "goal_vel": 3,
    "object_pos": 3,
    "body_rate_target": 3,
    "collective_thrust": 1,
    "base_twist": 2,
}


def is_input(name: str) -> bool:
    return name in INPUTS or is_picture(name)


def is_picture(name: str) -> bool:
    return name in ("image", "depth") or name.startswith("image_")


def rotor_names(count: int) -> tuple[str, ...]:
    """For messages, in the order of `rotor_thrust`."""
    return tuple(f"rotor_{number}" for number in range(1, count + 1))
