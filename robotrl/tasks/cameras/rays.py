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
EVERYWHERE = 1e30
TILE = 8  # rays along the side of a tile
TILES_AT_ONCE = 1024  # few enough to stay in the processor's cache


class Planes(NamedTuple):
    """What one camera of each world faces. x and y are 1 at the distance of the picture's top from its centre.

    The worlds are the last axis, since torch is slow along a short one.
    """

    nearness: Tensor  # [3, 3 * slabs, solids, worlds]: factors of x, y and 1, for each slab's front and two backs
    table: Tensor  # [worlds, 3]
    corners: Tensor  # [solids, 8, 3, worlds]: x and y times the depth, and the depth

    @property
    def face_mask(self) -> int:
        return (1 << (FIRST_FACE + self.nearness[0, ..., 0].numel() // 3).bit_length()) - 1

    def faces(self) -> Tensor:
        """[slabs, solids] of their numbers."""
        _, planes, solids, _ = self.nearness.shape
        numbers = torch.arange(solids * planes // 3, dtype=torch.int32, device=self.table.device)
        return FIRST_FACE + numbers.view(solids, -1).T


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
        rays = (centres[..., None] + offsets[:, None]).flatten(1)
        self._offsets, self._rays, self._tile_x, self._tile_y = (x.to(device) for x in (offsets, rays, tile_x, tile_y))

    def cast(self, planes: Planes) -> Tensor:
        """[worlds, rays] of hits."""
        mask, faces = planes.face_mask, planes.faces()
        hits = (planes.table @ self._rays).view(torch.int32).bitwise_and_(~mask).bitwise_or_(TABLE).clamp_(min=NOTHING)
        if self.sparse:
            self._cast_where_covered(planes, hits)
            return hits
        for nearness, numbers in zip(planes.nearness.permute(2, 1, 3, 0), faces.T, strict=True):
            torch.maximum(hits, _entries(nearness @ self._rays, numbers[:, None, None], mask), out=hits)
        return hits

    def summed(self, values: Tensor) -> Tensor:
        """From [worlds, rays], the sum in each pixel of each tile."""
        tiled = values.view(len(values), self.rows, self.columns, -1, self.side, self.side)
        return tiled.sum(dim=3) if self.samples > 1 else tiled[:, :, :, 0]

    def picture(self, tiled: Tensor) -> Tensor:
        """[worlds, channels, height, width] of floats, from what is `summed` with a last axis of channels."""
        tiled = tiled.permute(0, 5, 1, 3, 2, 4)
        whole = torch.empty(tiled.shape, device=tiled.device).copy_(tiled).flatten(4).flatten(2, 3)
        return whole[..., : self.size[0], : self.size[1]].contiguous()

    def _cast_where_covered(self, planes: Planes, hits: Tensor) -> None:
        mask, (_, count, _, worlds) = planes.face_mask, planes.nearness.shape
        solid, row, column, world = self._covered(planes.corners).nonzero().T.contiguous()
        source, target = solid * worlds + world, (world * self.rows + row) * self.columns + column
        x, y = self._tile_x.index_select(0, column), self._tile_y.index_select(0, row)
        table, faces = planes.nearness.flatten(2), planes.faces().gather(1, solid.expand(count // 3, -1))[..., None]
        tiles = hits.view(torch.float32).view(-1, self._offsets.shape[1])  # floats are scattered far faster
        room = tiles.new_empty(count * min(len(solid), TILES_AT_ONCE), tiles.shape[1])
        for start in range(0, len(solid), TILES_AT_ONCE):
            part = slice(start, start + TILES_AT_ONCE)
            factors = table.gather(2, source[part].expand(3, count, -1))
            factors[2].addcmul_(factors[0], x[part]).addcmul_(factors[1], y[part])
            nearness = torch.mm(factors.flatten(1).T, self._offsets, out=room[: factors[0].numel()])
            found = _entries(nearness.unflatten(0, (count, -1)), faces[:, part], mask).view(torch.float32)
            tiles.scatter_reduce_(0, target[part, None].expand_as(found), found, "amax")

    def _covered(self, corners: Tensor) -> Tensor:
        """[solids, rows, columns, worlds]. A solid that reaches behind the camera may be anywhere in the picture."""
        depth = corners[:, :, 2:]
        place, spread = corners[:, :, :2] / depth, self._reach + EVERYWHERE * (depth.amin(dim=1) <= 0)
        low, high = (
            (place.amin(dim=1).nan_to_num_() - spread)[:, None],
            (place.amax(dim=1).nan_to_num_() + spread)[:, None],
        )
        x, y = (
            (centres[:, None] >= low[:, :, axis]) & (centres[:, None] <= high[:, :, axis])
            for axis, centres in enumerate((self._tile_x, self._tile_y))
        )
        return (y & (depth.amax(dim=1) > 0))[:, :, None] & x[:, None]


def nearest_along(planes: Planes, rays: Tensor) -> Tensor:
    """The nearness of each solid, [solids, rays, worlds], along [rays, 3, worlds] of x, y and 1."""
    x, y, one = planes.nearness[:, :, :, None]
    return _entries(torch.addcmul(one, x, rays[:, 0]).addcmul_(y, rays[:, 1]), 0, 0).view(torch.float32)


def _entries(nearness: Tensor, faces: Tensor | int, mask: int) -> Tensor:
    """Hits, from [3 * slabs, ...] of nearness, which it overwrites. A miss is 0.

    Positive floats are in the order of their bits, and negative ones stay negative.
    """
    front, back = nearness.view(torch.int32).tensor_split([len(nearness) // 3])
    entry = front.bitwise_and_(~mask).bitwise_or_(faces).amin(dim=0).clamp_(min=0)
    # All ones where the ray leaves behind where it enters: `where` would take several times as long.
    return entry.bitwise_and_(back.amax(dim=0).clamp_(min=0).sub_(entry).sub_(mask).bitwise_right_shift_(31))
