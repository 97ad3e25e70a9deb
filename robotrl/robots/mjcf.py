"""Opening MJCF files, with MuJoCo's complaints as one-line errors."""

import codecs
from pathlib import Path

import mujoco

from robotrl.errors import InputError
from robotrl.files import read_bytes

MAX_MJCF_BYTES = 16 * 1024 * 1024


def read_spec(path: Path) -> mujoco.MjSpec:
    content = read_bytes(path, MAX_MJCF_BYTES)
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        if path.suffix == ".xml" and not is_utf16:
            return mujoco.MjSpec.from_file(str(path))
        # MuJoCo opens no other name or encoding. Read this way a file finds its meshes, but not what it includes.
        spec = mujoco.MjSpec.from_string(content.decode("utf-16" if is_utf16 else "utf-8-sig"))
        spec.modelfiledir = f"{path.parent.absolute()}/"
        return spec
    except ValueError as error:
        raise _refusal(path, error) from error


def compile_spec(spec: mujoco.MjSpec, path: Path) -> mujoco.MjModel:
    try:
        return spec.compile()
    except ValueError as error:
        raise _refusal(path, error) from error


def _refusal(path: Path, error: ValueError) -> InputError:
    return InputError(f"{path} is not a usable MJCF model: {' '.join(str(error).split())[:300]}")
