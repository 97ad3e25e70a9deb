"""Rays through one of Genesis's bounding volume trees, which is built once and serves all worlds."""

from typing import Any

import genesis as gs
import numpy as np
import quadrants as qd
import torch
from genesis.engine.bvh import get_bvh_data
from genesis.engine.solvers.rigid.rigid_solver import kernel_update_all_verts
from genesis.utils import array_class
from genesis.utils.raycast_qd import bvh_ray_cast, kernel_refresh_grouped_collision_subset_bvh
from torch import Tensor

from robotrl.engines.graphs import outside_graphs
from robotrl.engines.protocol import RayCaster

FARTHEST = 1e9  # metres


def ray_caster(solver: Any, visible: np.ndarray) -> RayCaster:
    """`visible` says of each of Genesis's shapes whether rays hit it."""
    faces = np.flatnonzero(visible[solver.dyn_info.faces.geom_idx.to_numpy()]).astype(np.int32)
    trees, state, info = get_bvh_data(1, len(faces)), solver.dyn_state, solver.dyn_info
    kernel_update_all_verts(state, info, solver.rigid_config)
    first_world = np.zeros(1, np.int32)
    kernel_refresh_grouped_collision_subset_bvh(
        first_world, faces, state, trees.state, info, trees.config, solver.rigid_config, gs.EPS
    )

    @outside_graphs
    def cast(origins: Tensor, directions: Tensor) -> Tensor:
        rays = torch.cat([origins, directions], dim=2).flatten(0, 1)
        distances = rays.new_empty(len(rays))
        _cast(rays, distances, state, trees.state.tree, info, FARTHEST, gs.EPS)
        return distances.masked_fill_(distances >= FARTHEST, torch.inf).view(origins.shape[:2])

    return cast


@qd.kernel(fastcache=True)
def _cast(
    rays: qd.types.ndarray(ndim=2),  # type: ignore[valid-type]
    distances: qd.types.ndarray(ndim=1),  # type: ignore[valid-type]
    dyn_state: array_class.DynState,
    bvh_tree_state: array_class.BVHTreeState,
    dyn_info: array_class.DynInfo,
    farthest: float,
    eps: float,
) -> None:
    for i in range(rays.shape[0]):
        origin = qd.math.vec3(rays[i, 0], rays[i, 1], rays[i, 2])
        direction = qd.math.vec3(rays[i, 3], rays[i, 4], rays[i, 5])
        _face, distance, _normal = bvh_ray_cast(
            0, 0, origin, direction, farthest, dyn_state, bvh_tree_state, dyn_info, eps
        )
        distances[i] = distance
