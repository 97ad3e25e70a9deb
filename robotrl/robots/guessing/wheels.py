"""Wheels are told by their shape: round about a joint that turns without end."""

from dataclasses import replace

import numpy as np

from robotrl.errors import InputError
from robotrl.robots.guessing.choices import matching
from robotrl.robots.guessing.links import Link
from robotrl.robots.guessing.shapes import Shape, axes_along, box_round
from robotrl.robots.guessing.skeleton import Skeleton

ROUND = 0.85  # the least radius, as a share of the largest
LEVEL = 0.5  # an axle rises by no more than this share of its length
SKID_HEIGHT = 0.15  # of a wheel's radius: what hangs this near the floor drags on it


def find_wheels(skeleton: Skeleton, named: tuple[str, ...] | None) -> dict[int, float]:
    """Each driven wheel's joint and radius. Every wheel's shape becomes one cylinder, and casters become passive."""
    skeleton.pose(skeleton.neutral)
    wanted = {skeleton.names.index(name) for pattern in named or () for name in matching(pattern, skeleton.names)}
    wheels = {}
    for index, joint in enumerate(skeleton.joints):
        link = skeleton.link_of(index)
        tyre, roundness = _tyre(link) if joint.hinge and joint is link.joints[-1] else (None, 0.0)
        rolls = _endless(skeleton, index) and roundness > ROUND and abs(skeleton.data.xaxis[index, 2]) < LEVEL
        if index in wanted and tyre is None:
            raise InputError(f"{joint.name!r} cannot be a wheel: it is no hinge, or its link has no shape")
        if tyre is None or not (index in wanted or (rolls and not link.children and named != ())):
            continue
        link.solids, joint.range = [tyre], None
        swivels = [above for above in skeleton.motors(link.chain()[:-1])[-1:] if _swivels(skeleton, above, link)]
        if index in wanted or (named is None and not swivels and index in skeleton.motors()):
            wheels[index] = tyre.size[0]
        else:
            skeleton.passive |= {index, *swivels}
    skeleton.passive -= set(wheels)
    return wheels


def mark_skids(skeleton: Skeleton, wheels: dict[int, float]) -> list[str]:
    """Files draw a ball caster as a fixed shape, which would brake the robot. Returns the links that have one."""
    floor = min(skeleton.data.xanchor[index, 2] - radius for index, radius in wheels.items())
    near = floor + SKID_HEIGHT * min(wheels.values())
    for link in skeleton.links:
        if not any(joint.range is None for joint in link.joints):
            link.solids = [replace(shape, skid=skeleton.lowest(link, shape) < near) for shape in link.solids]
    return [link.name for link in skeleton.links if any(shape.skid for shape in link.solids)]


def _endless(skeleton: Skeleton, index: int) -> bool:
    joint = skeleton.joints[index]
    return joint.hinge and (joint.range is None or joint.range[1] - joint.range[0] > 6 * np.pi)


def _swivels(skeleton: Skeleton, index: int, wheel: Link) -> bool:
    """A caster's wheel trails behind an upright axis, where a steered wheel lies on it."""
    trail = skeleton.to_world(wheel, wheel.anchor) - skeleton.data.xanchor[index]
    trail = np.cross(trail, skeleton.axes(wheel) @ wheel.joints[-1].axis)[2]
    upright = abs(skeleton.data.xaxis[index, 2]) > 0.95
    return bool(_endless(skeleton, index) and upright and abs(trail) > 0.1 * wheel.solids[0].size[0])


def _tyre(link: Link) -> tuple[Shape | None, float]:
    """The cylinder about the link's joint that holds it, and how round the link is."""
    if not link.drawn:
        return None, 0.0
    axes, angles = axes_along(link.joints[-1].axis), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    across = (link.points - link.anchor) @ axes[:, :2]
    radii = (across @ [np.cos(angles), np.sin(angles)]).max(axis=0)
    box, radius = box_round(link.points, axes), float(np.linalg.norm(across, axis=1).max())
    middle = link.anchor + axes[:, 2] * ((box.pos - link.anchor) @ axes[:, 2])
    return Shape("cylinder", (radius, box.size[2]), middle, axes), float(radii.min() / max(radius, 1e-9))
