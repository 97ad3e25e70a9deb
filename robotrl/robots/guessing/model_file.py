"""Links as a lean MJCF file."""

from collections.abc import Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from robotrl.robots.guessing.links import Link
from robotrl.robots.guessing.shapes import GREY, Shape
from robotrl.robots.rigid import quat_of
from robotrl.runtime.signals import Array

HEADING = """\
<!-- Written by robotrl import. Frames, masses and ranges are the source's; links that were fixed together are one body.
     Solid shapes touch the floor and objects, but not one another. robotrl adds the floor and the motors. -->
"""
SHAPE_DECIMALS = 5
SOLID_GROUP, LOOKS_GROUP = 3, 2


def element(tag: str, parent: Element | None = None, **values: object) -> Element:
    """Numbers keep eight digits, and a value of None is left out."""
    texts = {
        key.rstrip("_"): value if isinstance(value, str) else " ".join(f"{x + 0:.8g}" for x in np.ravel(value))  # type: ignore[call-overload]
        for key, value in values.items()
        if value is not None
    }
    return Element(tag, texts) if parent is None else ElementTree.SubElement(parent, tag, texts)


def model_xml(
    name: str, root: Link, floating: bool, equalities: list[Element], mesh_files: Mapping[Shape, str] | None
) -> str:
    """Without `mesh_files`, it has only the solid primitives, which is enough to pose it."""
    top = element("mujoco", model=name)
    element("compiler", top, angle="radian", inertiafromgeom="false")
    element("option", top, timestep=0.002, integrator="implicitfast")
    defaults = element("default", element("default", top), class_="solid")  # the floor must not take these
    element("geom", defaults, contype=0, conaffinity=1, group=SOLID_GROUP, rgba=GREY)
    element("geom", element("default", defaults, class_="looks"), conaffinity=0, group=LOOKS_GROUP)
    element("geom", element("default", defaults, class_="skid"), condim=1, priority=1)
    if mesh_files:
        assets = element("asset", top)
        for file in mesh_files.values():
            element("mesh", assets, name=file, file=file, inertia="shell")
    body = _body(element("worldbody", top), root, mesh_files)
    body.set("childclass", "solid")
    if floating:
        body.insert(0, element("freejoint"))
    if equalities:
        element("equality", top).extend(equalities)
    ElementTree.indent(top)
    return f"{HEADING}{ElementTree.tostring(top, encoding='unicode')}\n"


def _body(parent: Element, link: Link, mesh_files: Mapping[Shape, str] | None) -> Element:
    body = element("body", parent, name=link.name, **_placed(link.frame.pos, link.frame.axes, 9))
    if link.mass > 0:
        products = link.inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        products = np.where(abs(products) > 1e-9 * products.max(), products, 0)
        element("inertial", body, pos=link.centre.round(9), mass=link.mass, fullinertia=products)
    for joint in link.joints:
        given = {key: value for key, value in ({"ref": joint.ref} | joint.passive).items() if value}
        kind, pos = None if joint.hinge else "slide", joint.pos if joint.pos.any() else None
        element(
            "joint", body, name=joint.name, type=kind, pos=pos, axis=joint.axis.round(9), range=joint.range, **given
        )
    for shape in link.solids:
        if shape.mesh is None:
            _geom(body, shape, name=shape.name or None, class_="skid" if shape.skid else None)
    if mesh_files is not None:
        for shape in link.looks:
            colour = None if shape.rgba == GREY else np.array(shape.rgba, float).round(2)
            _geom(body, shape, class_="looks", mesh=mesh_files.get(shape), rgba=colour)
    for name, frame in link.sites.items():
        element("site", body, name=name, size=0.002, **_placed(frame.pos, frame.axes, 6))
    for child in link.children:
        _body(body, child, mesh_files)
    return body


def _geom(body: Element, shape: Shape, **values: object) -> None:
    size = np.round(shape.size, SHAPE_DECIMALS).clip(10.0**-SHAPE_DECIMALS) if shape.size else None
    placed = _placed(shape.pos, np.eye(3) if shape.kind == "sphere" else shape.axes, SHAPE_DECIMALS)
    element("geom", body, **values, type=shape.kind, size=size, **placed)


def _placed(pos: Array, axes: Array, decimals: int) -> dict[str, Array | None]:
    pos, quat = pos.round(decimals), quat_of(axes).round(decimals)
    return {"pos": pos if pos.any() else None, "quat": quat if quat[1:].any() else None}
