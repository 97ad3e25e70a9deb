"""From a mended tree to a MuJoCo model of the robot alone."""

import re

import mujoco
import numpy as np

from robotrl.robots.reading.model import Model
from robotrl.robots.reading.tree import MAX_NAME_LENGTH, Joint, Link, Mesh, Shape, Tree, pose, unused_name
from robotrl.robots.rigid import quat_of
from robotrl.runtime.signals import Array

VISUAL_GROUP, COLLISION_GROUP, FRAME_GROUP = 2, 3, 4
THINNEST = 1e-4  # metres; MuJoCo can make no hull of a flat mesh


def build_model(tree: Tree, floating: bool) -> Model:
    spec = mujoco.MjSpec()
    spec.modelname, spec.compiler.degree = tree.name, False
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
    builder = _Builder(spec, tree.root)
    root = builder.add_body(spec.worldbody, tree.root, tree.root.pose)
    joints = {joint.name: joint for joint in tree.joints()}
    if floating:
        root.add_freejoint(name=unused_name("root", joints))

    for follower, mimic in tree.mimics.items():
        equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=follower, name2=mimic.leader, **mimic.options)
        equality.objtype, equality.data[:5] = mujoco.mjtObj.mjOBJ_JOINT, mimic.polynomial
    for loop in tree.loops:
        spec.add_equality(objtype=mujoco.mjtObj.mjOBJ_SITE, **loop)
    bodies = builder.body_of_link
    pairs = {(bodies[one], bodies[other]) for one, other in tree.excludes if one in bodies and other in bodies}
    for one, other in sorted({tuple(sorted(pair)) for pair in pairs if pair[0] != pair[1]}):
        spec.add_exclude(bodyname1=one, bodyname2=other)

    order = [joint.name for body in spec.bodies for joint in body.joints if joint.name in joints]
    return Model(
        name=tree.name,
        spec=spec,
        drives={name: joints[name].drive for name in order},
        mimics={follower: mimic.leader for follower, mimic in tree.mimics.items()},
        poses={key: {name: positions[name] for name in order} for key, positions in tree.poses.items()},
        frames=tuple(site.name for site in spec.sites),
        notices=tree.notices,
    )


class _Builder:
    def __init__(self, spec: mujoco.MjSpec, root: Link) -> None:
        self.spec = spec
        self.body_of_link: dict[str, str] = {}
        self.meshes: dict[Mesh, str] = {}
        self.geom_names: set[str] = set()
        self.site_names = {name for link in root.walk() for name in link.sites}

    def add_body(self, parent: mujoco.MjsBody, link: Link, at: Array) -> mujoco.MjsBody:
        body = parent.add_body(name=link.name, pos=at[:3, 3], quat=quat_of(at), explicitinertial=True)
        body.mass, body.ipos = link.mass, link.centre
        body.inertia, body.iquat = principal_axes(link.inertia)
        for joint in link.joints:
            _add_joint(body, joint)
        self._fill(body, link, pose())
        return body

    def _fill(self, body: mujoco.MjsBody, link: Link, at: Array) -> None:
        """Puts what the link holds on the body, in which the link is at `at`."""
        self.body_of_link[link.name] = body.name
        for shape in link.shapes:
            geom = add_shape(self.spec, body, shape, at @ shape.pose, self.meshes)
            if shape.solid:
                usable = 0 < len(shape.name) <= MAX_NAME_LENGTH and shape.name.isprintable()
                geom.name = unused_name(shape.name if usable else f"{link.name}_collision", self.geom_names)
                self.geom_names.add(geom.name)
        for name, frame in link.sites.items():
            _add_site(body, name, at @ frame)
        for child in link.children:
            if child.joints or child.mass:
                self.add_body(body, child, at @ child.pose)
            else:
                name = unused_name(child.name, self.site_names)
                self.site_names.add(name)
                _add_site(body, name, at @ child.pose)
                self._fill(body, child, at @ child.pose)


def principal_axes(inertia: Array) -> tuple[Array, Array]:
    """The moments and the quaternion of their axes, which are the link's own where those will do."""
    if np.count_nonzero(inertia - np.diag(inertia.diagonal())) == 0:
        return inertia.diagonal().copy(), np.array([1.0, 0, 0, 0])
    moments, axes = np.linalg.eigh(inertia)
    return moments, quat_of(axes * np.linalg.det(axes))


def add_shape(
    spec: mujoco.MjSpec, body: mujoco.MjsBody, shape: Shape, at: Array, meshes: dict[Mesh, str]
) -> mujoco.MjsGeom:
    """`meshes` are those that the spec has already, with their names there."""
    geom = body.add_geom(type=shape.type, size=shape.size, pos=at[:3, 3], quat=quat_of(at), **shape.options)
    geom.contype = geom.conaffinity = int(shape.solid)
    geom.group = COLLISION_GROUP if shape.solid else VISUAL_GROUP
    if shape.mesh is not None:
        if shape.mesh not in meshes:
            stem = re.sub(r"[^A-Za-z0-9_-]", "_", shape.mesh.name)[:60] or "mesh"  # fit to be a file's name
            meshes[shape.mesh] = unused_name(stem, {mesh.name for mesh in spec.meshes})
            vertices, faces = _with_volume(shape.mesh)
            mesh = spec.add_mesh(name=meshes[shape.mesh], inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
            mesh.uservert, mesh.userface = vertices.ravel().tolist(), faces.ravel().tolist()
        geom.meshname = meshes[shape.mesh]
    return geom


def _with_volume(mesh: Mesh) -> tuple[Array, Array]:
    centred = mesh.vertices - mesh.vertices.mean(axis=0)
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    if np.ptp(centred @ normal) >= THINNEST / 2:
        return mesh.vertices, mesh.faces
    vertices = np.concatenate([mesh.vertices + side * THINNEST * normal for side in (0.5, -0.5)])
    return vertices, np.concatenate([mesh.faces, mesh.faces[:, ::-1] + len(mesh.vertices)])


def _add_joint(body: mujoco.MjsBody, joint: Joint) -> None:
    kind = mujoco.mjtJoint.mjJNT_HINGE if joint.kind == "hinge" else mujoco.mjtJoint.mjJNT_SLIDE
    added = body.add_joint(name=joint.name, type=kind, axis=joint.axis, pos=joint.pos, **joint.options)
    added.limited = mujoco.mjtLimited.mjLIMITED_FALSE if joint.range is None else mujoco.mjtLimited.mjLIMITED_TRUE
    if joint.range is not None:
        added.range = joint.range


def _add_site(body: mujoco.MjsBody, name: str, at: Array) -> None:
    body.add_site(name=name, pos=at[:3, 3], quat=quat_of(at), group=FRAME_GROUP)
