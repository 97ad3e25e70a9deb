"""Depth and colour pictures of many arms at once, with no OpenGL."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from robotrl.tasks.cameras.rays import FARTHEST, Planes, Raster, nearest_along
from robotrl.tasks.cameras.solids import CORNERS, Solids

BACKDROP_COLOUR, TABLE_COLOUR = (0.86, 0.9, 0.95), (0.55, 0.55, 0.55)
LIGHT, AMBIENT = (0.3, 0.2, 1.0), 0.5
EDGE_ON = 1e-6  # metres from the camera to a face's plane
EVERYWHERE = 1e30
SEEN_SHARE = 0.25  # of the points in a cube, from which a camera can tell where it is


@dataclass
class Looks:
    """One row a world."""

    colours: Tensor  # [worlds, 2 + solids, 3]: of the backdrop, the table and each solid
    light: Tensor  # [worlds, 3]: the way to the lamp
    ambient: Tensor  # [worlds]: the share of the light that comes from everywhere

    @staticmethod
    def nominal(solids: Solids, worlds: int) -> "Looks":
        colours = torch.cat([solids.colours.new_tensor([BACKDROP_COLOUR, TABLE_COLOUR]), solids.colours])
        light, ambient = colours.new_tensor(LIGHT), colours.new_full((worlds,), AMBIENT)
        return Looks(colours.repeat(worlds, 1, 1), light.repeat(worlds, 1), ambient)


class Shot:
    """What one camera in each world has before it.

    `moved` is from `Solids`; `camera` is [worlds, 4, 4] and `half_height` [worlds], as a `Camera` has them. A cube of
    size 0 is not there.
    """

    def __init__(self, solids: Solids, moved: Tensor, cube_size: Tensor, camera: Tensor, half_height: Tensor) -> None:
        self.axes, self.place = camera[:, :3, :3], camera[:, :3, 3]
        self.zoom = pad(half_height[:, None].expand(-1, 2), (0, 1), value=1)
        scale = pad(cube_size[:, None], (len(solids.normals) - 1, 0), value=1)[..., None, None]
        turn, shift = moved[..., :3, :3].mT, moved[..., None, :3, 3]
        normals = solids.normals @ turn
        low, high = (solids.bounds * scale + (normals * (shift - self.place[:, None, None])).sum(3, True)).unbind(3)
        leads = low + high > 0
        near, far = (_off_zero(torch.where(leads, *ends))[..., None] for ends in ((low, high), (high, low)))
        self.facing = normals * -near.sign()

        slopes = (normals.flatten(1, 2) @ (self.axes * self.zoom[:, None])).view_as(normals)
        outside = (low * high > 0)[..., None]
        # A slab that holds the camera has no front, and a solid that holds it is not drawn.
        no_front = pad((outside.any(dim=2, keepdim=True) * 2 - 1) * EVERYWHERE, (2, 0))
        nearness = [torch.where(outside, slopes / near, no_front), slopes / far, slopes / near * ~outside]
        table = self.axes[:, 2] * self.zoom / -_off_zero(self.place[:, 2:])
        self._corners = (solids.corners * scale) @ turn + shift
        corners = self.projected(self._corners.flatten(1, 2)).unflatten(1, (-1, len(CORNERS)))
        self.planes = Planes(torch.cat(nearness, dim=2), table, corners)

    def projected(self, points: Tensor) -> Tensor:
        """[worlds, points, 3]: x and y times the depth, and the depth."""
        return (points - self.place[:, None]) @ (self.axes / self.zoom[:, None])

    def depth(self, raster: Raster) -> Tensor:
        """[worlds, 1, height, width] of metres along the camera's axis, or 0 for nothing. Of one sample a pixel."""
        nearness = raster.pixels(raster.cast(self.planes) & ~self.planes.face_mask).view(torch.float32)
        return ((nearness > 1 / FARTHEST) / nearness)[:, None]

    def image(self, raster: Raster, looks: Looks) -> Tensor:
        """[worlds, 3, height, width], from 0 to 1. Faces are matt, and cast no shadows."""
        light, ambient = normalize(looks.light, dim=1), looks.ambient[:, None]
        lit = torch.cat(
            [torch.ones_like(ambient), light[:, 2:], (self.facing * light[:, None, None]).sum(3).flatten(1)], 1
        )
        colours = looks.colours[:, 2:, None].expand_as(self.facing).flatten(1, 2)
        colours = torch.cat([looks.colours[:, :2], colours], dim=1)
        shaded = (colours * (ambient + (1 - ambient) * lit.clamp(min=0))[..., None]).clamp(0, 1)
        # Red, green and blue lie side by side in one integer, with room to add up a pixel's samples.
        palette = pad((255 * shaded).round().short(), (0, 1)).view(torch.int64)[..., 0]
        faces = raster.cast(self.planes).bitwise_and_(self.planes.face_mask).long()
        sums = raster.pixels(palette.gather(1, faces))[..., None].view(torch.int16)
        picture = sums[..., :3].permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
        return picture.mul_(1 / (255 * raster.samples**2))

    def shows_cube(self, aspect: float) -> Tensor:
        """Whether enough of it is within the picture, and not behind the arm. `aspect` is width over height."""
        corners = self._corners[:, -1]
        points = self.projected((corners + corners.mean(dim=1, keepdim=True)) / 2)
        depth = points[..., 2]
        rays = points / depth[..., None]
        hidden = nearest_along(self.planes, rays)[:, :-1].amax(dim=1) * depth > 1
        within = (depth > 0) & (rays[..., 0].abs() < aspect) & (rays[..., 1].abs() < 1)
        return (within & ~hidden).float().mean(dim=1) > SEEN_SHARE


def _off_zero(distance: Tensor) -> Tensor:
    return distance.abs().clamp(min=EDGE_ON).copysign(distance)
