"""Primitive shapes, and fitting a few of them round a mesh."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import trimesh

from robotrl.runtime.signals import Array

GREY = (0.72, 0.74, 0.79, 1.0)
SURFACE_POINTS = 3000
THINNEST = 5e-4  # metres, as half a side
WORTH_A_CUT = 0.8  # two shapes replace one if they have no more than this share of its volume


@dataclass(frozen=True, eq=False)
class Shape:
    """A MuJoCo geom, in its link's frame. `size` is MuJoCo's: half lengths, after the radius if there is one."""

    kind: str
    size: tuple[float, ...] = ()
    pos: Array = field(default_factory=lambda: np.zeros(3))
    axes: Array = field(default_factory=lambda: np.eye(3))
    name: str = ""
    rgba: tuple[float, ...] = GREY
    mesh: trimesh.Trimesh | None = None
    skid: bool = False  # it slides without friction

    def moved(self, pos: Array, axes: Array) -> "Shape":
        return replace(self, pos=pos + axes @ self.pos, axes=axes @ self.axes)

    def surface(self) -> trimesh.Trimesh:
        size, create = np.array(self.size), trimesh.creation
        if self.mesh is not None:
            mesh = self.mesh
        elif self.kind == "box":
            mesh = create.box(2 * size)
        elif self.kind == "cylinder":
            mesh = create.cylinder(size[0], 2 * size[1])
        else:
            mesh = create.icosphere(2)
            stretch = np.sign(mesh.vertices) * (0, 0, size[1]) if self.kind == "capsule" else 0
            mesh.vertices = mesh.vertices * (size if self.kind == "ellipsoid" else size[0]) + stretch
        return trimesh.Trimesh(mesh.vertices @ self.axes.T + self.pos, mesh.faces, process=False)


def joined(shapes: list[Shape]) -> trimesh.Trimesh:
    return cast(trimesh.Trimesh, trimesh.util.concatenate([shape.surface() for shape in shapes]))


def surface_points(shapes: list[Shape]) -> Array:
    """Corners, and points spread over the faces between them."""
    if not shapes:
        return np.zeros((0, 3))
    mesh = joined(shapes)
    spread = trimesh.sample.sample_surface(mesh, SURFACE_POINTS, seed=0)[0]
    corners = np.asarray(mesh.vertices)
    outermost = corners[[*corners.argmin(axis=0), *corners.argmax(axis=0)]]
    return np.vstack([outermost, corners[:: 1 + len(corners) // SURFACE_POINTS], spread])


def box_round(points: Array, axes: Array) -> Shape:
    along = points @ axes
    low, high = along.min(axis=0), along.max(axis=0)
    return Shape("box", tuple(np.maximum((high - low) / 2, THINNEST)), axes @ (low + high) / 2, axes)


def capsule_between(start: Array, end: Array, radius: float) -> Shape:
    length = float(np.linalg.norm(end - start))
    if length < THINNEST:
        return Shape("sphere", (radius,), start)
    return Shape("capsule", (radius, length / 2), (start + end) / 2, axes_along(end - start))


def axes_along(z: Array) -> Array:
    z = unit(z)
    x = unit(np.cross(np.eye(3)[np.abs(z).argmin()], z))
    return np.column_stack([x, np.cross(z, x), z])


def unit(vector: Array) -> Array:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


def fit(points: Array, most: int) -> list[Shape]:
    """Up to `most` boxes and capsules that hold all the points: the part that gains most is cut in two, and again."""
    parts = [points]
    while len(parts) < most:
        cuts = [_best_cut(part) for part in parts]
        index = int(np.argmax([saved for saved, _ in cuts]))
        if cuts[index][0] <= 0:
            break
        parts[index : index + 1] = cuts[index][1]
    return [min(_tightest_box(part), _capsule_round(part), key=_volume) for part in parts]


def _principal_axes(points: Array) -> Array:
    """Right-handed, with the longest last."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    return axes * (np.linalg.det(axes), 1, 1)


def _tightest_box(points: Array) -> Shape:
    square, turned = box_round(points, np.eye(3)), box_round(points, _principal_axes(points))
    return turned if _volume(turned) < WORTH_A_CUT * _volume(square) else square


def _capsule_round(points: Array) -> Shape:
    box = _tightest_box(points)
    axis = box.axes[:, np.argmax(box.size)]
    along = (points - box.pos) @ axis
    off_axis = np.linalg.norm(points - box.pos - along[:, None] * axis, axis=1)
    radius = max(off_axis.max(), THINNEST)
    in_cap = np.sqrt(radius**2 - off_axis**2)
    return capsule_between(box.pos + (along + in_cap).min() * axis, box.pos + (along - in_cap).max() * axis, radius)


def _best_cut(points: Array) -> tuple[float, list[Array]]:
    """The volume saved beyond what makes a cut worth while, and the two sides."""
    box = _tightest_box(points)
    along = points @ box.axes
    best: tuple[float, list[Array]] = (0.0, [])
    for axis in range(3):
        order = along[:, axis].argsort(kind="stable")
        below, above = (_growing_volumes(along[side]) for side in (order, order[::-1]))
        # Each side reaches to the next point of the other, so that no gap opens between them.
        volumes = below + above[::-1]
        cut = int(volumes.argmin())
        if (saved := WORTH_A_CUT * _volume(box) - volumes[cut]) > best[0]:
            best = (saved, [points[order[: cut + 1]], points[order[cut:]]])
    return best


def _growing_volumes(points: Array) -> Array:
    return np.maximum(np.maximum.accumulate(points) - np.minimum.accumulate(points), 2 * THINNEST).prod(axis=1)


def _volume(shape: Shape) -> float:
    if shape.kind == "box":
        return float(8 * np.prod(shape.size))
    radius, half_length = (*shape.size, 0.0)[:2]
    return float(np.pi * radius**2 * (2 * half_length + 4 / 3 * radius))
