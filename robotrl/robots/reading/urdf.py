"""URDF: links, and the joints that make a tree of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.robots.reading.meshes import Meshes
from robotrl.robots.reading.model import Drive
from robotrl.robots.reading.paths import Finder
from robotrl.robots.reading.tree import (
    MAX_CHAIN,
    MAX_LINKS,
    MAX_SHAPES,
    Joint,
    Link,
    Mimic,
    Tree,
    checked_name,
    listing,
)
from robotrl.robots.reading.urdf_parts import ShapeReader, child, number, numbers, origin
from robotrl.robots.rigid import axes_of

JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar")
INERTIA = (("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz"))


def read_urdf(robot: Element, finder: Finder) -> Tree:
    elements = robot.findall("link")
    if not elements:
        raise InputError("it has no links; if it only defines macros, give the file that uses them")
    if len(elements) > MAX_LINKS or len(robot.findall("link/*/geometry")) > MAX_SHAPES:
        raise InputError(f"it has more than the limit of {MAX_LINKS:,} links or {MAX_SHAPES:,} shapes")
    links: dict[str, Link] = {}
    for element in elements:
        with _about(element) as name:
            if name in links:
                raise InputError("another link has this name")
            links[name] = _link(name, child(element, "inertial"))

    tree = Tree(robot.get("name", ""), Link(""))
    parents: dict[Link, Link] = {}
    unlimited: list[str] = []
    for element in robot.findall("joint"):
        with _about(element) as name:
            parent, link = (_end(element, end, links) for end in ("parent", "child"))
            if link in parents:
                both = f"{parents[link].name!r} and {parent.name!r}"
                raise InputError(f"link {link.name!r} is the child of {both}, a loop that URDF cannot hold")
            parents[link] = parent
            parent.children.append(link)
            link.pose, link.joints = origin(element), _joints(name, element, tree, unlimited)
    if unlimited:
        tree.notices.append(f"the file gives no range for the joints {listing(unlimited)}, so they move without limit")
    tree.root = _root(list(links.values()), parents, tree.notices)

    shapes = ShapeReader(robot, finder, Meshes())
    for element, link in zip(elements, links.values(), strict=True):
        with _about(element):
            shapes.add_to(link, element)
    tree.notices += shapes.notices()
    if any("," in element.get(key, "") for element in robot.iter() for key in ("xyz", "rpy", "value", "ixx")):
        tree.notices.append("commas within numbers were read as decimal points, and those between them as spaces")
    return tree


@contextmanager
def _about(element: Element) -> Iterator[str]:
    """Gives the element's name, and puts it in front of any error."""
    name = checked_name(element.get("name", "").strip(), element.tag)
    try:
        yield name
    except InputError as error:
        raise InputError(f"{element.tag} {name!r}: {error}") from error


def _link(name: str, inertial: Element) -> Link:
    frame, entries = origin(inertial), child(inertial, "inertia")
    inertia = np.array([[number(entries, key) for key in row] for row in INERTIA])
    mass = number(child(inertial, "mass"), "value")
    if mass < 0:
        raise InputError(f"its mass is negative: {mass:g}")
    link = Link(name, mass=mass, centre=frame[:3, 3].copy(), inertia=frame[:3, :3] @ inertia @ frame[:3, :3].T)
    if not mass and link.centre.any():  # PyBullet puts a link's frame here, and drones mark their rotors so
        link.sites[f"{name}_inertial"] = frame
    return link


def _end(joint: Element, end: str, links: dict[str, Link]) -> Link:
    name = child(joint, end).get("link", "").strip()
    if name not in links:
        raise unknown(f"{end} link", name, list(links)[:200])
    return links[name]


def _joints(name: str, element: Element, tree: Tree, unlimited: list[str]) -> list[Joint]:
    kind = element.get("type", "").strip().lower()
    if kind not in JOINT_TYPES:
        raise unknown("type", kind, JOINT_TYPES)
    if kind in ("fixed", "floating"):
        return [Joint(name, "free")] if kind == "floating" else []
    axis = numbers(child(element, "axis"), "xyz", (1, 0, 0))
    if np.linalg.norm(axis) < 1e-9:
        raise InputError("its axis has no length")
    axis /= np.linalg.norm(axis)
    if kind == "planar":
        tree.notices.append(f"planar joint {name!r} became two slides and a hinge")
        return _planar(name, axis)

    limit, dynamics, mimic = (child(element, tag) for tag in ("limit", "dynamics", "mimic"))
    effort, speed = (number(limit, key, unbounded=True) for key in ("effort", "velocity"))
    drive = Drive(effort if 0 < effort < np.inf else None, speed if 0 < speed < np.inf else None)
    options = {"damping": number(dynamics, "damping"), "frictionloss": number(dynamics, "friction")}
    joint = Joint(name, "slide" if kind == "prismatic" else "hinge", axis, drive=drive, options=options)
    if kind != "continuous":
        low, high = (number(limit, key, unbounded=True) for key in ("lower", "upper"))
        if low == high == 0 or (low, high) == (-np.inf, np.inf):  # zeros are what exporters write for none
            unlimited.append(name)
        elif -np.inf < low < high < np.inf:
            joint.range = np.array([low, high])
        else:
            raise InputError(f"its range of {low:g} to {high:g} is empty or open at one end")
    if mimic.attrib:
        line = [number(mimic, "offset"), number(mimic, "multiplier", 1), 0, 0, 0]
        tree.mimics[name] = Mimic(mimic.get("joint", "").strip(), np.array(line))
    return [joint]


def _planar(name: str, normal: np.ndarray) -> list[Joint]:
    quat = np.empty(4)
    mujoco.mju_quatZ2Vec(quat, normal)
    x, y, _ = axes_of(quat).T
    return [Joint(f"{name}_x", "slide", x), Joint(f"{name}_y", "slide", y), Joint(f"{name}_turn", "hinge", normal)]


def _root(links: list[Link], parents: dict[Link, Link], notices: list[str]) -> Link:
    for link in links:
        chain = [link]
        while chain[-1] in parents:
            if (parent := parents[chain[-1]]) in chain:
                raise InputError(f"link {parent.name!r} is in a loop of joints, which URDF cannot hold")
            if len(chain) == MAX_CHAIN:
                raise InputError(f"link {link.name!r} ends a chain longer than the limit of {MAX_CHAIN} links")
            chain.append(parent)
    roots = [link for link in links if link not in parents]
    real = [link for link in roots if link.children or link.mass] or roots
    if len(real) > 1:
        raise InputError(f"no joint connects the links {listing([link.name for link in real])}")
    if strays := [link.name for link in roots if link is not real[0]]:
        notices.append(f"left out, since no joint connects them: {listing(strays)}")
    return real[0]
