"""The cameras of one simulated arm, as they are described and in a plain light."""

import functools

import torch

from robotrl.engines import CPU
from robotrl.robots.cameras import Camera
from robotrl.robots.description import Robot
from robotrl.runtime.images import Size
from robotrl.runtime.signals import Array
from robotrl.tasks.cameras.rays import Raster
from robotrl.tasks.cameras.renderer import Looks, Shot
from robotrl.tasks.cameras.solids import Solids


class Webcam:
    def __init__(self, robot: Robot) -> None:
        self._solids = Solids(robot)
        self._looks = Looks.nominal(self._solids, 1)

    @torch.inference_mode()
    def picture(
        self, camera: Camera, joint_pos: Array, cube: Array, cube_size: float, size: Size, samples: int, depth: bool
    ) -> Array:
        """As a policy takes it. `cube` is a position and a quaternion."""
        joints, pose, edge, frame, half_height = (
            torch.tensor(values, dtype=torch.float32)[None]
            for values in (joint_pos, cube, cube_size, camera.frame, camera.half_height)
        )
        frames, tool = self._solids(joints, pose[:, :3], pose[:, 3:])
        shot = Shot(self._solids, frames, edge, tool @ frame if camera.on_tool else frame, half_height)
        return (shot.depth(_raster(size, 1)) if depth else shot.image(_raster(size, samples), self._looks))[0].numpy()


@functools.lru_cache(maxsize=8)
def _raster(size: Size, samples: int) -> Raster:
    return Raster(size, samples, True, CPU)
