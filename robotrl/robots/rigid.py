"""Turns and inertias of rigid bodies. Quaternions are w, x, y, z, and an inertia is 3 × 3, about the centre of mass."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from robotrl.runtime.signals import Array

Mass = tuple[float, Array, Array]  # kilograms, their centre and their inertia


def axes_of(quat: ArrayLike) -> Array:
    """The rotation matrix of a unit quaternion."""
    axes = np.empty(9)
    mujoco.mju_quat2Mat(axes, np.array(quat, float))
    return axes.reshape(3, 3)


def quat_of(axes: Array) -> Array:
    """Of a rotation matrix, or of the rotation in a 4 × 4 transform."""
    quat = np.empty(4)
    mujoco.mju_mat2Quat(quat, axes[:3, :3].flatten())
    return quat


def combined(one: Mass, other: Mass) -> Mass:
    """Two bodies in one frame, as one. At least one of them must have mass."""
    (mass, centre, inertia), (other_mass, other_centre, other_inertia) = one, other
    total, gap = mass + other_mass, other_centre - centre
    apart = mass * other_mass / total * (gap @ gap * np.eye(3) - np.outer(gap, gap))
    return total, centre + gap * other_mass / total, inertia + other_inertia + apart


def even_box(mass: float, moments: Array) -> Array:
    """The half sides, of at least a millimetre, of the evenly filled box that has these principal moments."""
    return np.sqrt((1.5 * (moments.sum() - 2 * moments) / mass).clip(1e-6))
