"""Mesh files, read within limits."""

import io
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

import numpy as np

from robotrl.errors import InputError
from robotrl.files import read_bytes
from robotrl.robots.reading.documents import MAX_XML_ELEMENTS, Documents, NotXml
from robotrl.robots.reading.tree import Mesh
from robotrl.runtime.signals import Array

MESH_FORMATS = ("stl", "obj", "dae", "glb", "ply")
MAX_MESH_BYTES = 256 * 1024 * 1024  # for all of a robot's files together
MAX_TRIANGLES = 5_000_000  # likewise
MAX_COORDINATE = 1e7
COLLADA_LOOKS = ("library_images", "library_effects", "library_materials", "bind_material")


class UnusableMesh(Exception):
    """A robot is read without such a mesh, whereas one past a limit is refused."""


class Meshes:
    """Reads each file once."""

    def __init__(self) -> None:
        self._size = self._triangles = 0
        self._files: dict[Path, tuple[Array, Array] | UnusableMesh] = {}
        self._scaled: dict[tuple[Path, tuple[float, ...]], Mesh] = {}

    def mesh(self, path: Path, scale: Array) -> Mesh:
        key = (path, tuple(scale))
        if path not in self._files:
            try:
                self._files[path] = self._read(path)
            except UnusableMesh as error:
                self._files[path] = error
        if isinstance(content := self._files[path], UnusableMesh):
            raise content
        if key not in self._scaled:
            vertices, faces = content
            self._count(len(faces), path)
            mirrored = np.prod(np.sign(scale)) < 0
            self._scaled[key] = Mesh(path.stem, vertices * scale, faces[:, ::-1] if mirrored else faces)
        return self._scaled[key]

    def admit(self, path: Path) -> None:
        """Counts a file against the limit of size."""
        self._size += path.stat().st_size
        if self._size > MAX_MESH_BYTES:
            raise InputError(f"with {path}, the meshes are larger than the limit of {MAX_MESH_BYTES:,} bytes")

    def _count(self, triangles: int, path: Path) -> None:
        self._triangles += triangles
        if self._triangles > MAX_TRIANGLES:
            raise _too_many_triangles(path)

    def _read(self, path: Path) -> tuple[Array, Array]:
        import trimesh  # slow to import, and many robots have no meshes

        kind = path.suffix[1:].lower()
        if kind not in MESH_FORMATS:
            raise UnusableMesh(f"is not {', '.join(MESH_FORMATS).upper()}")
        self.admit(path)
        content, unit = read_bytes(path, MAX_MESH_BYTES), 1.0
        try:
            if kind == "dae":
                content, unit = _collada(content, path)
            scene = trimesh.load_scene(io.BytesIO(content), file_type=kind, skip_materials=True, process=False)
            placed = [(scene.geometry[name], at) for at, name in map(scene.graph.get, scene.graph.nodes_geometry)]
            parts = [(part, at) for part, at in placed if isinstance(part, trimesh.Trimesh)]
            if sum(len(part.faces) for part, _ in parts) > MAX_TRIANGLES:
                raise _too_many_triangles(path)
            triangles = [trimesh.transform_points(part.vertices, at)[part.faces] for part, at in parts]
            corners = unit * np.concatenate([np.empty((0, 3, 3)), *triangles]).reshape(-1, 3)
        except Exception as error:  # each of trimesh's readers fails in its own ways
            if isinstance(error, InputError) and not isinstance(error, NotXml):
                raise
            raise UnusableMesh(f"cannot be read as {kind.upper()}") from error
        has_area = np.cross(corners[1::3] - corners[::3], corners[2::3] - corners[::3]).any()
        if not (has_area and np.abs(corners).max() < MAX_COORDINATE):
            raise UnusableMesh("has no usable triangles")
        first, indices = trimesh.grouping.unique_rows(corners / np.abs(corners).max(), digits=6)
        return corners[first], indices.reshape(-1, 3)


def _too_many_triangles(path: Path) -> InputError:
    return InputError(f"with {path}, the meshes have more than the limit of {MAX_TRIANGLES:,} triangles")


def _collada(content: bytes, path: Path) -> tuple[bytes, float]:
    """The file without its materials, and the metres in its unit. As in RViz, its up axis is ignored."""
    root = Documents().parse(content, path)
    nodes = {node.get("id"): node for node in root.iter("node")}

    @cache
    def instances(element: Element) -> int:
        targets = [nodes.get(copy.get("url", "")[1:]) for copy in element.iter("instance_node")]
        return 1 + sum(instances(target) for target in targets if target is not None)

    if instances(root) > MAX_XML_ELEMENTS:
        raise InputError(f"{path} has more than the limit of {MAX_XML_ELEMENTS:,} instances")
    for element in list(root.iter()):
        element[:] = [child for child in element if child.tag not in COLLADA_LOOKS]
    unit = root.find("asset/unit")
    return tostring(root), 1.0 if unit is None else float(unit.get("meter", "1").replace(",", "."))
