"""URDF's numbers, origins and shapes."""

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.robots.reading.meshes import Meshes, UnusableMesh
from robotrl.robots.reading.paths import Finder
from robotrl.robots.reading.tree import MAX_NUMBER, Link, Shape, listing, pose
from robotrl.runtime.signals import Array

SMALLEST_SHAPE = 1e-7
GEOMETRIES = ("box", "capsule", "cylinder", "mesh", "sphere")


def child(element: Element, tag: str) -> Element:
    """The first such child, or an empty one, whose attributes all take their defaults."""
    found = element.find(tag)
    return Element(tag) if found is None else found


def numbers(element: Element, key: str, default: Sequence[float], unbounded: bool = False) -> Array:
    text = element.get(key, "").strip().replace("−", "-")
    if not text:
        return np.array(default, float)
    # Exporters write 0,5 on a German or French Windows, and people write 0, 0, 1.
    words = [word.rstrip(",").replace(",", ".") for word in text.split()]
    if len(words) != len(default):
        words = text.split(",")
    try:
        values = np.array([float(word) for word in words])
    except ValueError:
        values = np.empty(0)
    if unbounded:
        values = np.where(abs(values) > MAX_NUMBER, np.copysign(np.inf, values), values)
    if len(values) != len(default) or not (abs(values) <= (np.inf if unbounded else MAX_NUMBER)).all():
        wanted = "a finite number" if len(default) == 1 else f"{len(default)} finite numbers"
        raise InputError(f"{key} of <{element.tag}> should be {wanted}, not {text[:60]!r}")
    return values


def number(element: Element, key: str, default: float = 0, unbounded: bool = False) -> float:
    return float(numbers(element, key, (default,), unbounded)[0])


def origin(element: Element) -> Array:
    given, quat = child(element, "origin"), np.empty(4)
    mujoco.mju_euler2Quat(quat, numbers(given, "rpy", (0, 0, 0)), "XYZ")
    if "quat_xyzw" in given.attrib:
        quat = np.roll(numbers(given, "quat_xyzw", (0, 0, 0, 1)), 1)
        mujoco.mju_normalize4(quat)
    return pose(numbers(given, "xyz", (0, 0, 0)), quat)


class ShapeReader:
    def __init__(self, robot: Element, finder: Finder, meshes: Meshes) -> None:
        self.finder, self.meshes = finder, meshes
        self.colours = {m.get("name"): colour for m in robot.iter("material") for colour in m.findall("color")}
        self.unseen: list[str] = []
        self.empty: list[str] = []

    def add_to(self, link: Link, element: Element) -> None:
        for part in [*element.findall("collision"), *element.findall("visual")]:
            for geometry in child(part, "geometry")[:1]:
                shape = Shape(mujoco.mjtGeom.mjGEOM_MESH, np.zeros(3), origin(part), solid=part.tag == "collision")
                shape.name, shape.options = part.get("name", "").strip(), self._colour(child(part, "material"))
                try:
                    if self._measure(shape, geometry) > SMALLEST_SHAPE:
                        link.shapes.append(shape)
                    elif shape.solid:
                        self.empty.append(link.name)
                except UnusableMesh as error:
                    file = geometry.get("filename", "")
                    if shape.solid:
                        link.lost_meshes.append(f"{listing([file])} {error}")
                    else:
                        self.unseen.append(file)

    def notices(self) -> list[str]:
        reasons = {
            "visual meshes left out, as missing or unreadable": self.unseen,
            "collision shapes of no size left out, in the links": self.empty,
        }
        return [f"{reason}: {listing(names)}" for reason, names in reasons.items() if names]

    def _measure(self, shape: Shape, geometry: Element) -> float:
        """Gives the shape its type and size, and returns its least dimension."""
        if geometry.tag not in GEOMETRIES:
            raise unknown("geometry", geometry.tag, GEOMETRIES)
        shape.type = getattr(mujoco.mjtGeom, f"mjGEOM_{geometry.tag.upper()}")
        if geometry.tag == "mesh":
            uniform = len(geometry.get("scale", "").split()) == 1 and geometry.get("scale", "").count(",") < 2
            scale = np.full(3, number(geometry, "scale")) if uniform else numbers(geometry, "scale", (1, 1, 1))
            if (path := self.finder.file(geometry.get("filename", ""))) is None:
                raise UnusableMesh("is missing")
            shape.mesh = self.meshes.mesh(path, scale)
            return float(min(abs(scale).min(), np.ptp(shape.mesh.vertices, axis=0).max()))
        if geometry.tag == "box":
            size = list(numbers(geometry, "size", (0, 0, 0)) / 2)
        else:
            size = [number(geometry, "radius"), number(geometry, "length") / 2][: 1 if geometry.tag == "sphere" else 2]
        shape.size[: len(size)] = size
        return min(size)

    def _colour(self, material: Element) -> dict[str, Any]:
        colour = next(material.iter("color"), self.colours.get(material.get("name", "")))
        try:
            return {} if colour is None else {"rgba": numbers(colour, "rgba", (0.5, 0.5, 0.5, 1)).clip(0, 1)}
        except InputError:  # no reason to refuse a robot
            return {}
