"""The cameras of every world, each a little out of place, under its own light."""

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize, pad

from robotrl.engines.protocol import Rows, State
from robotrl.networks.locator import in_picture, landmarks
from robotrl.networks.rotations import from_rotation_vector
from robotrl.networks.vision import DEPTH, Vision
from robotrl.robots.cameras import camera_name
from robotrl.robots.description import Robot
from robotrl.robots.size import size_of
from robotrl.tasks.cameras.randomization import CameraRandomization
from robotrl.tasks.cameras.rays import Raster
from robotrl.tasks.cameras.renderer import Looks, Shot
from robotrl.tasks.cameras.solids import Solids
from robotrl.tasks.delay import DelayLine
from robotrl.tasks.dice import Dice

SAMPLES = 2  # along a pixel's side. A real frame is shrunk by averaging, which one ray a pixel is not like
PATCHES = 5  # along the picture's side
NOISE_PICTURES = 64  # drawing each pixel's noise would take longer than drawing the picture


class Rig:
    """`seen_by` names a camera that is only asked whether it shows the cube."""

    def __init__(
        self,
        robot: Robot,
        vision: Vision,
        seen_by: str | None,
        settings: CameraRandomization,
        worlds: int,
        control_hz: float,
        dice: Dice,
    ) -> None:
        device, self._camera_of = dice.device, vision.cameras(robot)
        self.vision, self.settings, self.dice, self.control_hz = vision, settings, dice, control_hz
        self._watcher = [] if seen_by is None else [camera_name(robot.cameras, seen_by, robot.name)]
        self.cameras = {name: robot.cameras[name] for name in (*self._camera_of.values(), *self._watcher)}
        self.solids, self._length = Solids(robot).to(device), size_of(robot).length
        self._aspect = vision.size[1] / vision.size[0]
        self.rasters = [Raster(vision.size, samples, device.type == "cpu", device) for samples in (SAMPLES, 1)]
        self._described = {name: torch.tensor(c.frame).float().to(device) for name, c in self.cameras.items()}
        noise = torch.rand(NOISE_PICTURES, 3, *vision.size, generator=torch.Generator().manual_seed(0))
        self._noise, self._usual = (2 * noise - 1).to(device), Looks.nominal(self.solids, 1)

        count = len(self.cameras)
        self.frame = torch.zeros(count, worlds, 4, 4, device=device)
        self.half_height, self.noise = torch.zeros(2, count, worlds, device=device)
        self.tint = torch.zeros(count, worlds, 3, device=device)
        self.patches = torch.zeros(count, worlds, PATCHES, PATCHES, device=device)
        self._spread = [_linear_spread(length).to(device) for length in vision.size]
        self.looks = Looks.nominal(self.solids, worlds)
        self.delay = DelayLine(worlds, len(robot.joints) + 7, settings.delay[1] * control_hz, 1, device)

    def tensors(self) -> dict[str, Tensor]:
        own = {name: getattr(self, name) for name in ("frame", "half_height", "noise", "tint", "patches")}
        return own | vars(self.looks) | self.delay.tensors("delay")

    def restart(self, rows: Rows) -> None:
        dice, settings, count, usual = self.dice, self.settings, rows.count, self._usual
        for index, (name, camera) in enumerate(self.cameras.items()):
            turn = from_rotation_vector(dice.within(math.radians(settings.turn_deg), count, 3))
            error = torch.cat([self.solids.rotations.matrix(turn), dice.within(settings.pos, count, 3, 1)], dim=2)
            error = torch.cat([error, self.solids.identity[3:].expand(count, 1, 4)], dim=1)
            exposure = dice.uniform(settings.exposure, count, 1)
            for target, values in (
                (self.frame, self._described[name] @ error),
                (self.half_height, camera.half_height / dice.uniform(settings.zoom, count)),
                (self.noise, dice.uniform(settings.noise, count)),
                (self.tint, exposure * (1 + dice.within(settings.tint, count, 3))),
                (self.patches, 1 + dice.within(settings.blotches, count, PATCHES, PATCHES)),
            ):
                rows.put(target[index], values)
        surroundings = dice.uniform(settings.table_grey, count, 2, 1) + dice.within(settings.table_colour, count, 2, 3)
        arm = usual.colours[:, 2:-1] + dice.within(settings.colour, count, 1, 3)
        cube = usual.colours[:, -1:] + dice.within(settings.colour, count, 1, 3)
        rows.put(self.looks.colours, torch.cat([surroundings, arm, cube], dim=1).clamp(0, 1))
        rows.put(self.looks.light, usual.light + pad(dice.within(settings.light_slant, count, 2), (0, 1)))
        rows.put(self.looks.ambient, dice.uniform(settings.ambient, count))
        self.delay.set_delay(rows, dice.uniform(settings.delay, count) * self.control_hz)

    def look(self, state: State, cube_size: Tensor, fresh: Tensor) -> dict[str, Tensor]:
        """The pictures."""
        cube = [state.base_pos, state.base_quat]  # any pose will do for a cube of size 0
        if state.cube_pos is None or state.cube_quat is None:
            cube_size = torch.zeros_like(cube_size)
        else:
            cube = [state.cube_pos, state.cube_quat]
        late = self.delay(torch.cat([state.joint_pos, *cube], dim=1), fresh)[:, 0]
        self._cube_pos = late[:, -7:-4]
        frames, self._tool = self.solids(late[:, :-7], self._cube_pos, normalize(late[:, -4:], dim=1))
        self.shots = {
            name: Shot(self.solids, frames, cube_size, self._tool @ frame if camera.on_tool else frame, half_height)
            for (name, camera), frame, half_height in zip(
                self.cameras.items(), self.frame, self.half_height, strict=True
            )
        }
        return {signal: self._picture(signal, name) for signal, name in self._camera_of.items()}

    def shows_cube(self) -> Tensor:
        """Whether the camera `seen_by` did, at the last `look`."""
        return self.shots[self._watcher[0]].shows_cube(self._aspect)

    def keypoints(self, signal: str) -> Tensor:
        """[worlds, landmarks, 2]: where the last such picture shows a locator's landmarks."""
        points = landmarks(self._cube_pos, self._tool[:, :3, 3], self._tool[:, :3, 0], self._length)
        projected = self.shots[self._camera_of[signal]].projected(points)
        projected[..., 0] /= self._aspect
        return in_picture(projected)

    def _picture(self, signal: str, name: str) -> Tensor:
        shot, index, settings = self.shots[name], list(self.cameras).index(name), self.settings
        drawn = self.dice.uniform((0, NOISE_PICTURES - 1), len(shot.place)).round().long()
        noise, (fine, plain) = self._noise.index_select(0, drawn), self.rasters
        if signal == DEPTH:
            measured = noise[:, 1:2] >= 2 * settings.depth_holes - 1
            return shot.depth(plain) * (1 + settings.depth_noise * noise[:, :1]) * measured
        image = shot.image(fine, self.looks).mul_(self.tint[index, ..., None, None])
        image *= (self._spread[0].T @ self.patches[index] @ self._spread[1])[:, None]
        return image.addcmul_(noise, self.noise[index, :, None, None, None]).clamp_(0, 1)


def _linear_spread(length: int) -> Tensor:
    """[patches, length]"""
    return interpolate(torch.eye(PATCHES)[None], length, mode="linear", align_corners=True)[0]
