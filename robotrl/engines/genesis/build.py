"""Starting Genesis, and building its scene from ours.

Genesis compiles its kernels for each set of solver options, whatever the robot and the number of worlds. So all scenes
get the same options, and one compilation serves them.
"""

import contextlib
import logging
import sys
from typing import Any

import genesis as gs
import mujoco
import numpy as np
import torch
from genesis.utils.misc import qd_to_torch
from torch import Tensor

from robotrl.engines.genesis.mjcf import bare_mjcf
from robotrl.errors import InputError
from robotrl.robots.scene import Scene
from robotrl.robots.shapes import is_solid

CONTACTS_PER_PAIR = 5  # the room that Genesis makes for a pair of shapes
# The solver stops when it has converged. Cut shorter, as some MJCFs ask, it throws light bodies about.
ITERATIONS = 50
FAR_BELOW, PLANE_DEPTH = -1000.0, 1.0  # metres


def shared(array: Any) -> Tensor:
    """One of Genesis's per-world arrays with a row for each world, on the same memory."""
    return qd_to_torch(array, transpose=True, copy=False)


def start(device: torch.device) -> None:
    if device.index:  # its kernels would run on the first GPU all the same
        raise InputError(f"Genesis uses only the first visible GPU, not {device}: choose with CUDA_VISIBLE_DEVICES")
    if gs.device is None:
        with contextlib.redirect_stdout(sys.stderr):  # its log keeps the stream that it starts with
            gs.init(backend=getattr(gs, device.type), logging_level=logging.ERROR, theme="raw")
        if device.type == "cuda" and torch.cuda.get_device_capability(device) < (9, 0):
            _solve_in_one_kernel()
    if gs.device.type != device.type:
        raise InputError(f"Genesis has one device in a process: it is on {gs.device}, and cannot also use {device}")


def _solve_in_one_kernel() -> None:
    """Before Hopper, the solver that Genesis prefers on a GPU loops on the host, and reads a flag back each time."""
    from genesis.engine.solvers.rigid import constraint, rigid_solver

    rigid_solver.func_solve_body = constraint.solver.func_solve_body_monolith


def build(scene: Scene, worlds: int, max_contacts: int) -> tuple[Any, np.ndarray]:
    """Genesis's scene, and for each of its shapes the number in `scene.model`, or -1."""
    model, option = scene.model, scene.model.opt
    twists = bool((model.geom_condim[is_solid(model)] > 3).any())
    rigid = gs.options.RigidOptions(
        enable_mujoco_compatibility=True,
        integrator=gs.integrator.implicitfast,
        friction_cone=gs.friction_cone.elliptic,
        impratio=option.impratio if option.cone == mujoco.mjtCone.mjCONE_ELLIPTIC else 1.0,
        enable_torsional_friction=twists,  # too slow to give to every scene, so these two cost a second compilation
        enable_rolling_friction=twists,
        iterations=ITERATIONS,
        ls_iterations=ITERATIONS,
        box_box_detection=True,
        use_gjk_collision=False,
        broadphase_traversal=gs.broadphase_traversal.ALL_VS_ALL,  # the other kind has a memory
        enable_adjacent_collision=True,  # `Contacts` takes out the pairs that MuJoCo would
        enable_neutral_collision=True,
        max_contacts=max_contacts,
        max_collision_pairs=-(-max_contacts // CONTACTS_PER_PAIR),
        max_dynamic_constraints=0,
        batch_links_info=True,
        batch_dofs_info=True,
    )
    built = gs.Scene(
        sim_options=gs.options.SimOptions(dt=option.timestep, gravity=tuple(option.gravity)),
        rigid_options=rigid,
        show_viewer=False,
    )
    text, sources = bare_mjcf(scene)
    whole = {"decimate": False, "decompose_object_error_threshold": np.inf}
    morph = gs.morphs.MJCF(file=text, visualization=False, align=False, default_armature=None, **whole)
    # It makes a distance field of every shape, slowly, though no convex shape or terrain uses one.
    coarse = gs.materials.Rigid(sdf_min_res=16, sdf_max_res=16)
    shapes = built.add_entity(morph, coarse).geoms
    assert len(shapes) == len(sources), "Genesis has merged or split shapes"
    field = [*np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD), -1][0]
    built.add_entity(_terrain(model, field), coarse)
    built.visualizer.build = lambda: None  # it would need OpenGL
    # A trial step would compile kernels that trust the last kinematics, which writing to the state makes stale.
    built.sim.step = lambda: None
    built.build(n_envs=worlds)
    del built.sim.step
    built.rigid_solver._is_forward_pos_updated = built.rigid_solver._is_forward_vel_updated = False
    _deepen_planes(built.rigid_solver, model.geom_type[sources] == mujoco.mjtGeom.mjGEOM_PLANE)
    return built, np.array([*sources, field])


def _deepen_planes(solver: Any, is_plane: np.ndarray) -> None:
    """A plane's bounds have no thickness, so a small ball that sank wholly beneath it would fall on through."""
    corners = qd_to_torch(solver.geoms_init_AABB, copy=False)
    lowest_of_bodies = qd_to_torch(solver.collider.collider_info.links_init_aabb_min, copy=False)
    for plane in np.flatnonzero(is_plane).tolist():
        corners[plane, 0, 2] = -PLANE_DEPTH
        lowest_of_bodies[solver.geoms[plane].link.idx] -= PLANE_DEPTH


def _terrain(model: mujoco.MjModel, geom: int) -> Any:
    if geom < 0:  # a scene with no terrain at all would have kernels of its own
        return gs.morphs.Terrain(height_field=np.zeros((2, 2)), pos=(0, 0, FAR_BELOW), visualization=False)
    field = model.hfield(model.geom_dataid[geom])
    half_x, half_y, top, _ = field.size
    pos, quat = np.zeros(3), np.zeros(4)
    # Given a quarter turn, so that its cells are cut along the same diagonal as in MuJoCo.
    corner, turn = np.array([half_x, -half_y, model.geom_margin[geom]]), np.sqrt([0.5, 0, 0, 0.5])
    mujoco.mju_mulPose(pos, quat, model.geom_pos[geom], model.geom_quat[geom], corner, turn)
    return gs.morphs.Terrain(
        height_field=top * field.data[:, ::-1],
        horizontal_scale=2 * half_x / (field.ncol[0] - 1),
        vertical_scale=1.0,
        pos=tuple(pos),
        quat=tuple(quat),
        visualization=False,
    )
