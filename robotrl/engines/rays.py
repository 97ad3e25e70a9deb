"""What a ray can hit, on every engine: the solid shapes that are fixed to the world and are not the robot's."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from robotrl.robots.furniture import Furniture
from robotrl.robots.scene import Scene
from robotrl.robots.shapes import is_solid

GROUPS = (1, 0, 0, 0, 0, 0)  # the mask that goes with `show_to_rays`


def surroundings(scene: Scene) -> NDArray[np.bool_]:
    """For each of the model's shapes, whether rays hit it."""
    model, bodies = scene.model, scene.model.geom_bodyid
    own = (model.body_rootid[bodies] == scene.base_body) & (bodies != 0)
    fixed = (model.body_weldid[bodies] == 0) | (model.body_mocapid[bodies] >= 0) & isinstance(scene.ground, Furniture)
    return is_solid(model) & fixed & ~own


def show_to_rays(model: mujoco.MjModel, scene: Scene) -> None:
    """Edit a copy of the scene's model, since MuJoCo's rays go by looks: group, opacity and a plane's drawn size."""
    model.geom_group[:], model.geom_rgba[:, 3], model.geom_matid[:] = ~surroundings(scene), 1, -1
    model.geom_size[model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE, :2] = 0
