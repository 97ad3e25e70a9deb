"""A model as a tree of rigid links, in which whatever was fixed together is one link."""

from dataclasses import dataclass, field
from functools import cached_property

import mujoco
import numpy as np
import trimesh

from robotrl.robots.guessing.shapes import Shape, surface_points
from robotrl.robots.rigid import axes_of, combined
from robotrl.runtime.signals import Array

SIZE_COUNTS = {"sphere": 1, "capsule": 2, "cylinder": 2, "box": 3, "ellipsoid": 3}


@dataclass(frozen=True)
class Frame:
    pos: Array
    axes: Array


@dataclass(eq=False)
class Joint:
    name: str
    hinge: bool
    pos: Array
    axis: Array
    range: tuple[float, float] | None
    ref: float
    passive: dict[str, float]  # by MJCF's names: armature, damping, frictionloss, stiffness, springref


@dataclass(eq=False)
class Link:
    """All is in the link's own frame, but for `frame`, which is that frame in its parent's."""

    name: str
    parent: "Link | None"
    frame: Frame
    mass: float = 0.0
    centre: Array = field(default_factory=lambda: np.zeros(3))  # of mass
    inertia: Array = field(default_factory=lambda: np.zeros((3, 3)))  # about `centre`
    joints: list[Joint] = field(default_factory=list)
    children: list["Link"] = field(default_factory=list)
    solids: list[Shape] = field(default_factory=list)
    looks: list[Shape] = field(default_factory=list)
    drawn: list[Shape] = field(default_factory=list)  # the file's solid shapes, or failing those its looks
    frames: dict[str, Frame] = field(default_factory=dict)  # the file's sites, and the links merged into this one
    sites: dict[str, Frame] = field(default_factory=dict)  # those that the robot folder needs

    @cached_property
    def points(self) -> Array:
        return surface_points(self.drawn)

    @property
    def anchor(self) -> Array:
        return self.joints[-1].pos if self.joints else np.zeros(3)

    def chain(self) -> list["Link"]:
        """From the root to this link."""
        return [*(self.parent.chain() if self.parent else []), self]

    def tree(self) -> list["Link"]:
        """This link and all that it carries, in MuJoCo's order."""
        return [self, *(link for child in self.children for link in child.tree())]

    def names(self) -> list[str]:
        """Whatever a user may call it by."""
        return [
            self.name,
            *self.frames,
            *(joint.name for joint in self.joints),
            *(s.name for s in self.drawn if s.name),
        ]

    def frame_named(self, name: str) -> Frame:
        return self.frames.get(name, Frame(np.zeros(3), np.eye(3)))

    def far_end(self) -> Array:
        """The point furthest from its joint; with no shapes or frames to go by, twice as far as its centre of mass."""
        marks = [frame.pos for frame in self.frames.values()] or [2 * self.centre - self.anchor]
        points = self.points if self.drawn else np.array(marks)
        return points[np.linalg.norm(points - self.anchor, axis=1).argmax()]

    def add_mass(self, mass: float, centre: Array, inertia: Array) -> None:
        if self.mass + mass > 0:
            own = self.mass, self.centre, self.inertia
            self.mass, self.centre, self.inertia = combined(own, (mass, centre, inertia))


def links_of(spec: mujoco.MjSpec, rigid: bool) -> Link:
    """The root. If `rigid`, joints are merged too, and leave only their frames. It takes the meshes out of `spec`."""
    meshes = _take_meshes(spec)
    model = spec.compile()
    homes: dict[int, tuple[Link, Array, Array]] = {}  # each body's link, and its frame there
    for body in map(model.body, range(1, model.nbody)):
        parent, pos, axes = homes.get(body.parentid[0], (None, np.zeros(3), np.eye(3)))
        pos, axes = pos + axes @ body.pos, axes @ axes_of(body.quat)
        own = (model.joint(index) for index in np.flatnonzero(model.jnt_bodyid == body.id))
        joints = [_joint(model, joint.id) for joint in own if joint.type != mujoco.mjtJoint.mjJNT_FREE]
        if parent is None or (joints and not rigid):
            link = Link(body.name, parent, Frame(pos, axes), joints=[] if rigid else joints)
            pos, axes = np.zeros(3), np.eye(3)
            if parent is not None:
                parent.children.append(link)
        else:
            link = parent
            link.frames[body.name] = Frame(pos, axes)
        homes[body.id] = link, pos, axes
        principal = axes @ axes_of(body.iquat)
        link.add_mass(float(body.mass[0]), pos + axes @ body.ipos, principal @ np.diag(body.inertia) @ principal.T)
    for site in map(model.site, np.flatnonzero(model.site_bodyid)):
        link, pos, axes = homes[site.bodyid[0]]
        link.frames[site.name] = Frame(pos + axes @ site.pos, axes @ axes_of(site.quat))
    for body_name, solid, shape in [*_primitives(model), *meshes]:
        link, pos, axes = homes[model.body(body_name).id]
        (link.solids if solid else link.looks).append(shape.moved(pos, axes))
    for link, _, _ in homes.values():
        link.drawn = link.solids or link.looks
    return homes[1][0]


def _joint(model: mujoco.MjModel, index: int) -> Joint:
    joint = model.joint(index)
    passive = {name: float(getattr(joint, name)[0]) for name in ("armature", "damping", "frictionloss", "stiffness")}
    passive["springref"] = float(joint.qpos_spring[0])
    limits = (float(joint.range[0]), float(joint.range[1])) if model.jnt_limited[index] else None
    hinge = bool(joint.type == mujoco.mjtJoint.mjJNT_HINGE)
    return Joint(joint.name, hinge, joint.pos.copy(), joint.axis.copy(), limits, float(joint.qpos0[0]), passive)


def _primitives(model: mujoco.MjModel) -> list[tuple[str, bool, Shape]]:
    found = []
    for geom in map(model.geom, np.flatnonzero(model.geom_bodyid)):
        kind = mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").lower()
        if kind in SIZE_COUNTS:
            size = tuple(geom.size[: SIZE_COUNTS[kind]])
            shape = Shape(kind, size, geom.pos.copy(), axes_of(geom.quat), geom.name, tuple(geom.rgba))
            found.append((model.body(geom.bodyid[0]).name, bool(geom.contype[0] or geom.conaffinity[0]), shape))
    return found


def _take_meshes(spec: mujoco.MjSpec) -> list[tuple[str, bool, Shape]]:
    """Compiling them would be slow, and would move them."""
    surfaces = {
        mesh.name: trimesh.Trimesh(
            np.reshape(mesh.uservert, (-1, 3)), np.reshape(mesh.userface, (-1, 3)), process=False
        )
        for mesh in spec.meshes
    }
    found = []
    for geom in list(spec.geoms):
        if geom.type == mujoco.mjtGeom.mjGEOM_MESH:
            surface = surfaces[geom.meshname]
            surface = surface if len(surface.faces) else surface.convex_hull
            shape = Shape("mesh", (), geom.pos.copy(), axes_of(geom.quat), geom.name, tuple(geom.rgba), surface)
            found.append((geom.parent.name, bool(geom.contype or geom.conaffinity), shape))
            spec.delete(geom)
    for mesh in list(spec.meshes):
        spec.delete(mesh)
    return found
