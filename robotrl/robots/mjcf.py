"""Opening MJCF files, with MuJoCo's complaints as one-line errors."""

from pathlib import Path

import mujoco

from robotrl.errors import InputError
from robotrl.files import read_bytes

MAX_MJCF_BYTES = 16 * 1024 * 1024


def read_spec(path: Path) -> mujoco.MjSpec:
    content = read_bytes(path, MAX_MJCF_BYTES)
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"{path} is UTF-16, which MuJoCo cannot read: save it as UTF-8")
    try:
        return mujoco.MjSpec.from_file(str(path))
    except ValueError as error:
        raise _refusal(path, error) from error


def compile_spec(spec: mujoco.MjSpec, path: Path) -> mujoco.MjModel:
    try:
        return spec.compile()
    except ValueError as error:
        raise _refusal(path, error) from error


def _refusal(path: Path, error: ValueError) -> InputError:
    return InputError(f"{path} is not a usable MJCF model: {' '.join(str(error).split())[:300]}")
