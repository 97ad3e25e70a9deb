"""How far a real camera is from the one that a policy was trained with."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.cameras import Camera, Mount, camera_for
from robotrl.runtime.manifest import View
from robotrl.runtime.policy import Policy
from robotrl.runtime.rotations import rotation_matrix


class Aim(NamedTuple):
    metres: float
    degrees: float
    advice: str


def trained_view(policy: Policy, name: str, cameras: Mapping[str, Camera]) -> View:
    views = [view for signal, view in policy.manifest.cameras.items() if camera_for(signal, cameras) == name]
    if not views or views[0].body:
        raise InputError(f"{policy.path} gives no fixed place for the camera {name!r}: leave out --policy")
    return views[0]


def aim(mount: Mount, view: View) -> Aim:
    gap = np.subtract(view.pos, mount.pos)
    # The trained camera's optical axes in the real one's.
    turn = rotation_matrix(np.array(mount.quat)).T @ rotation_matrix(np.array(view.quat)) * (1, -1, -1)
    metres, degrees = math.hypot(*gap), math.degrees(math.acos(np.clip((np.trace(turn) - 1) / 2, -1, 1)))
    right, down, clockwise = np.degrees(np.arctan2(turn[[0, 1, 1], [2, 2, 0]], turn[[2, 2, 0], [2, 2, 0]]))
    advice = (
        f"The policy's camera was {metres * 1e3:.0f} mm and {degrees:.1f} degrees from there. Move yours by "
        f"{millimetres(gap)}. Seen from behind, turn it {right:+.1f} degrees right, {down:+.1f} down "
        f"and {clockwise:+.1f} clockwise."
    )
    return Aim(metres, degrees, advice)


def millimetres(place: Iterable[float]) -> str:
    return ", ".join(f"{axis} {value * 1e3:+.0f}" for axis, value in zip("xyz", place, strict=True)) + " mm"
