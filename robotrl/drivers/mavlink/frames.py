"""MAVLink's frames and ours: north-east-down and east-north-up, forward-right-down and forward-left-up.

Each `swap` is its own inverse, so it serves both ways.
"""

import math
from collections.abc import Sequence

import numpy as np

from robotrl.runtime.signals import Array

Vector = Sequence[float] | Array


def swap_body(vector: Vector) -> Array:
    x, y, z = vector
    return np.array([x, -y, -z], float)


def swap_world(vector: Vector) -> Array:
    x, y, z = vector
    return np.array([y, x, -z], float)


def swap_orientation(quat: Vector) -> Array:
    """Body to world; w, x, y, z. It is -(0, √½, √½, 0) ⊗ quat ⊗ (0, 1, 0, 0)."""
    w, x, y, z = quat
    return math.sqrt(0.5) * np.array([w + z, x + y, x - y, w - z], float)
