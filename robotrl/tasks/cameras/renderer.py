"""Depth and colour pictures of many arms at once, with no OpenGL."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from robotrl.tasks.cameras.rays import EVERYWHERE, FARTHEST, Planes, Raster, nearest_along
from robotrl.tasks.cameras.solids import Solids

BACKDROP_COLOUR, TABLE_COLOUR = (0.86, 0.9, 0.95), (0.55, 0.55, 0.55)
LIGHT, AMBIENT = (0.3, 0.2, 1.0), 0.5
EDGE_ON = 1e-6  # metres from the camera to a face's plane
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

    `frames` are from `Solids`; `camera` is [worlds, 4, 4] and `half_height` [worlds], as a `Camera` has them. A cube of
    size 0 is not there.
    """

    def __init__(self, solids: Solids, frames: Tensor, cube_size: Tensor, camera: Tensor, half_height: Tensor) -> None:
        self.axes, self.place, worlds = camera[:, :3, :3], camera[:, :3, 3], len(camera)
        self.zoom = pad(half_height.expand(2, -1), (0, 0, 0, 1), value=1)
        inverse = torch.cat([self.axes.mT, -(self.axes * self.place[..., None]).sum(dim=1)[..., None]], dim=2)
        # From here on, in the camera's axes and with the worlds last.
        moved = (inverse @ frames.transpose(1, 2).flatten(2)).view(worlds, 3, -1, 4).permute(2, 3, 1, 0)
        moved = moved.contiguous().index_select(0, solids.carriers)
        turn, shift = moved[:, :3].flatten(2), moved[:, 3:]
        scale = pad(cube_size[None], (0, 0, len(moved) - 1, 0), value=1)[:, None, None]
        normals, corners = ((points @ turn).unflatten(2, (3, worlds)) for points in (solids.normals, solids.corners))
        low, high = (solids.bounds[..., None] * scale + (normals * shift).sum(dim=2, keepdim=True)).split(1, dim=2)
        side = torch.ones_like(low).copysign(low + high)
        near, far = (_off_zero((low + high + way * side * (high - low)) / 2) for way in (-1, 1))
        self.facing, slopes, outside = normals * -side, normals * self.zoom, (near * side > 0).float()

        # A slab that holds the camera has no front, and a solid that holds it is not drawn.
        fronts = slopes * (outside / near)
        fronts[:, :, 2:] += (1 - outside) * (2 * outside.amax(dim=1, keepdim=True) - 1) * EVERYWHERE
        nearness = torch.cat([fronts, slopes / far, slopes * ((1 - outside) / near)], dim=1)
        table = self.axes[:, 2] * self.zoom.T / -_off_zero(self.place[:, 2:])
        corners = torch.addcmul(shift, corners, scale) / self.zoom
        self.planes = Planes(nearness.permute(2, 1, 0, 3).contiguous(), table, corners)

    def projected(self, points: Tensor) -> Tensor:
        """[worlds, points, 3]: x and y times the depth, and the depth."""
        return (points - self.place[:, None]) @ (self.axes / self.zoom.T[:, None])

    def depth(self, raster: Raster) -> Tensor:
        """[worlds, 1, height, width] of metres along the camera's axis, or 0 for nothing. Of one sample a pixel."""
        tiles = raster.cast(self.planes)
        found = tiles.hits.bitwise_and_(~self.planes.face_mask).view(torch.float32)
        nearness = raster.pasted(raster.table_nearness(self.planes)[:, None], tiles, found)
        return torch.threshold_(nearness, 1 / FARTHEST, torch.inf).reciprocal_()

    def image(self, raster: Raster, looks: Looks) -> Tensor:
        """[worlds, 3, height, width], from 0 to 1. Faces are matt, and cast no shadows."""
        light, colours = normalize(looks.light, dim=1), looks.colours.permute(1, 2, 0).contiguous()
        lit = (self.facing * (self.axes * light[..., None]).sum(dim=1).T.contiguous()).sum(dim=2).flatten(0, 1)
        lit = torch.cat([torch.ones_like(lit[:1]), light.T[2:], lit]).clamp_(min=0)
        colours = torch.cat([colours[:2], colours[2:, None].expand_as(self.facing).flatten(0, 1)])
        shaded = (colours * (looks.ambient + (1 - looks.ambient) * lit)[:, None]).clamp_(0, 1)
        levels = pad((255 * shaded).round_().short().permute(2, 0, 1), (0, 1)).contiguous()
        # Red, green and blue lie side by side in one integer, with room to add up a pixel's samples.
        tiles, palette = raster.cast(self.planes), levels.view(torch.int64).flatten()
        faces = tiles.hits.bitwise_and_(self.planes.face_mask).add_((len(shaded) * tiles.world).int().view(-1, 1, 1, 1))
        sums = palette.index_select(0, faces.flatten()).view(faces.shape).sum(dim=1)[..., None].view(torch.int16)
        means = sums.float().div_(255 * raster.samples**2)[..., :3].permute(0, 3, 1, 2)
        return raster.pasted(raster.scenery(self.planes, *(levels[:, :2, :3] / 255).unbind(dim=1)), tiles, means)

    def shows_cube(self, aspect: float) -> Tensor:
        """Whether enough of it is within the picture, and not behind the arm. `aspect` is width over height."""
        corners = self.planes.corners[-1]
        points = (corners + corners.mean(dim=0)) / 2
        rays, depth = points / points[:, 2:], points[:, 2]
        hidden = nearest_along(self.planes, rays)[:-1].amax(dim=0) * depth > 1
        within = (depth > 0) & (rays[:, 0].abs() < aspect) & (rays[:, 1].abs() < 1)
        return (within & ~hidden).float().mean(dim=0) > SEEN_SHARE


def _off_zero(distance: Tensor) -> Tensor:
    return distance.abs().clamp(min=EDGE_ON).copysign(distance)
