"""A compiled MuJoCo model, written out again as the bare MJCF that Genesis reads without surprises.

Bodies, joints and shapes keep their order, but of the shapes only feet and solid ones are kept.
"""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np

from robotrl.robots.cube import LARGEST_CUBE
from robotrl.robots.scene import Scene
from robotrl.robots.shapes import is_solid

CUBE_STEP = 0.001  # metres
# Genesis has one size for a shape in all worlds, but a world may choose among a body's shapes.
CUBE_SIZES = CUBE_STEP * np.arange(1, round(LARGEST_CUBE / CUBE_STEP) + 1)


def bare_mjcf(scene: Scene) -> tuple[str, list[int]]:
    """The text, and for each of its shapes the number in `scene.model`."""
    model, root = scene.model, Element("mujoco")
    _add(root, "compiler", angle="radian", inertiafromgeom="false")
    assets, bodies = _add(root, "asset"), [_add(root, "worldbody")]
    _add(bodies[0], "geom", size=1, contype=0, conaffinity=0)  # Genesis would drop a world body that has no shape
    for body in map(model.body, range(1, model.nbody)):
        bodies.append(_add(bodies[body.parentid[0]], "body", name=f"body {body.id}", pos=body.pos, quat=body.quat))
        _add(bodies[-1], "inertial", pos=body.ipos, quat=body.iquat, mass=body.mass, diaginertia=body.inertia)
    for joint in range(model.njnt):
        _add_joint(bodies[model.jnt_bodyid[joint]], model, joint)
    solid = is_solid(model) & (model.geom_type != mujoco.mjtGeom.mjGEOM_HFIELD)
    sources = []
    for geom in np.union1d(np.flatnonzero(solid), scene.foot_geoms):
        is_cube = scene.cube and geom == scene.cube.geom
        for size in np.outer(CUBE_SIZES / 2, np.ones(3)) if is_cube else [model.geom_size[geom]]:
            _add_geom(bodies[model.geom_bodyid[geom]], assets, model, geom, size)
            sources.append(geom)
    equalities = _add(root, "equality")
    for tie in map(model.equality, range(model.neq)):
        joints = {f"joint{side}": f"joint {n}" for side, n in enumerate([*tie.obj1id, *tie.obj2id], 1) if n >= 0}
        _add(equalities, "joint", polycoef=tie.data[:5], solref=tie.solref, solimp=tie.solimp, **joints)
    return tostring(root, encoding="unicode"), sources


def _add_joint(body: Element, model: mujoco.MjModel, number: int) -> None:
    joint, dof = model.joint(number), model.jnt_dofadr[number]
    kind = mujoco.mjtJoint(joint.type[0]).name.removeprefix("mjJNT_").lower()
    _add(
        body,
        "joint",
        name=f"joint {number}",
        type=kind,
        pos=joint.pos,
        axis=joint.axis,
        ref=joint.qpos0 if kind in ("hinge", "slide") else 0,
        limited=str(bool(joint.limited[0])).lower(),
        range=joint.range,
        solreflimit=model.jnt_solref[number],
        solimplimit=model.jnt_solimp[number],
        stiffness=model.jnt_stiffness[number],
        damping=model.dof_damping[dof],
        armature=model.dof_armature[dof],
        frictionloss=model.dof_frictionloss[dof],
    )


def _add_geom(body: Element, assets: Element, model: mujoco.MjModel, number: int, size: np.ndarray) -> None:
    """Genesis has no margins, so the shape grows by its own."""
    geom, margin = model.geom(number), model.geom_margin[number]
    kind = mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").lower()
    element = _add(
        body, "geom", type=kind, pos=geom.pos, quat=geom.quat, group=3, solref=geom.solref, solimp=geom.solimp
    )
    if geom.contype or geom.conaffinity:  # else it marks a foot, and must pass for solid to be moved at all
        _set(element, contype=geom.contype, conaffinity=geom.conaffinity)
    if kind == "mesh":
        first, count = model.mesh_vertadr[geom.dataid[0]], model.mesh_vertnum[geom.dataid[0]]
        vertices = model.mesh_vert[first : first + count]
        outwards = vertices / np.linalg.norm(vertices, axis=1, keepdims=True).clip(1e-9)  # MuJoCo has centred them
        _add(assets, "mesh", name=f"mesh {number}", vertex=vertices + margin * outwards)
        _set(element, mesh=f"mesh {number}")
    elif kind == "plane":
        up = np.zeros(3)
        mujoco.mju_rotVecQuat(up, np.array([0, 0, margin]), geom.quat)
        _set(element, pos=geom.pos + up, size=[0, 0, 1])
    else:
        _set(element, size=size + margin * np.array([1, kind != "capsule", 1]))


def _add(parent: Element, tag: str, **attributes: Any) -> Element:
    element = SubElement(parent, tag)
    _set(element, **attributes)
    return element


def _set(element: Element, **attributes: Any) -> None:
    for name, value in attributes.items():
        element.set(name, value if isinstance(value, str) else " ".join(map(repr, np.ravel(value).tolist())))
