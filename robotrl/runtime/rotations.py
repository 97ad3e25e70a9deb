"""The little that the runtime needs of rotations. Quaternions are w, x, y, z."""

from collections.abc import Sequence

import numpy as np

from robotrl.runtime.signals import Array


def times(quat: Array) -> Array:
    """The matrix M for which `M @ q` is the product q ⊗ quat."""
    w, x, y, z = quat
    return np.array([[w, -x, -y, -z], [x, w, z, -y], [y, -z, w, x], [z, y, -x, w]])


def turned(quat: Array, angles: Array) -> Array:
    """After a small rotation about the body's own axes."""
    product = times(np.array([1.0, *(angles / 2)])) @ quat
    return product / np.linalg.norm(product)


def quat_from_rpy(rpy: Sequence[float] | Array) -> Array:
    """Roll, pitch and yaw in radians, about the fixed axes x, y and z in that order."""
    half = np.asarray(rpy, float) / 2
    roll, pitch, yaw = np.column_stack([np.cos(half), np.diag(np.sin(half))])
    return times(roll) @ times(pitch) @ yaw


def rotation_matrix(quat: Array) -> Array:
    w, x, y, z = quat
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross
