"""Rays from a pinhole against convex solids.

Along the ray through (x, y), a plane's nearness (1 / depth) is linear in x and y, so one matrix product meets many
rays with many planes. A ray enters a solid at the least near of the faces that are turned to the camera, and misses
if a face that is turned away is nearer than that. A hit is one integer: the bits of its nearness, with the number of
its face in the lowest of them. The greatest hit is then both the depth and what is seen.
"""

from typing import NamedTuple

import torch
from torch import Tensor

FARTHEST = 16.0  # metres; a power of two, whose lowest bits are the backdrop's number
NOTHING = int(torch.tensor(1 / FARTHEST).view(torch.int32))
TABLE, FIRST_FACE = 1, 2
TILE = 8  # rays along the side of a tile
TILES_AT_ONCE = 1024  # few enough to stay in the processor's cache


class Planes(NamedTuple):
    """What one camera of each world faces. x and y are 1 at the distance of the picture's top from its centre."""

    nearness: Tensor  # [worlds, solids, 3 * slabs, 3]: factors of x, y and 1, for each slab's front and two backs
    table: Tensor  # [worlds, 3]
    corners: Tensor  # [worlds, solids, 8, 3]: x and y times the depth, and the depth

    @property
    def face_mask(self) -> int:
        _, solids, planes, _ = self.nearness.shape
        return (1 << (FIRST_FACE + solids * planes // 3).bit_length()) - 1


class Raster:
    """The rays of a picture, `samples` squared of them in each pixel, in square tiles.

    If `sparse`, a solid meets only the tiles that it may cover. That is far less work, but its amount depends on the
    data, so a GPU would have to wait for the host.
    """

    def __init__(self, size: tuple[int, int], samples: int, sparse: bool, device: torch.device) -> None:
        self.size, self.samples, self.sparse = size, samples, sparse
        self.side = side = max(TILE // samples, 1)  # pixels
        self.rows, self.columns = (-(-length // side) for length in size)
        pitch = 2 / size[0]
        within, pixel = (torch.arange(samples) + 0.5) / samples, torch.arange(side) - side / 2
        sub_y, sub_x, y, x = torch.meshgrid(within, within, pixel, pixel, indexing="ij")
        offsets = torch.stack([pitch * (x + sub_x), pitch * (y + sub_y), torch.ones_like(x)]).flatten(1)
        tile_y, tile_x = (
            pitch * ((torch.arange(count) + 0.5) * side - length / 2)
            for count, length in zip((self.rows, self.columns), size, strict=True)
        )
        centres = torch.stack(torch.broadcast_tensors(tile_x, tile_y[:, None], torch.zeros(()))).flatten(1)
        self._reach = pitch * side / 2
        self._offsets, self._centres, self._tile_x, self._tile_y, self._rays = (
            values.to(device)
            for values in (offsets, centres.T, tile_x, tile_y, (centres[..., None] + offsets[:, None]).flatten(1))
        )

    def cast(self, planes: Planes) -> Tensor:
        """[worlds, rays] of hits."""
        mask, (worlds, solids, count, _) = planes.face_mask, planes.nearness.shape
        hits = (planes.table @ self._rays).view(torch.int32).bitwise_and_(~mask).bitwise_or_(TABLE).clamp_(min=NOTHING)
        faces = _faces(planes)
        if not self.sparse:
            for solid in range(solids):
                nearness = planes.nearness[:, solid].transpose(0, 1) @ self._rays
                torch.maximum(hits, _entries(nearness, faces[:, solid, None, None], mask), out=hits)
            return hits
        pair, tile = self._covered(planes.corners).flatten(0, 1).nonzero().unbind(dim=1)
        factors = planes.nearness.flatten(0, 1).index_select(0, pair).transpose(0, 1).contiguous()
        centres = self._centres.index_select(0, tile)
        factors[..., 2].addcmul_(factors[..., 0], centres[:, 0]).addcmul_(factors[..., 1], centres[:, 1])
        tiles = hits.view(torch.float32).view(worlds * len(self._centres), -1)  # floats are scattered far faster
        numbers = faces.index_select(1, pair % solids)[..., None]
        target = pair // solids * len(self._centres) + tile
        room = tiles.new_empty(count * min(len(pair), TILES_AT_ONCE), tiles.shape[1])
        for start in range(0, len(pair), TILES_AT_ONCE):
            part = slice(start, start + TILES_AT_ONCE)
            rows = factors[:, part].reshape(-1, 3)
            nearness = torch.mm(rows, self._offsets, out=room[: len(rows)]).unflatten(0, (count, -1))
            found = _entries(nearness, numbers[:, part], mask).view(torch.float32)
            tiles.scatter_reduce_(0, target[part, None].expand_as(found), found, "amax")
        return hits

    def pixels(self, values: Tensor) -> Tensor:
        """From [worlds, rays], the sum in each pixel: [worlds, height, width]."""
        tiled = values.view(len(values), self.rows, self.columns, -1, self.side, self.side)
        tiled = tiled.sum(dim=3) if self.samples > 1 else tiled[:, :, :, 0]
        whole = tiled.transpose(2, 3).reshape(len(values), self.rows * self.side, -1)
        return whole[:, : self.size[0], : self.size[1]]

    def _covered(self, corners: Tensor) -> Tensor:
        """[worlds, solids, tiles]. A solid that reaches behind the camera may be anywhere in the picture."""
        ahead = corners[..., 2] > 0
        place, anywhere = corners[..., :2] / corners[..., 2:], ~ahead.all(dim=2, keepdim=True)
        low, high = place.amin(dim=2) - self._reach, place.amax(dim=2) + self._reach
        x, y = (
            ((centres >= low[..., axis, None]) & (centres <= high[..., axis, None])) | anywhere
            for axis, centres in enumerate((self._tile_x, self._tile_y))
        )
        return ((y & ahead.any(dim=2, keepdim=True))[..., None] & x[:, :, None]).flatten(2)


def nearest_along(planes: Planes, rays: Tensor) -> Tensor:
    """The nearness of each solid, [worlds, solids, rays], along each world's own [worlds, rays, 3] of x, y and 1."""
    nearness = (planes.nearness @ rays.mT[:, None]).permute(2, 0, 1, 3)
    return _entries(nearness, 0, 0).view(torch.float32)


def _faces(planes: Planes) -> Tensor:
    """[slabs, solids]"""
    _, solids, count, _ = planes.nearness.shape
    numbers = torch.arange(FIRST_FACE, FIRST_FACE + solids * count // 3, dtype=torch.int32, device=planes.table.device)
    return numbers.view(solids, -1).T


def _entries(nearness: Tensor, faces: Tensor | int, mask: int) -> Tensor:
    """Hits, from [3 * slabs, ...] of nearness, which it overwrites. A miss is 0.

    Positive floats are in the order of their bits, and negative ones stay negative.
    """
    front, back = nearness.view(torch.int32).tensor_split([len(nearness) // 3])
    entry = front.bitwise_and_(~mask).bitwise_or_(faces).amin(dim=0).clamp_(min=0)
    # All ones where the ray leaves behind where it enters: `where` would take several times as long.
    return entry.bitwise_and_(back.amax(dim=0).clamp_(min=0).sub_(entry).sub_(mask).bitwise_right_shift_(31))
