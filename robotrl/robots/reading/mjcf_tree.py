"""The robot in a compiled MJCF model, where defaults, frames and every way to write an angle are resolved."""

from typing import Any

import mujoco
import numpy as np

from robotrl.errors import InputError
from robotrl.robots.reading.model import Drive
from robotrl.robots.reading.tree import (
    MAX_CHAIN,
    WORLD,
    Joint,
    Link,
    Mesh,
    Mimic,
    Shape,
    Tree,
    checked_name,
    listing,
    pose,
    unused_name,
)
from robotrl.robots.rigid import axes_of

Geom, Kind = mujoco.mjtGeom, mujoco.mjtJoint
SHAPES = (Geom.mjGEOM_SPHERE, Geom.mjGEOM_CAPSULE, Geom.mjGEOM_ELLIPSOID, Geom.mjGEOM_CYLINDER, Geom.mjGEOM_BOX)
MESHES = (Geom.mjGEOM_MESH, Geom.mjGEOM_SDF)
CONTACT = ("friction", "condim", "priority", "solref", "solimp")


def tree_of(model: mujoco.MjModel, floating: bool, lost_meshes: dict[str, list[str]]) -> Tree:
    tree = Tree(model.names.split(b"\0")[0].decode(errors="replace").replace("MuJoCo Model", ""), Link(WORLD))
    body_names = _names([model.body(i).name for i in range(model.nbody)], ["body"] * model.nbody, "body")
    fallbacks = [f"{body_names[body]}_joint" for body in model.jnt_bodyid]
    joint_names = _names([model.joint(i).name for i in range(model.njnt)], fallbacks, "joint")
    roots = _robot_roots(model, floating)
    if others := [body_names[i] for i in range(1, model.nbody) if not model.body_parentid[i] and i not in roots]:
        tree.notices.append(f"left out, as no part of the robot: {listing(others)}")

    links, depths = {0: tree.root}, {0: 0}
    for index in np.flatnonzero(np.isin(model.body_rootid, roots)).tolist():
        body = model.body(index)
        axes = axes_of(body.iquat)
        link = links[index] = Link(body_names[index], pose(body.pos, body.quat), mass=float(body.mass[0]))
        link.centre, link.inertia = body.ipos.copy(), axes * body.inertia @ axes.T
        link.lost_meshes = lost_meshes.get(body.name, [])
        links[body.parentid[0]].children.append(link)
        depths[index] = depths[body.parentid[0]] + 1
        if depths[index] > MAX_CHAIN:
            raise InputError(f"body {link.name!r} ends a chain longer than the limit of {MAX_CHAIN} links")
    del links[0]

    own = [i for i in range(model.njnt) if model.jnt_bodyid[i] in links]
    for index in own:
        links[model.jnt_bodyid[index]].joints.append(_joint(model, index, joint_names[index]))
    meshes: dict[int, Mesh] = {}
    for index in range(model.ngeom):
        if model.geom_bodyid[index] in links and Geom(model.geom_type[index]) in (*SHAPES, *MESHES):
            links[model.geom_bodyid[index]].shapes.append(_shape(model, index, meshes))
    for site in map(model.site, range(model.nsite)):
        if site.name and site.bodyid[0] in links:
            links[site.bodyid[0]].sites[checked_name(site.name, "site")] = pose(site.pos, site.quat)

    _add_constraints(model, tree, links, {index: joint_names[index] for index in own})
    tree.excludes = [(body_names[pair >> 16], body_names[pair & 0xFFFF]) for pair in model.exclude_signature]
    for key in map(model.key, range(model.nkey)):
        tree.poses[key.name or f"key_{key.id}"] = {joint_names[i]: float(key.qpos[model.jnt_qposadr[i]]) for i in own}
    if model.ntendon:
        tree.notices.append("tendons were left out; a motor on one now drives its joints directly")
    return tree


def _names(given: list[str], fallbacks: list[str], kind: str) -> list[str]:
    taken, names = set(given), []
    for name, fallback in zip(given, fallbacks, strict=True):
        names.append(checked_name(name, kind) if name else unused_name(fallback, taken))
        taken.add(names[-1])
    return names


def _robot_roots(model: mujoco.MjModel, floating: bool) -> list[int]:
    """The tree with the most joints; beside a fixed one, also the other fixed trees that have joints."""
    roots = [i for i in range(1, model.nbody) if model.body_parentid[i] == 0]
    if not roots:
        raise InputError("it has no bodies; if it is a part of a model, give the file that includes it")
    is_free = model.jnt_type == Kind.mjJNT_FREE
    joints = np.bincount(model.body_rootid[model.jnt_bodyid[~is_free]], minlength=model.nbody)
    free = set(model.jnt_bodyid[is_free])
    best = max(roots, key=lambda i: (joints[i], (i in free) == floating, model.body_subtreemass[i]))
    return [best] if floating or best in free else [i for i in roots if i == best or (joints[i] and i not in free)]


def _joint(model: mujoco.MjModel, index: int, name: str) -> Joint:
    known, dof = model.joint(index), model.jnt_dofadr[index]
    if known.type == Kind.mjJNT_FREE:
        return Joint(name, "free")
    if known.type == Kind.mjJNT_BALL:
        raise InputError(f"joint {name!r} is a ball joint, which no motor here drives; write it as three hinges")
    motors = _motors(model, index)
    options = {
        "damping": model.dof_damping[dof] + sum(model.actuator_damping[i] * gear**2 for i, gear in motors),
        "armature": model.dof_armature[dof] + sum(model.actuator_armature[i] * gear**2 for i, gear in motors),
        "frictionloss": model.dof_frictionloss[dof],
        "stiffness": model.jnt_stiffness[index],
        "springref": known.qpos_spring[0],
        "ref": known.qpos0[0],
    }
    joint = Joint(name, "hinge" if known.type == Kind.mjJNT_HINGE else "slide", known.axis.copy(), known.pos.copy())
    joint.range, joint.options = known.range.copy() if known.limited[0] else None, options
    joint.drive = _drive(model, index, motors)
    return joint


def _motors(model: mujoco.MjModel, joint: int) -> list[tuple[int, float]]:
    """The actuators that drive the joint, each with its gear to it."""
    motors = []
    for i, (kind, target) in enumerate(zip(model.actuator_trntype, model.actuator_trnid[:, 0], strict=True)):
        gear = float(model.actuator_gear[model.actuator_outadr[i], 0])
        if kind in (mujoco.mjtTrn.mjTRN_JOINT.value, mujoco.mjtTrn.mjTRN_JOINTINPARENT.value) and target == joint:
            motors.append((i, gear))
        elif kind == mujoco.mjtTrn.mjTRN_TENDON:
            for wrap in model.tendon_adr[target] + np.arange(model.tendon_num[target]):
                if model.wrap_type[wrap] == mujoco.mjtWrap.mjWRAP_JOINT and model.wrap_objid[wrap] == joint:
                    motors.append((i, gear * float(model.wrap_prm[wrap])))
    return motors


def _drive(model: mujoco.MjModel, joint: int, motors: list[tuple[int, float]]) -> Drive:
    torques, gains = [], np.zeros(2)
    for i, gear in motors:
        control, force = model.actuator_ctrladr[i], np.inf
        if model.actuator_forcelimited[i]:
            force = abs(model.actuator_forcerange[i]).max()
        if model.actuator_biastype[i] == mujoco.mjtBias.mjBIAS_AFFINE:
            gains -= gear**2 * model.actuator_biasprm[i, 1:3]
        elif model.actuator_biastype[i] == mujoco.mjtBias.mjBIAS_NONE and model.actuator_ctrllimited[control]:
            force = min(force, abs(model.actuator_gainprm[i, 0] * model.actuator_ctrlrange[control]).max())
        torques.append(abs(gear) * force if gear else 0)
    torque = max(torques, default=np.inf)
    if model.jnt_actfrclimited[joint]:
        torque = min(torque, abs(model.jnt_actfrcrange[joint]).max())
    max_torque, kp, kd = (float(value) if 0 < value < np.inf else None for value in (torque, *gains))
    return Drive(max_torque, kp=kp, kd=kd, actuated=bool(motors) if model.nactuator else None)


def _shape(model: mujoco.MjModel, index: int, meshes: dict[int, Mesh]) -> Shape:
    geom = model.geom(index)
    solid = bool(geom.contype[0] or geom.conaffinity[0] or index in model.pair_geom1 or index in model.pair_geom2)
    options: dict[str, Any] = {key: getattr(model, f"geom_{key}")[index].tolist() for key in CONTACT if solid}
    coloured = geom.matid[0] < 0 or (geom.rgba != (0.5, 0.5, 0.5, 1)).any()
    options["rgba"] = (geom.rgba if coloured else model.mat_rgba[geom.matid[0]]).tolist()
    shape = Shape(Geom(geom.type[0]), geom.size.copy(), pose(geom.pos, geom.quat), solid, geom.name, options=options)
    if shape.type in MESHES:
        mesh = model.mesh(geom.dataid[0])
        centring = pose(model.mesh_pos[mesh.id], model.mesh_quat[mesh.id])  # undone, for the file's own axes
        if mesh.id not in meshes:
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]] @ centring[:3, :3].T + centring[:3, 3]
            meshes[mesh.id] = Mesh(mesh.name, vertices, model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]].copy())
        shape.type, shape.size, shape.mesh = Geom.mjGEOM_MESH, np.zeros(3), meshes[mesh.id]
        shape.pose = shape.pose @ np.linalg.inv(centring)
    return shape


def _add_constraints(model: mujoco.MjModel, tree: Tree, links: dict[int, Link], joints: dict[int, str]) -> None:
    for index in np.flatnonzero(model.eq_active0):
        kind, data = mujoco.mjtEq(model.eq_type[index]), model.eq_data[index].copy()
        ends = [int(model.eq_obj1id[index]), int(model.eq_obj2id[index])]
        softness = {"solref": model.eq_solref[index].copy(), "solimp": model.eq_solimp[index].copy()}
        closes_loop = kind in (mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD)
        if closes_loop and model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE:
            frames = [pose(model.site_pos[end], model.site_quat[end]) for end in ends]
            ends = model.site_bodyid[ends].tolist()
        elif kind == mujoco.mjtEq.mjEQ_WELD:
            frames = [pose(data[3:6], data[6:10]), pose(data[:3])]
        else:
            frames = [pose(data[:3]), pose(data[3:6])]

        if kind == mujoco.mjtEq.mjEQ_JOINT and set(ends) <= joints.keys():
            tree.mimics[joints[ends[0]]] = Mimic(joints[ends[1]], data[:5], softness)
        elif closes_loop and set(ends) <= links.keys():
            taken = {name for link in links.values() for name in link.sites}
            names = [unused_name(f"loop_{index}_{side}", taken) for side in "ab"]
            for end, name, frame in zip(ends, names, frames, strict=True):
                links[end].sites[name] = frame
            tree.loops.append({"type": kind, "name1": names[0], "name2": names[1], "data": data, **softness})
            closed = listing([links[end].name for end in ends])
            tree.notices.append(f"a constraint closes a loop between the links {closed}; it is kept")
        else:
            name = model.equality(index).name or str(index)
            tree.notices.append(f"equality {listing([name])} was left out: it ties no two joints or links of the robot")
