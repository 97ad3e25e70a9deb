"""An MJCF file and those that it names, checked against the limits before MuJoCo sees them."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree.ElementTree import Element, tostring

import mujoco
import numpy as np

from robotrl.errors import InputError
from robotrl.robots.reading.documents import MAX_XML_DEPTH, MAX_XML_ELEMENTS, Documents
from robotrl.robots.reading.meshes import Meshes, UnusableMesh
from robotrl.robots.reading.paths import Finder
from robotrl.robots.reading.tree import MAX_LINKS, MAX_NUMBER, MAX_SHAPES, listing

# No part of a rigid robot, and most can ask for any amount of memory or name files that are absent.
UNUSED = {"custom", "deformable", "hfield", "layer", "lengthrange", "light", "sensor", "size", "skin", "texture"}
SOFT = ("composite", "flexcomp")
UNUSED_ATTRIBUTES = ("texture", "hfield", "nsample", "delay", "strippath", "fusestatic", "alignfree", "align")
NAMING = ("name", "class", "childclass", "file", "joint", "mesh", "material", "model", "prefix")
MUJOCOS_MESHES = {".obj": "model/obj", ".msh": "model/vnd.mujoco.msh"}
MOST = {"elements": MAX_XML_ELEMENTS, "bodies": MAX_LINKS, "shapes": MAX_SHAPES}
MAX_MESH_RESOLUTION = 200  # of a built-in mesh


def compile_mjcf(
    root: Element, path: Path, documents: Documents, finder: Finder, notices: list[str]
) -> tuple[mujoco.MjModel, dict[str, list[str]]]:
    """The model, and for each body the collision meshes that it had to do without."""
    with TemporaryDirectory() as scratch:
        _Files(documents, finder, Path(scratch)).prepare(root, [path.absolute()])
        spec = mujoco.MjSpec.from_string(tostring(root, "unicode"))
    lost = _load_meshes(spec, notices)
    return spec.compile(), lost


class _Files:
    def __init__(self, documents: Documents, finder: Finder, scratch: Path) -> None:
        self.documents, self.finder = documents, finder
        self.scratch = scratch  # for attached models, which MuJoCo reads only from files

    def prepare(self, root: Element, chain: list[Path]) -> np.ndarray:
        """Makes the model stand alone, and counts the elements, bodies and shapes that MuJoCo will make of it."""
        homes = {root: chain[-1].parent}  # the folder of the file that each element came from
        self._include(root, chain, homes, homes[root], 1)
        settings = {key: value for compiler in root.iter("compiler") for key, value in compiler.items()}
        meshdir = settings.get("meshdir", settings.get("assetdir", "")).replace("\\", "/")
        for mesh in (mesh for assets in root.iter("asset") for mesh in assets.iter("mesh")):
            self._find_mesh(mesh, [homes[root] / meshdir, homes[mesh] / meshdir, homes[mesh]], settings)
        sizes = {}
        for model in root.iter("model"):
            path = self._find(model, chain, [homes[root], homes[model]])
            attached = self.documents.read(path)
            model.set("file", copy := str(self.scratch / f"{self.documents.files}.xml"))
            sizes[model.get("name", attached.get("model"))] = self.prepare(attached, [*chain, path])
            Path(copy).write_bytes(tostring(attached))
        for element in root.iter():
            for key in UNUSED_ATTRIBUTES:
                element.attrib.pop(key, None)
        return _expanded_size(root, sizes)

    def _include(self, parent: Element, chain: list[Path], homes: dict[Element, Path], main: Path, depth: int) -> None:
        if depth > MAX_XML_DEPTH:
            raise InputError(f"with what it includes, it is nested deeper than the limit of {MAX_XML_DEPTH} levels")
        children: list[Element] = []
        for child in parent:
            if child.tag in SOFT:
                raise InputError(f"<{child.tag}> makes a soft body or a cable, and only rigid robots are read")
            if child.tag == "include":
                path = self._find(child, chain, [main, chain[-1].parent])
                included = self.documents.read(path)
                self._include(included, [*chain, path], homes, main, depth + 1)
                children += included
            elif child.tag not in UNUSED and child.get("type") != "hfield":
                _check_numbers(child, parent)
                homes[child] = chain[-1].parent
                self._include(child, chain, homes, main, depth + 1)
                children.append(child)
        parent[:] = children

    def _find(self, element: Element, chain: list[Path], folders: list[Path]) -> Path:
        name = element.get("file", "")
        if (path := self.finder.file(name, *folders)) is None:
            raise InputError(f"cannot find {listing([name])}, which {chain[-1].name} includes")
        if any(path.samefile(other) for other in chain):
            raise InputError(f"{path.name} includes itself")
        if len(chain) > MAX_XML_DEPTH:
            raise InputError(f"its files are nested deeper than the limit of {MAX_XML_DEPTH} levels")
        return path

    def _find_mesh(self, mesh: Element, folders: list[Path], settings: dict[str, str]) -> None:
        if any(not abs(_count(word)) <= MAX_MESH_RESOLUTION for word in mesh.get("params", "").split()):
            raise InputError(f"a built-in mesh has a parameter above the limit of {MAX_MESH_RESOLUTION}")
        if written := mesh.get("file", "").replace("\\", "/"):
            name = Path(written).name if settings.get("strippath") == "true" else written
            mesh.set("name", mesh.get("name") or Path(written).stem)
            mesh.set("file", str(self.finder.file(name, *folders) or folders[0] / name))


def _check_numbers(element: Element, parent: Element) -> None:
    """MuJoCo lets NaN and overflow through."""
    for key, text in element.items():
        for word in text.split() if key not in NAMING else ():
            with suppress(ValueError):
                if not abs(float(word)) <= (np.inf if key.endswith("range") else MAX_NUMBER):
                    place = listing([element.get("name") or parent.get("name") or parent.tag])
                    raise InputError(f"{key} of the <{element.tag}> of {place} should be finite, not {word[:60]}")


def _count(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{text[:60]!r} should be a number") from None


def _expanded_size(element: Element, attached: dict[str | None, np.ndarray]) -> np.ndarray:
    size = np.array([1.0, element.tag == "body", element.tag in ("geom", "site")])
    size += sum(_expanded_size(child, attached) for child in element)
    if element.tag == "attach":
        size += attached.get(element.get("model"), 0)
    if element.tag == "replicate":
        size *= min(abs(_count(element.get("count", "1"))), MAX_XML_ELEMENTS + 1)
    for count, (what, limit) in zip(size, MOST.items(), strict=True):
        if not count <= limit:
            raise InputError(f"it makes more than the limit of {limit:,} {what}")
    return size


def _load_meshes(spec: mujoco.MjSpec, notices: list[str]) -> dict[str, list[str]]:
    """MuJoCo reads its own formats, so that a mass that comes from a mesh is what it would be there."""
    meshes, faults, files = Meshes(), {}, {}
    for mesh in [mesh for mesh in spec.meshes if mesh.file]:
        path = files[mesh.name] = Path(mesh.file)
        try:
            if not path.is_file():
                raise UnusableMesh("is missing")
            if path.suffix.lower() in MUJOCOS_MESHES:
                meshes.admit(path)
                mesh.content_type = MUJOCOS_MESHES[path.suffix.lower()]
            else:
                loaded = meshes.mesh(path, np.ones(3))
                mesh.file = mesh.content_type = ""
                mesh.uservert, mesh.userface = loaded.vertices.ravel().tolist(), loaded.faces.ravel().tolist()
        except (UnusableMesh, OSError) as error:
            faults[mesh.name] = f"{listing([path.name])} {error}"
            spec.delete(mesh)

    lost: dict[str, list[str]] = {}
    unseen = []
    for geom in [geom for geom in spec.geoms if geom.meshname in faults]:
        body, fault = geom.parent, faults[geom.meshname]
        weighs = geom.density > 0 if np.isnan(geom.mass) else geom.mass > 0
        low, high = spec.compiler.inertiagrouprange
        if weighs and low <= geom.group <= high and not body.explicitinertial and body.name != "world":
            raise InputError(f"body {body.name!r} takes its mass from a mesh, but {fault}")
        if geom.contype or geom.conaffinity:
            lost.setdefault(body.name, []).append(fault)
        else:
            unseen.append(files[geom.meshname].name)
        spec.delete(geom)
    if unseen:
        notices.append(f"visual meshes left out, as missing or unreadable: {listing(unseen)}")
    return lost
