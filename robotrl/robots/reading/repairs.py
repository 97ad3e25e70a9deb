"""Mending what no engine could simulate: lost collision meshes, and missing or impossible inertia."""

from dataclasses import replace

import mujoco
import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.robots.reading.base import NEGLIGIBLE
from robotrl.robots.reading.building import add_shape, principal_axes
from robotrl.robots.reading.tree import Link, Shape, Tree, listing, pose
from robotrl.robots.reading.units import gyration_radius, reach
from robotrl.robots.rigid import axes_of, combined, even_box
from robotrl.runtime.signals import Array

DENSITY = 1000.0  # kg/m³, for a link whose mass is not given
LEAST_MASS = 1e-8  # below which a link is only a frame
MOST_MASS = 1e6
LEAST_INERTIA = 1e-14
TOKEN_MASS = 1e-5  # of the robot's, for a moving link that has neither mass nor shape
ROUNDING = 1e-3  # by which a flat part's moments, as written, may break the triangle inequality


def check_joints(tree: Tree) -> None:
    names: set[str] = set()
    for link in tree.root.walk():
        for joint in link.joints:
            if joint.name in names:
                raise InputError(f"joint {joint.name!r}, of link {link.name!r}: another joint has this name")
            names.add(joint.name)
            if negative := [key for key in ("damping", "frictionloss", "armature") if joint.options.get(key, 0) < 0]:
                raise InputError(f"joint {joint.name!r}, of link {link.name!r}: its {negative[0]} is negative")
    for name in tree.mimics:
        followers = set()
        while name in tree.mimics:
            followers.add(name)
            if (leader := tree.mimics[name].leader) not in names:
                raise InputError(f"joint {name!r} mimics an {unknown('moving joint', leader, names)}")
            if leader in followers:
                raise InputError(f"joint {leader!r} mimics itself")
            name = leader


def repair(tree: Tree, floating: bool) -> None:
    links, (size, _) = list(tree.root.walk()), reach(tree.root)
    mended: dict[str, list[str]] = {}
    for link in links:
        if not link.mass < MOST_MASS:
            raise InputError(f"link {link.name!r} weighs {link.mass:.3g} kg")
        if link.mass < LEAST_MASS:
            link.mass, link.inertia = 0.0, np.zeros((3, 3))
        elif remedy := _mend_inertia(link, size):
            mended.setdefault(remedy, []).append(link.name)
        if link.lost_meshes:
            tree.notices.append(f"link {link.name!r}: collision mesh {link.lost_meshes[0]}; {_stand_in(link)}")
    tree.notices += [f"{remedy}, in the links {listing(names)}" for remedy, names in mended.items()]

    token = max(TOKEN_MASS * sum(link.mass for link in links), 1e-6)
    for link in links:
        if link.joints or link is tree.root:
            _gather_mass(link)
            if not link.mass and (link.joints or floating):
                tree.notices.append(f"link {link.name!r} moves but has no mass; {_invent_mass(link, token)}")
        link.inertia = _nearest_possible(link.inertia)

    motors = [joint for joint in tree.joints() if joint.name not in tree.mimics and joint.drive.actuated is not False]
    if unlimited := [joint.name for joint in motors if joint.drive.max_torque is None]:
        tree.notices.append(f"the file gives no effort limit for the joints {listing(unlimited)}")


def _mend_inertia(link: Link, robot_size: float) -> str | None:
    moments = np.linalg.eigvalsh(link.inertia)
    oversized = bool(link.shapes) and gyration_radius(link) > 10 * robot_size
    if moments[0] < LEAST_INERTIA or oversized:
        fault = "a zero inertia" if abs(moments).max() < LEAST_INERTIA else "an impossible inertia"
        if solid := _solid(link.shapes):
            link.inertia = solid.inertia * link.mass / solid.mass + LEAST_INERTIA * np.eye(3)
            return f"{fault} was replaced by that of the shapes"
        link.inertia = _ball(link.mass)
        return f"{fault} was replaced by that of a ball"
    if moments[2] - moments[1] - moments[0] > ROUNDING * moments[2]:
        link.inertia = _nearest_possible(link.inertia)
        return "an impossible inertia (one moment above the sum of the others) was replaced by the nearest possible"
    return None


def _nearest_possible(inertia: Array) -> Array:
    """No moment may exceed the sum of the others, even after digits are lost in writing them."""
    moments, axes = np.linalg.eigh(inertia)
    excess, room = moments[2] - moments[1] - moments[0], 1e-5 * moments[2]
    if excess <= -room:
        return inertia
    return axes * (moments + np.array([1, 1, -1]) * max(excess, 0) / 3 + room) @ axes.T


def _stand_in(link: Link) -> str:
    if seen := [shape for shape in link.shapes if not shape.solid]:
        link.shapes += [replace(shape, solid=True, pose=shape.pose.copy()) for shape in seen]
        return "its visual shapes collide instead"
    if link.shapes or not link.mass:
        return "it is left out"
    moments, quat = principal_axes(link.inertia)
    link.shapes.append(
        Shape(mujoco.mjtGeom.mjGEOM_BOX, even_box(link.mass, moments), pose(link.centre, quat), solid=True)
    )
    return "a box with the link's inertia collides instead"


def _gather_mass(link: Link) -> None:
    """Files often keep a link's inertia in another that is fixed to it, since KDL allows the root none."""
    heaviest, at = max(link.placed(rigid=True), key=lambda placed: placed[0].mass)
    if link.mass >= NEGLIGIBLE * heaviest.mass:
        return
    turn = at[:3, :3]
    moved = heaviest.mass, turn @ heaviest.centre + at[:3, 3], turn @ heaviest.inertia @ turn.T
    link.mass, link.centre, link.inertia = combined((link.mass, link.centre, link.inertia), moved)
    heaviest.mass, heaviest.inertia = 0.0, np.zeros((3, 3))


def _invent_mass(link: Link, token: float) -> str:
    shapes = [replace(shape, pose=at @ shape.pose) for part, at in link.placed(rigid=True) for shape in part.shapes]
    if (solid := _solid(shapes)) and solid.mass > token:
        link.mass, link.centre, link.inertia = solid.mass, solid.centre, solid.inertia
        return f"it now has {link.mass:.3g} kg, as if its shapes were filled with water"
    link.mass, link.inertia = token, _ball(token)
    return f"it now has a token {token:.2g} kg"


def _ball(mass: float) -> Array:
    radius = max((3 * mass / (4 * np.pi * DENSITY)) ** (1 / 3), 0.01)
    return 0.4 * mass * radius**2 * np.eye(3)


def _solid(shapes: list[Shape]) -> Link | None:
    """A link with the mass and inertia of these shapes' hulls; the visual ones count only if none collides."""
    spec = mujoco.MjSpec()
    body = spec.worldbody.add_body()
    for shape in [shape for shape in shapes if shape.solid] or shapes:
        add_shape(spec, body, replace(shape, solid=True), shape.pose, {}).density = DENSITY
    for mesh in spec.meshes:
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    try:
        known = spec.compile().body(1)
    except ValueError:  # too small to have a volume
        return None
    axes = axes_of(known.iquat)
    solid = Link("", mass=float(known.mass[0]), centre=known.ipos.copy(), inertia=axes * known.inertia @ axes.T)
    return solid if solid.mass > LEAST_MASS else None
