"""Each link's lean solid shapes, and what it looks like."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import trimesh

from robotrl.robots.guessing.links import Link
from robotrl.robots.guessing.shapes import Shape, capsule_between, fit, joined
from robotrl.robots.rigid import even_box
from robotrl.runtime.signals import Array

MOST_KEPT, MOST_FITTED = 4, 3  # shapes of one link
MOST_FACES, FEWEST_FACES = 60_000, 200  # of the whole robot; of one simplified mesh
BONE_RADIUS = 0.06  # of a bone's length


def is_lean(link: Link) -> bool:
    return 0 < len(link.drawn) <= MOST_KEPT and all(shape.mesh is None for shape in link.drawn)


def fit_solids(links: list[Link]) -> int:
    """Returns how many links got shapes that the file did not give them."""
    any_solid, fitted = any(link.solids for link in links), 0
    for link in links:
        if any_solid and not link.solids:  # left without on purpose
            continue
        link.looks = link.looks or [shape for shape in link.drawn if not is_lean(link)]
        if is_lean(link):
            link.solids = [replace(shape, name="") for shape in link.drawn]
        else:
            link.solids = fit(link.points, MOST_FITTED) if link.drawn else _stand_ins(link)
            fitted += 1
    return fitted


def dress(links: list[Link], meshes: bool) -> dict[Shape, trimesh.Trimesh]:
    """Give each link its looks: one simplified mesh for each colour, or else its solid shapes, joined up."""
    faces = sum(len(shape.mesh.faces) for link in links for shape in link.looks if shape.mesh is not None)
    surfaces = {}
    for link in links:
        kept = [shape for shape in link.looks if meshes or shape.mesh is None]
        link.looks, by_colour = [shape for shape in kept if shape.mesh is None], defaultdict(list)
        for shape in kept:
            if shape.mesh is not None:
                by_colour[shape.rgba].append(shape)
        for colour, parts in by_colour.items():
            surface = _simplified(joined(parts), MOST_FACES / faces)
            if len(surface.faces) >= 4 and surface.area > 1e-10:  # MuJoCo takes no less
                link.looks.append(Shape("mesh", rgba=colour))
                surfaces[link.looks[-1]] = surface
        if _area(kept) <= _area(link.solids) / 4:  # where meshes are missing, a few small parts may be all that is left
            link.looks += [*link.solids, *_bones(link)]
    return surfaces


def _area(shapes: list[Shape]) -> float:
    return sum(shape.surface().area for shape in shapes)


def _simplified(surface: trimesh.Trimesh, share: float) -> trimesh.Trimesh:
    """The vertices in each cell of a grid become one. Collapsing edges would stall on the open meshes of CAD files."""
    wanted, simple = max(FEWEST_FACES, share * len(surface.faces)), surface
    cell = max(np.sqrt(surface.area / wanted) / 3, 1e-6)
    while len(simple.faces) > wanted:
        firsts, cells = trimesh.grouping.unique_rows(np.floor(surface.vertices / cell).astype(np.int64))
        sums = np.column_stack([np.bincount(cells, axis, len(firsts)) for axis in surface.vertices.T])
        faces = cells[surface.faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        simple = trimesh.Trimesh(sums / np.bincount(cells)[:, None], faces, process=False)
        cell *= 1.4
    return simple


def _stand_ins(link: Link) -> list[Shape]:
    """For a file without shapes: limbs are rods, and the base is the even box that has its inertia."""
    if link.parent is not None or link.mass <= 0:
        return _bones(link)
    return [Shape("box", tuple(even_box(link.mass, link.inertia.diagonal())), link.centre)]


def _bones(link: Link) -> list[Shape]:
    """Thin rods from its joint to the next ones, or to its far end."""
    ends: list[Array] = [child.frame.pos + child.frame.axes @ child.anchor for child in link.children]
    ends = ends or [link.solids[0].pos if link.solids else link.far_end()]
    lengths = [float(np.linalg.norm(end - link.anchor)) for end in ends]
    return [
        capsule_between(link.anchor, end, BONE_RADIUS * length)
        for end, length in zip(ends, lengths, strict=True)
        if length > 1e-3
    ]
