"""Uneven ground for a scene."""

from dataclasses import dataclass

import mujoco
import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.signals import Array

GROUND = "robotrl_ground"
MOST_HEIGHTS = 2048**2
DEPTH = 1.0  # metres of solid below the lowest point


@dataclass(frozen=True, eq=False)
class HeightField:
    """Heights on a square grid whose middle is over the origin. Beyond its edges there is no ground."""

    heights: Array  # [points along x, points along y], metres
    spacing: float  # metres between neighbouring points

    def __post_init__(self) -> None:
        shape = np.shape(self.heights)
        if len(shape) != 2 or min(shape) < 2 or np.size(self.heights) > MOST_HEIGHTS:
            raise InputError(f"a height field needs a grid of 2 by 2 up to {MOST_HEIGHTS:,} heights, not {shape}")
        if not (np.isfinite(self.heights).all() and 0 < self.spacing < np.inf):
            raise InputError("a height field needs finite heights and a positive spacing")

    def replace(self, floor: mujoco.MjsGeom, spec: mujoco.MjSpec) -> None:
        """Take the place of a flat floor, with its friction and looks."""
        heights = np.asarray(self.heights, dtype=float)
        half_size = (np.array(heights.shape) - 1) * self.spacing / 2
        rise = max(np.ptp(heights), 1e-6)  # MuJoCo allows no zero
        columns, rows = heights.shape
        shares = ((heights - heights.min()) / rise).T.ravel()
        spec.add_hfield(name=GROUND, nrow=rows, ncol=columns, size=[*half_size, rise, DEPTH], userdata=shares)
        floor.type, floor.hfieldname = mujoco.mjtGeom.mjGEOM_HFIELD, GROUND
        floor.pos = [0, 0, heights.min()]
