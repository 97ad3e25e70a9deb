"""Which links are feet, and the one shape on which each stands."""

from dataclasses import dataclass, replace

import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from robotrl.errors import InputError
from robotrl.robots.guessing.links import Link
from robotrl.robots.guessing.shapes import Shape, axes_along, box_round, fit, unit
from robotrl.robots.guessing.skeleton import Skeleton
from robotrl.runtime.signals import Array

DEEP_ENOUGH = 0.3  # of the longest limb: how much higher than the lowest foot another may be
END = 0.12  # the share of a link that counts as its end
MOST_TILT = 0.45  # radians, of a sole as it is drawn
SOLE_THICKNESS = 0.06  # of a foot's size


@dataclass(frozen=True, eq=False)
class Foot:
    link: Link
    shape: Shape  # a sphere, a sole's box or a wheel's cylinder

    @property
    def flat(self) -> bool:
        return self.shape.kind == "box"

    @property
    def clearance(self) -> float:
        """From its centre down to the floor."""
        return self.shape.size[2 if self.flat else 0]


def find_feet(skeleton: Skeleton, named: tuple[str, ...], wheels: dict[int, float]) -> list[Foot]:
    links = list(dict.fromkeys(map(skeleton.link_named, named))) or _lowest_limbs(skeleton)
    for link in links:
        if not skeleton.motors(link.chain()):
            raise InputError(f"{link.name!r} cannot be a foot, since no motor moves it: name the feet with --feet")
    skeleton.pose(skeleton.zero)  # in which soles are drawn about level, even where the joints cannot reach it
    rolling, feet = [skeleton.link_of(index) for index in wheels], []
    for link in links:
        shape = link.solids[0] if link in rolling else _sole(skeleton, link) or _ball(link)
        near = [name for name, frame in link.frames.items() if np.linalg.norm(frame.pos - shape.pos) < shape.size[0]]
        shape = replace(shape, name=link.name if shape.kind != "sphere" else [*near, f"{link.name}_foot"][0])
        # Nothing else of the link may come near the floor.
        shin = link.points[np.linalg.norm(link.points - shape.pos, axis=1) > 2 * shape.size[0]]
        link.solids = [shape, *(fit(shin, 1) if shape.kind == "sphere" and len(shin) > 10 else ())]
        feet.append(Foot(link, shape))
    return feet


def _lowest_limbs(skeleton: Skeleton) -> list[Link]:
    """Those that both hang low and can reach low: a leg may be drawn spread out, and an arm can reach the floor."""
    limbs = [link for link in skeleton.links if not link.children and skeleton.motors(link.chain())]
    if not limbs:
        raise InputError("the robot has no limb that a motor moves, so it is not legged")
    ends, places = [limb.far_end() for limb in limbs], []
    for pose in (skeleton.neutral, *skeleton.random_poses(300)):
        skeleton.pose(pose)
        places.append([skeleton.to_world(limb, end) for limb, end in zip(limbs, ends, strict=True)])
    heights = np.array(places)[..., 2]
    height = (heights[0] + heights.min(axis=0)) / 2
    highest = height.min() + DEEP_ENOUGH * abs(heights.min())
    return [limb for limb, its_height in zip(limbs, height, strict=True) if its_height <= highest]


def _sole(skeleton: Skeleton, link: Link) -> Shape | None:
    """A box, if the link has a long flat underside that reaches both before and behind its joint."""
    if not link.drawn:
        return None
    up = _underside_normal(link.points, skeleton.axes(link)[2])
    forward = unit(np.cross(skeleton.axes(link)[1], up))
    axes = np.column_stack([forward, np.cross(up, forward), up])
    points = (link.points - link.anchor) @ axes
    bottom, thickness = points[:, 2].min(), SOLE_THICKNESS * np.ptp(points, axis=0).max()
    underside = points[points[:, 2] < bottom + thickness]
    heel, toe = underside[:, 0].min(), underside[:, 0].max()
    if toe - heel < max(-0.8 * bottom, 10 * thickness) or min(-heel, toe) < 0.1 * (toe - heel):
        return None
    top = (0, underside[0, 1], bottom + thickness)
    return box_round(np.vstack([underside, top]), np.eye(3)).moved(link.anchor, axes)


def _underside_normal(points: Array, up: Array) -> Array:
    """Upwards from the largest flat face that is nearly level."""
    hull = ConvexHull(points, qhull_options="QJ")
    level = hull.equations[:, :3] @ up < -np.cos(MOST_TILT)
    normals, areas = -hull.equations[level, :3], trimesh.triangles.area(points[hull.simplices[level]])
    return normals[areas.argmax()] if level.any() else up


def _ball(link: Link) -> Shape:
    """The file's own sphere or capsule's cap at the link's far end, or else one as wide as that end."""
    end = link.far_end()
    length, along = float(np.linalg.norm(end - link.anchor)), unit(end - link.anchor)
    if length < 1e-4:
        raise InputError(f"the foot {link.name!r} has no shape, frame or centre of mass that shows where it ends")
    caps = [
        Shape("sphere", shape.size[:1], shape.pos + side * shape.axes[:, 2] * (*shape.size, 0)[1])
        for shape in link.drawn
        if shape.kind in ("sphere", "capsule")
        for side in (-1, 1)
    ]
    cap = max(caps, key=lambda cap: cap.pos @ along + cap.size[0], default=None)
    if cap is not None and cap.pos @ along + cap.size[0] > end @ along - END * length:
        return cap
    if not link.drawn:
        return Shape("sphere", (END * length / 2,), end)
    tip = link.points[link.points @ along > end @ along - END * length]
    box = box_round(tip, axes_along(along))
    radius = float(np.clip(min(box.size[:2]), 0.03 * length, 0.3 * length))
    return Shape("sphere", (radius,), box.pos + along * (box.size[2] - radius))


def sole_of(skeleton: Skeleton, foot: Foot) -> Array:
    """The point on the floor below the foot's centre."""
    return skeleton.to_world(foot.link, foot.shape.pos) - (0, 0, foot.clearance)
