"""Small URDF robots for the import's guesses. Their names say nothing of what their parts are."""

from itertools import product
from xml.sax.saxutils import quoteattr

import numpy as np
import trimesh

from robotrl.cli import main
from robotrl.robots.description import load_robot

FREE = (-2.6, 2.6)


def words(values):
    return " ".join(map(str, values))


def shape(geometry, at=(0, 0, 0), rpy=(0, 0, 0), tag="collision"):
    return f'<{tag}><origin xyz="{words(at)}" rpy="{words(rpy)}"/><geometry>{geometry}</geometry></{tag}>'


def box(*size, **place):
    return shape(f'<box size="{words(size)}"/>', **place)


def tyre(radius):
    return shape(f'<cylinder radius="{radius}" length="{radius / 2}"/>', rpy=(np.pi / 2, 0, 0))


def mesh(folder, name, *boxes):
    """One file of several boxes, each a size and a centre, that is both seen and solid."""
    parts = [trimesh.creation.box(size).apply_translation(centre) for size, centre in boxes]
    trimesh.util.concatenate(parts).export(folder / name)
    return "".join(shape(f'<mesh filename="{name}"/>', tag=tag) for tag in ("visual", "collision"))


class Urdf:
    def __init__(self, mass, shapes, name="toy", centre=(0, 0, 0), spread=0.06):
        self.name, self.text, self.count = name, "", 0
        self._link("l0", mass, centre, spread, shapes)

    def _link(self, name, mass, centre, spread, shapes):
        moment = mass * spread**2
        inertia = f'<inertia ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"/>'
        inertial = f'<inertial><origin xyz="{words(centre)}"/><mass value="{mass}"/>{inertia}</inertial>'
        self.text += f'<link name="{name}">{inertial * bool(mass)}{shapes}</link>'

    def add(self, parent, at, axis, shapes="", limits=FREE, mass=0.2, effort=20, kind="revolute", name="", more=""):
        """A link on a joint: fixed without an axis, and endless without limits. Returns the link's name."""
        self.count += 1
        link, kind = f"l{self.count}", "fixed" if axis is None else kind if limits else "continuous"
        self._link(link, mass, (0, 0, 0), 0.02, shapes)
        ends = f'lower="{limits[0]}" upper="{limits[1]}"' if limits else ""
        moves = f'<axis xyz="{words(axis)}"/><limit {ends} effort="{effort}" velocity="15"/>' if axis else ""
        self.text += (
            f'<joint name={quoteattr(name or f"j{self.count}")} type="{kind}"><origin xyz="{words(at)}"/>'
            f'<parent link="{parent}"/><child link="{link}"/>{moves}{more}</joint>'
        )
        return link

    def save(self, folder):
        path = folder / "toy.urdf"
        path.write_text(f"<robot name={quoteattr(self.name)}>{self.text}</robot>")
        return path


X, Y, Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)


def rod(length):
    return box(0.02, 0.02, length, at=(0, 0, -length / 2))


def quadruped(knee=FREE, effort=20, scale=1, names=(), **trunk):
    """Its legs are drawn straight, and it has a tail."""
    robot, names, bone = Urdf(5 * scale**3, box(0.3 * scale, 0.1, 0.05), **trunk), iter(names), 0.15 * scale
    for x, y in product((bone, -bone), (bone / 2, -bone / 2)):
        hip = robot.add("l0", (x, y, 0), X, limits=(-0.8, 0.8), effort=effort, name=next(names, ""))
        thigh = robot.add(hip, (0, y / 2, 0), Y, rod(bone), effort=effort, name=next(names, ""))
        robot.add(thigh, (0, 0, -bone), Y, rod(bone), knee, effort=effort)
    robot.add("l0", (-bone, 0, 0.03), Y, box(0.1, 0.01, 0.01, at=(-0.05, 0, 0)), (-0.5, 0.5), mass=0.02)
    return robot


def hexapod():
    """Its legs are drawn level, out to the sides."""
    robot = Urdf(1.5, box(0.25, 0.1, 0.03))
    for x, side in product((0.1, 0, -0.1), (1, -1)):
        link = robot.add("l0", (x, 0.05 * side, 0), Z, limits=(-0.7, 0.7), mass=0.05, effort=3)
        for start, length in ((0.03, 0.06), (0.06, 0.11)):
            bone = box(0.012, length, 0.012, at=(0, side * length / 2, 0))
            link = robot.add(link, (0, start * side, 0), X, bone, (-2, 2), mass=0.05, effort=3)
    return robot


def biped(wheels=False):
    """Its arms can reach the floor, its weight is forward, and its soles are drawn 0.15 rad from level."""
    robot = Urdf(3, box(0.1, 0.14, 0.16, at=(0, 0, 0.08)), centre=(0.02, 0, 0.06))
    for y in (0.06, -0.06):
        link = robot.add("l0", (0, y, 0), X, limits=(-0.5, 0.5))
        link = robot.add(link, (0, 0, -0.02), Y, rod(0.14))
        link = robot.add(link, (0, 0, -0.14), Y, rod(0.14))
        if wheels:
            robot.add(link, (0, y / 2, -0.14), Y, tyre(0.05), None)
        else:
            robot.add(link, (0, 0, -0.14), Y, box(0.14, 0.05, 0.01, at=(0.02, 0, -0.03), rpy=(0, 0.15, 0)), (-1, 1))
        robot.add("l0", (0, 2 * y, 0.15), Y, box(0.45, 0.01, 0.01, at=(0.2, 0, 0)), mass=0.02)
    return robot


def cart():
    """Two driven wheels, and a caster that swivels."""
    robot = Urdf(2, box(0.3, 0.16, 0.04, at=(0, 0, 0.04)))
    for y in (0.1, -0.1):
        robot.add("l0", (0.08, y, 0), Y, tyre(0.05), None, effort=1)
    fork = robot.add("l0", (-0.1, 0, 0), Z, limits=None, mass=0.02)
    robot.add(fork, (-0.02, 0, -0.03), Y, tyre(0.02), None, mass=0.02)
    return robot


def arm(folder, hand, effort=20):
    """Drawn straight up. `hand` is none, jaw, slides, or loose for slides of which neither mimics the other."""
    robot = Urdf(1, box(0.08, 0.08, 0.04, at=(0, 0, 0.02)))
    link = robot.add("l0", (0, 0, 0.05), Z, effort=effort)
    for start, length in ((0.03, 0.18), (0.18, 0.18), (0.18, 0.04)):
        link = robot.add(link, (0, 0, start), Y, box(0.03, 0.03, length, at=(0, 0, length / 2)), effort=effort)
    palm, finger = ((0.06, 0.03, 0.03), (0, 0, 0.015)), (0.008, 0.014, 0.07)
    fixed = [(finger, (-0.014, 0, 0.065))] * (hand == "jaw")
    link = robot.add(link, (0, 0, 0.04), Z, mesh(folder, "palm.stl", palm, *fixed), mass=0.1)
    if hand == "jaw":
        robot.add(link, (0.014, 0, 0.03), Y, mesh(folder, "jaw.stl", (finger, (0, 0, 0.035))), (-0.28, 1.2), 0.02, 2)
    for side in (1, -1) if hand in ("slides", "loose") else ():
        more = '<mimic joint="j6"/>' * (side < 0 and hand == "slides")
        shapes = mesh(folder, f"finger{side}.stl", (finger, (0.004 * side, 0, 0.035)))
        robot.add(link, (0, 0, 0.03), (side, 0, 0), shapes, (0, 0.03), 0.02, 10, "prismatic", more=more)
    return robot


def drone(rotors=6):
    """Its rotors turn on joints, its legs make a ring too, and its centre of mass is not at its origin."""
    robot = Urdf(1, box(0.1, 0.1, 0.04), centre=(0, 0, -0.02))
    for angle in (np.arange(rotors) + 0.5) * 2 * np.pi / rotors:
        x, y = 0.2 * np.cos(angle), 0.2 * np.sin(angle)
        robot.add("l0", (x, y, 0.03), Z, box(0.1, 0.01, 0.002), None, mass=0.01)
        robot.add("l0", (x, y, -0.05), None, box(0.01, 0.01, 0.05), mass=0.01)
    return robot


def command(file, kind, out, *flags):
    return main(["import", str(file), "--kind", kind, "--out", str(out), "--no-picture", *flags])


def imported(toy, kind, folder, *flags):
    """It must pass the drop test."""
    assert command(toy.save(folder), kind, folder / "out", *flags) == 0
    return load_robot(folder / "out")
