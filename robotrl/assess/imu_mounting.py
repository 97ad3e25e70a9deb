"""How an IMU is mounted, from where it sees "up" while a person tilts the robot."""

import math
from collections.abc import Collection

import numpy as np

from robotrl.assess.dialogue import Unclear
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix
from robotrl.runtime.signals import Array

TILT_RANGE_DEG = (15, 75)
# How far off level a person holds a robot, and how far off the asked direction they tilt it.
LEVEL_TOLERANCE_DEG, HEADING_TOLERANCE_DEG = 3, 12


def mounting(
    level: Array, nose_down: Array, left_down: Array, stated: tuple[float, float, float]
) -> tuple[float, float, float]:
    """The IMU's roll, pitch and yaw in the body, from where it sees "up" in three poses.

    An axis that is within a hand's error of the stated mounting, or of one of the IMU's own, is taken to be that.
    """
    up = _unit(level)
    forward, left = (_lowered_side(up, tilted) for tilted in (nose_down, left_down))
    if np.cross(forward, left) @ up < math.cos(math.radians(2 * HEADING_TOLERANCE_DEG)):
        raise Unclear("The two tilts were not nose down and then left side down, or the IMU's axes are mirrored")
    # Rows of a mounting's matrix are the body's axes, as the IMU sees them.
    stated_axes, square = rotation_matrix(quat_from_rpy(np.radians(stated))), [*np.eye(3), *-np.eye(3)]
    forward = _snapped(_unit(forward + np.cross(left, up)), [stated_axes[0], *square], HEADING_TOLERANCE_DEG)
    up = _snapped(up, [stated_axes[2], *square], LEVEL_TOLERANCE_DEG)
    left = _unit(np.cross(up, forward))
    axes = np.array([np.cross(left, up), left, up])
    if np.allclose(axes, stated_axes):
        return stated
    roll = math.atan2(up[1], up[2]) if abs(up[0]) < 1 - 1e-9 else 0.0  # at a pitch of 90 degrees, yaw does it all
    unrolled = axes @ rotation_matrix(quat_from_rpy([-roll, 0, 0]))
    pitch, yaw = math.atan2(-unrolled[2, 0], unrolled[2, 2]), math.atan2(-unrolled[0, 1], unrolled[1, 1])
    roll, pitch, yaw = (round(math.degrees(angle), 1) + 0.0 for angle in (roll, pitch, yaw))
    return roll, pitch, yaw


def _lowered_side(up: Array, tilted: Array) -> Array:
    tilted = _unit(tilted)
    degrees = math.degrees(math.acos(np.clip(up @ tilted, -1, 1)))
    if not TILT_RANGE_DEG[0] <= degrees <= TILT_RANGE_DEG[1]:
        raise Unclear(f"The IMU saw a tilt of {degrees:.0f} degrees")
    return _unit((up @ tilted) * up - tilted)


def _snapped(axis: Array, candidates: Collection[Array], degrees: float) -> Array:
    return next((other for other in candidates if axis @ other > math.cos(math.radians(degrees))), axis)


def _unit(vector: Array) -> Array:
    return vector / np.linalg.norm(vector)
