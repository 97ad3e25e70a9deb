"""What a robot stands and rolls on."""

from itertools import product

import mujoco
import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
CORNERS = np.array(list(product((-1, 1), repeat=3)))
_GEOM = mujoco.mjtGeom
_ROUND = (_GEOM.mjGEOM_SPHERE, _GEOM.mjGEOM_CYLINDER)
_FLOOR_CONTACTS = {int(_GEOM.mjGEOM_SPHERE): 1, int(_GEOM.mjGEOM_ELLIPSOID): 1, int(_GEOM.mjGEOM_CAPSULE): 2}


def is_solid(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """For each shape, whether it can collide."""
    return (model.geom_contype | model.geom_conaffinity) != 0


def solid_geoms(model: mujoco.MjModel, body: int | None = None) -> Indices:
    """The shapes that can collide: those of one body, or of all but the world."""
    owned = model.geom_bodyid > 0 if body is None else model.geom_bodyid == body
    return np.flatnonzero(owned & is_solid(model))


def named_geoms(model: mujoco.MjModel, name: str) -> Indices:
    """The geom of that name, or else the solid shapes of the body of that name."""
    geom, body = (mujoco.mj_name2id(model, kind, name) for kind in (mujoco.mjtObj.mjOBJ_GEOM, mujoco.mjtObj.mjOBJ_BODY))
    return np.array([geom]) if geom >= 0 else solid_geoms(model, body)


def is_ball(model: mujoco.MjModel, geoms: Indices) -> bool:
    return len(geoms) == 1 and model.geom_type[geoms[0]] == _GEOM.mjGEOM_SPHERE


def most_contacts(model: mujoco.MjModel, geoms: Indices) -> int:
    """That these shapes can make with a flat floor."""
    return sum(_FLOOR_CONTACTS.get(int(kind), 4) for kind in model.geom_type[geoms])


def rolling_radius(model: mujoco.MjModel, joint: str) -> float:
    """Of the largest solid cylinder or sphere that is fixed to what the joint turns; zero if there is none."""
    solid = solid_geoms(model)
    turned = model.body_weldid[model.geom_bodyid[solid]] == model.joint(joint).bodyid[0]
    return float(model.geom_size[solid[turned & np.isin(model.geom_type[solid], _ROUND)], 0].max(initial=0))


def outline(model: mujoco.MjModel, data: mujoco.MjData) -> NDArray[np.float64]:
    """[points, 3]: the corners of the box round each solid shape."""
    corners = [np.zeros((0, 3))]
    for geom in solid_geoms(model):
        middle, half = model.geom_aabb[geom].reshape(2, 3)
        corners.append(data.geom_xpos[geom] + (middle + CORNERS * half) @ data.geom_xmat[geom].reshape(3, 3).T)
    return np.concatenate(corners)


def lowest_point(model: mujoco.MjModel, data: mujoco.MjData, geoms: Indices) -> float:
    return min(float(data.geom_xpos[geom, 2] - _depth(model, geom, -data.geom_xmat[geom, 6:])) for geom in geoms)


def _depth(model: mujoco.MjModel, geom: int, down: NDArray[np.float64]) -> float:
    """How far a shape reaches from its centre along a direction in its own frame."""
    size = model.geom_size[geom]
    match _GEOM(model.geom_type[geom]):
        case _GEOM.mjGEOM_SPHERE:
            return size[0]
        case _GEOM.mjGEOM_CAPSULE:
            return size[0] + size[1] * abs(down[2])
        case _GEOM.mjGEOM_CYLINDER:
            return size[0] * np.hypot(*down[:2]) + size[1] * abs(down[2])
        case _GEOM.mjGEOM_ELLIPSOID:
            return float(np.linalg.norm(size * down))
        case _GEOM.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            return (model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]] @ down).max()
    return size @ np.abs(down)
