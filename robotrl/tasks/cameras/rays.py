"""Rays from a pinhole against convex solids.

Along the ray through (x, y), a plane's nearness (1 / depth) is linear in x and y, so one matrix product meets many
rays with many planes. A ray enters a solid at the least near of the faces that are turned to the camera, and misses
if a face that is turned away is nearer than that. A hit is one integer: the bits of its nearness, with the number of
its face in the lowest of them. The greatest hit is then both the depth and what is seen.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

FARTHEST = 16.0  # metres; a power of two, whose lowest bits are the backdrop's number
NOTHING = int(torch.tensor(1 / FARTHEST).view(torch.int32))
TABLE, FIRST_FACE = 1, 2
EVERYWHERE = 1e30
TILE = 8  # rays along the side of a tile
SLACK = 0.01  # of the space between rays, for rounding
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


class Tiles(NamedTuple):
    """Some of the worlds' tiles."""

    world: Tensor
    row: Tensor
    column: Tensor
    hits: Tensor  # [tiles, samples in a pixel, side, side]


class Raster:
    """The rays of a picture, `samples` squared of them in each pixel, in square tiles.

    If `sparse`, a solid meets only the tiles that it may cover, and no ray is cast where a tile is all table or all
    backdrop. That is far less work, but its amount depends on the data, so a GPU would have to wait for the host.
    """

    def __init__(self, size: tuple[int, int], samples: int, sparse: bool, device: torch.device) -> None:
        self.size, self.samples, self.sparse = size, samples, sparse
        self.side = side = max(TILE // samples, 1)  # pixels
        self.rows, self.columns = (-(-length // side) for length in size)
        pitch = 2 / size[0]
        within, pixel = (torch.arange(samples) + 0.5) / samples, torch.arange(side) - side / 2
        sub_y, sub_x, y, x = torch.meshgrid(within, within, pixel, pixel, indexing="ij")
        self._offsets = _rays(pitch * (x + sub_x), pitch * (y + sub_y)).to(device)
        self._reach = pitch * (side - (1 - SLACK) / samples) / 2  # from a tile's centre to its outermost rays
        pixel_y, pixel_x = (
            pitch * (torch.arange(count * side, device=device) + 0.5 - length / 2)
            for count, length in zip((self.rows, self.columns), size, strict=True)
        )
        self._tile_y, self._tile_x = (places.view(-1, side).mean(dim=1) for places in (pixel_y, pixel_x))
        self._pixels, self._centres = _rays(pixel_x, pixel_y[:, None]), _rays(self._tile_x, self._tile_y[:, None])

    def cast(self, planes: Planes) -> Tiles:
        """All the tiles that are more than table or backdrop alone."""
        return self._cast_where_covered(planes) if self.sparse else self._cast_everywhere(planes)

    def table_nearness(self, planes: Planes) -> Tensor:
        """[worlds, height, width] at the pixels' centres, in whole tiles."""
        return (planes.table @ self._pixels).unflatten(1, (self.rows * self.side, -1))

    def scenery(self, planes: Planes, backdrop: Tensor, table: Tensor) -> Tensor:
        """[worlds, channels, height, width], from two [worlds, channels]. Each tile is as its centre."""
        is_table = (planes.table @ self._centres > 1 / FARTHEST).view(-1, 1, self.rows, self.columns)
        tiles = torch.where(is_table, table[..., None, None], backdrop[..., None, None])
        lines = tiles[..., None].expand(*tiles.shape, self.side).flatten(3)
        return lines[:, :, :, None].expand(-1, -1, -1, self.side, -1).contiguous().flatten(2, 3)

    def pasted(self, picture: Tensor, tiles: Tiles, values: Tensor) -> Tensor:
        """With [tiles, channels, side, side] `values` written into it, and cut to size."""
        tiled = picture.view(*picture.shape[:2], self.rows, self.side, self.columns, self.side)
        tiled[tiles.world, :, tiles.row, :, tiles.column] = values
        return picture[..., : self.size[0], : self.size[1]].contiguous()

    def _cast_everywhere(self, planes: Planes) -> Tiles:
        mask, ranges = planes.face_mask, (len(planes.table), self.rows, self.columns)
        rays = (pad(self._centres[:2], (0, 0, 0, 1))[..., None] + self._offsets[:, None]).flatten(1)
        hits = _table_hits(planes.table @ rays, mask)
        for nearness, numbers in zip(planes.nearness.permute(2, 1, 3, 0), planes.faces().T, strict=True):
            torch.maximum(hits, _entries(nearness @ rays, numbers[:, None, None], mask), out=hits)
        world, row, column = torch.cartesian_prod(*(torch.arange(count, device=hits.device) for count in ranges)).T
        return Tiles(world, row, column, hits.view(len(world), -1, self.side, self.side))

    def _cast_where_covered(self, planes: Planes) -> Tiles:
        covered = self._covered(planes.corners)
        swing = self._reach * planes.table[:, :2].abs().sum(dim=1, keepdim=True)
        horizon = (planes.table @ self._centres - 1 / FARTHEST).abs() <= swing
        busy = horizon.view(-1, self.rows, self.columns) | covered.amax(dim=0).permute(2, 0, 1)
        world, row, column = busy.nonzero().T.contiguous()
        table = self._about_centres(planes.table.T.index_select(1, world), row, column)
        hits = _table_hits(table.T @ self._offsets, planes.face_mask)
        self._meet_solids(planes, covered, busy.flatten().cumsum(dim=0) - 1, hits)
        return Tiles(world, row, column, hits.view(len(world), self.samples**2, self.side, self.side))

    def _meet_solids(self, planes: Planes, covered: Tensor, places: Tensor, hits: Tensor) -> None:
        """`places` has the row of `hits` for each tile that is covered."""
        mask, (_, count, _, worlds) = planes.face_mask, planes.nearness.shape
        solid, row, column, world = covered.nonzero().T.contiguous()
        source = solid * worlds + world
        target = places.index_select(0, (world * self.rows + row) * self.columns + column)
        table, faces = planes.nearness.flatten(2), planes.faces().gather(1, solid.expand(count // 3, -1))[..., None]
        tiles = hits.view(torch.float32)  # floats are scattered far faster
        room = tiles.new_empty(count * min(len(solid), TILES_AT_ONCE), tiles.shape[1])
        for start in range(0, len(solid), TILES_AT_ONCE):
            part = slice(start, start + TILES_AT_ONCE)
            factors = self._about_centres(table.gather(2, source[part].expand(3, count, -1)), row[part], column[part])
            nearness = torch.mm(factors.flatten(1).T, self._offsets, out=room[: factors[0].numel()])
            found = _entries(nearness.unflatten(0, (count, -1)), faces[:, part], mask).view(torch.float32)
            tiles.scatter_reduce_(0, target[part, None].expand_as(found), found, "amax")

    def _about_centres(self, factors: Tensor, row: Tensor, column: Tensor) -> Tensor:
        """[3, ..., tiles], changed in place so that x and y count from each tile's centre."""
        x, y = self._tile_x.index_select(0, column), self._tile_y.index_select(0, row)
        factors[2].addcmul_(factors[0], x).addcmul_(factors[1], y)
        return factors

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


def _rays(x: Tensor, y: Tensor) -> Tensor:
    """[3, rays]"""
    return torch.stack(torch.broadcast_tensors(x, y, x.new_ones(()))).flatten(1)


def _table_hits(nearness: Tensor, mask: int) -> Tensor:
    return nearness.view(torch.int32).bitwise_and_(~mask).bitwise_or_(TABLE).clamp_(min=NOTHING)


def _entries(nearness: Tensor, faces: Tensor | int, mask: int) -> Tensor:
    """Hits, from [3 * slabs, ...] of nearness, which it overwrites. A miss is 0 or less.

    Positive floats are in the order of their bits, and negative ones stay negative.
    """
    front, back = nearness.view(torch.int32).tensor_split([len(nearness) // 3])
    entry = front.bitwise_and_(~mask).bitwise_or_(faces).amin(dim=0)
    gap = back.amax(dim=0).view(torch.float32).sub_(entry.view(torch.float32))
    # All ones where the ray leaves behind where it enters: `where` would take several times as long.
    return entry.bitwise_and_(gap.view(torch.int32).bitwise_right_shift_(31))
