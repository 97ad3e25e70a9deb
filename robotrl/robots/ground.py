"""Uneven ground for a scene."""

from dataclasses import dataclass
from typing import ClassVar

import mujoco
import numpy as np

from robotrl.errors import InputError
from robotrl.robots.furniture import Furniture
from robotrl.runtime.signals import Array

GROUND = "robotrl_ground"
MOST_HEIGHTS = 2048**2
DEPTH = 1.0  # metres of solid below the lowest point
TILES_PER_FOOT, MOST_FEET = 4, 24
# Of its pitch, by which a tile reaches over its neighbours on each side. A small ball could slip into a bare seam.
TILE_OVERLAP = 0.03
SURVEY_SPACING = 0.01  # metres
BOX_COLOURS = ((0.72, 0.66, 0.56, 1), (0.62, 0.56, 0.47, 1))


@dataclass(frozen=True, eq=False)
class HeightField:
    """Heights on a square grid whose middle is over the origin. Beyond its edges there is no ground."""

    heights: Array  # [points along x, points along y], metres
    spacing: float  # metres between neighbouring points
    soft: ClassVar[bool] = False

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


@dataclass(frozen=True)
class Box:
    """Given by its top, which rises along x by `grade`."""

    middle: tuple[float, float, float]
    length: float  # along x, seen from above
    width: float
    depth: float
    grade: float = 0.0


@dataclass(frozen=True)
class Boxes:
    """Fixed obstacles on the floor. Where they are `soft`, each world has its own `Parameters.sink`."""

    boxes: tuple[Box, ...] = ()
    soft: bool = False

    def replace(self, floor: mujoco.MjsGeom, spec: mujoco.MjSpec) -> None:
        for number, box in enumerate(self.boxes):
            angle = np.arctan(box.grade)
            shape = _add_box(spec.worldbody, floor, [box.length / np.cos(angle) / 2, box.width / 2, box.depth / 2])
            shape.pos = box.middle - box.depth / 2 * np.array([-np.sin(angle), 0, np.cos(angle)])
            shape.quat, shape.rgba = [np.cos(angle / 2), 0, -np.sin(angle / 2), 0], BOX_COLOURS[number % 2]

    def survey(self) -> HeightField:
        """The heights of their tops, with a rim of bare floor."""
        corners = [np.abs(box.middle[:2]) + np.array([box.length, box.width]) / 2 for box in self.boxes]
        reach = np.max([(0.0, 0.0), *corners], axis=0)
        spacing = max(SURVEY_SPACING, 2.1 * reach.max() / MOST_HEIGHTS**0.5)
        x, y = (spacing * np.arange(-count, count + 1) for count in (reach / spacing).astype(int) + 2)
        heights = np.zeros((len(x), len(y)))
        for box in self.boxes:
            along = x - box.middle[0]
            covered = np.ix_(abs(along) <= box.length / 2, abs(y - box.middle[1]) <= box.width / 2)
            heights[covered] = np.maximum(heights[covered], box.middle[2] + box.grade * along[covered[0]])
        return HeightField(heights, spacing)


@dataclass(frozen=True)
class Tiles:
    """Four square boxes for each foot, which touch only that foot, and which each world moves as it likes.

    Kept round the feet, they are endless ground of any shape, with sheer edges and little cost.
    """

    feet: tuple[int, ...]  # bodies
    pitch: float  # metres from the middle of a tile to the next
    depth: float
    soft: bool = False

    def __post_init__(self) -> None:
        if len(self.feet) > MOST_FEET:
            raise InputError(f"rough ground is for at most {MOST_FEET} feet, not {len(self.feet)}")

    def __len__(self) -> int:
        return TILES_PER_FOOT * len(self.feet)

    def replace(self, floor: mujoco.MjsGeom, spec: mujoco.MjSpec) -> None:
        """They are the model's last bodies, and start out of reach below the floor."""
        half = (0.5 + TILE_OVERLAP) * self.pitch
        for number, foot in enumerate([spec.bodies[body] for body in self.feet]):
            own_bit = 1 << (30 - number)
            for shape in foot.geoms:
                shape.conaffinity |= own_bit * bool(shape.contype or shape.conaffinity)
            for _ in range(TILES_PER_FOOT):
                body = spec.worldbody.add_body(mocap=True, pos=[0, 0, -DEPTH - self.depth])
                tile = _add_box(body, floor, [half, half, self.depth / 2])
                tile.contype, tile.conaffinity = own_bit, 0


Ground = HeightField | Boxes | Tiles | Furniture


def _add_box(body: mujoco.MjsBody, floor: mujoco.MjsGeom, half_size: list[float]) -> mujoco.MjsGeom:
    """One that things touch as they do the floor."""
    box = body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=half_size, group=0)
    for name in ("contype", "conaffinity", "condim", "priority", "friction", "solref", "solimp", "margin"):
        setattr(box, name, getattr(floor, name))
    return box
