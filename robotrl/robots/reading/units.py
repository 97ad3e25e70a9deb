"""Millimetres where metres were meant."""

from dataclasses import replace

import numpy as np

from robotrl.errors import InputError
from robotrl.robots.reading.tree import Link, Tree, listing

MILLIMETRE = 1e-3
LARGEST_ROBOT = 25.0  # metres; anything larger is taken to be in millimetres
LARGEST_PART = 5.0  # likewise for a mesh, if it also dwarfs the robot
LARGEST_EVER = 1e4


def reach(root: Link, meshes: bool = True) -> tuple[float, str]:
    """How far from the root's origin the robot extends, and which link gets that far."""
    furthest = (0.0, root.name)
    for link, at in root.placed():
        points = [np.zeros(3), *([link.centre] if link.mass else [])]
        distances = [np.linalg.norm(at[:3, :3] @ point + at[:3, 3]) for point in points]
        for shape in link.shapes:
            radius = abs(shape.mesh.vertices).max() * meshes if shape.mesh else shape.size.max()
            if meshes or not shape.mesh:
                distances.append(np.linalg.norm((at @ shape.pose)[:3, 3]) + radius)
        furthest = max(furthest, (float(max(distances)), link.name))
    return furthest


def gyration_radius(link: Link) -> float:
    return float(np.sqrt(abs(link.inertia).max() / link.mass))


def convert_to_metres(tree: Tree, length_scale: float | None) -> None:
    """Exporters convert lengths, meshes and inertias separately, so without `length_scale` each is judged alone."""
    size, furthest = reach(tree.root, meshes=False)
    scale = length_scale or (MILLIMETRE if size > LARGEST_ROBOT else 1.0)
    if scale != 1:
        _scale_lengths(tree, scale)
        if length_scale is None:
            tree.notices.append(f"link {furthest!r} reaches {size:,.0f} m, so lengths were read as millimetres")

    meshes = {shape.mesh: link.name for link in tree.root.walk() for shape in link.shapes if shape.mesh}
    if length_scale is None:
        largest = max(LARGEST_PART, 10 * size * scale)
        meshes = {mesh: name for mesh, name in meshes.items() if np.ptp(mesh.vertices, axis=0).max() > largest}
        if meshes:
            tree.notices.append(f"meshes were read as millimetres, in the links {listing(list(meshes.values()))}")
    for mesh in meshes:
        mesh.vertices = mesh.vertices * (length_scale or MILLIMETRE)

    size, furthest = reach(tree.root)
    if not size < LARGEST_EVER:
        raise InputError(f"link {furthest!r} reaches {size:.3g} m from the base")
    _scale_inertias(tree, size, length_scale or MILLIMETRE)


def _scale_lengths(tree: Tree, scale: float) -> None:
    units = {joint.name: scale if joint.kind == "slide" else 1.0 for joint in tree.joints()}
    for link in tree.root.walk():
        link.centre = link.centre * scale
        for frame in [link.pose, *link.sites.values(), *(shape.pose for shape in link.shapes)]:
            frame[:3, 3] *= scale
        for shape in link.shapes:
            shape.size = shape.size * scale
        for joint in link.joints:
            unit, speed = units[joint.name], joint.drive.max_speed
            joint.pos = joint.pos * scale
            joint.range = None if joint.range is None else joint.range * unit
            joint.drive = replace(joint.drive, max_speed=speed and speed * unit)
            joint.options |= {key: joint.options[key] * unit for key in ("ref", "springref") if key in joint.options}
    for follower, mimic in tree.mimics.items():
        mimic.polynomial = mimic.polynomial * units[follower] / units[mimic.leader] ** np.arange(5)
    for positions in tree.poses.values():
        positions.update({name: position * units.get(name, 1) for name, position in positions.items()})


def _scale_inertias(tree: Tree, size: float, scale: float) -> None:
    """A link's mass lies about a tenth of the robot's size from its centre; the unit that comes nearer to that wins."""
    links = [link for link in tree.root.walk() if link.mass and link.inertia.any()]
    if not (links and size):
        return
    spread = float(np.median([gyration_radius(link) for link in links])) / (size / 10)
    if spread and abs(np.log(spread * scale)) < min(abs(np.log(spread)), np.log(10)):
        for link in links:
            link.inertia = link.inertia * scale**2
        names = listing([link.name for link in links])
        tree.notices.append(f"inertias were read as kg × ({scale:g} m)², in the links {names}")
