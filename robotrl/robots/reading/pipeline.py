"""From a robot file of any format to a checked model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from robotrl.errors import InputError
from robotrl.robots.reading.base import settle_base
from robotrl.robots.reading.building import build_model
from robotrl.robots.reading.documents import Documents
from robotrl.robots.reading.macros import expand, is_xacro
from robotrl.robots.reading.mjcf_files import compile_mjcf
from robotrl.robots.reading.mjcf_tree import tree_of
from robotrl.robots.reading.model import Model
from robotrl.robots.reading.paths import Finder
from robotrl.robots.reading.repairs import check_joints, repair
from robotrl.robots.reading.tree import MAX_NAME_LENGTH, Tree
from robotrl.robots.reading.units import convert_to_metres
from robotrl.robots.reading.urdf import read_urdf


def read_file(
    path: Path, floating: bool, package_paths: Sequence[Path], xacro_args: Mapping[str, str], length_scale: float | None
) -> Model:
    if length_scale is not None and not 1e-6 <= length_scale <= 1e3:
        raise InputError(
            f"the length scale is the metres in one of the file's units, such as 0.001; not {length_scale}"
        )
    documents, finder = Documents(), Finder(path, package_paths)
    root = documents.read(path)
    if is_xacro(root, path):
        root = expand(path, xacro_args, finder)
    elif xacro_args:
        raise InputError(f"{path} is not xacro, so it takes no arguments")
    try:
        with np.errstate(all="ignore"):  # what overflows is refused by the checks of size
            tree = _tree(root, path, floating, documents, finder)
            check_joints(tree)
            settle_base(tree, floating)
            check_joints(tree)
            convert_to_metres(tree, length_scale)
            repair(tree, floating)
        tree.name = _printable(tree.name) or _printable(path.stem) or "robot"
        tree.notices += finder.notices
        model = build_model(tree, floating)
        try:
            model.spec.compile()
        except ValueError as error:
            raise InputError(f"MuJoCo refuses it: {' '.join(str(error).split())[:300]}") from error
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(str(path)) else f"{path}: {error}") from error
    return model


def _tree(root: Element, path: Path, floating: bool, documents: Documents, finder: Finder) -> Tree:
    if root.tag == "robot":
        return read_urdf(root, finder)
    if root.tag not in ("mujoco", "mujocoinclude"):
        raise InputError(f"it is neither URDF (<robot>) nor MJCF (<mujoco>), but <{root.tag[:60]}>")
    root.tag = "mujoco"
    notices: list[str] = []
    model, lost_meshes = compile_mjcf(root, path, documents, finder, notices)
    tree = tree_of(model, floating, lost_meshes)
    tree.notices += notices
    return tree


def _printable(name: str) -> str:
    return "".join(filter(str.isprintable, " ".join(name.split())))[:MAX_NAME_LENGTH]
