"""From a robot file of any format to a checked model."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import Element

import mujoco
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
        raise InputError(f"the length scale is the metres in one unit of the file, such as 0.001; not {length_scale}")
    documents, finder = Documents(), Finder(path, package_paths)
    root = documents.read(path)
    if is_xacro(root, path):
        root = expand(path, xacro_args, finder)
    elif xacro_args:
        raise InputError(f"{path} is not xacro, so it takes no arguments")
    # What overflows is refused by the checks of size.
    with _errors_of(path), np.errstate(all="ignore"), warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always", UserWarning)
        tree = _tree(root, path, floating, documents, finder)
        check_joints(tree)
        settle_base(tree, floating)
        convert_to_metres(tree, length_scale)
        repair(tree, floating)
        tree.name = _one_line(tree.name)[:MAX_NAME_LENGTH] or _one_line(path.stem)[:MAX_NAME_LENGTH] or "robot"
        model = build_model(tree, floating)
        complaints.clear()  # only those about the mended robot still hold
        model.spec.compile()
    warned = [f"MuJoCo warns: {complaint.message}" for complaint in complaints]
    model.notices = [_one_line(notice) for notice in (*tree.notices, *finder.notices, *warned)]
    return model


@contextmanager
def _errors_of(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = str(error)
        raise InputError(_one_line(message if message.startswith(str(path)) else f"{path}: {message}")) from error
    except (ValueError, mujoco.FatalError) as error:
        complaint = re.sub(r",? line \d+|^(XML )?Error: ", "", str(error))  # its lines are not the file's
        raise InputError(f"{path}: MuJoCo refuses it: {_one_line(complaint)[:300]}") from error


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


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))
