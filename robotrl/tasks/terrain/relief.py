"""The ground's height at any place, looked up in a tensor: rays would cost more than the physics."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from robotrl.robots.ground import HeightField, Tiles
from robotrl.runtime.signals import Array
from robotrl.tasks.terrain.settings import BUMPS, KINDS, SLOPES, STAIRS

# Along x, for each hill: the tiles of level ground before it, of each of its sides, and of its top.
HILLS = ((3, 8, 2), (2, 3, 3), (3, 8, 3), (4, 1, 4))
RISES = np.concatenate([np.repeat([0, 1, 0, -1], [before, side, top, side]) for before, side, top in HILLS])
PERIOD = len(RISES)  # tiles after which the ground repeats, along x and along y
BUMP_TILT = 0.6  # of their largest height, by which bumps may rise across one tile


class Relief(Protocol):
    def heights(self, places: Tensor) -> Tensor:
        """[worlds, places] from [worlds, places, 2]."""


class Surveyed:
    """Fixed ground, by the nearest point of a grid."""

    def __init__(self, field: HeightField, device: torch.device) -> None:
        self._heights, self._spacing = torch.tensor(field.heights, dtype=torch.float32, device=device), field.spacing

    def heights(self, places: Tensor) -> Tensor:
        x, y = (
            (along / self._spacing + (count - 1) / 2).round().long().clamp(0, count - 1)
            for along, count in zip(places.unbind(dim=-1), self._heights.shape, strict=True)
        )
        return self._heights[x, y]


class Paving:
    """Endless ground of square tiles. Each world has the pattern of its `kind`, stretched to its own `rise`."""

    def __init__(self, tiles: Tiles, kind: Tensor) -> None:
        self.tiles, self.kind = tiles, kind.clone()
        self.rise = torch.zeros(len(kind), device=kind.device)  # metres: of a step, of a slope's tile, of a bump
        self._patterns = torch.tensor(patterns(), dtype=torch.float32, device=kind.device).flatten(0, 2)
        self._corners = torch.tensor([[-1.0, -1.0], [-1.0, 0.0], [0.0, -1.0], [0.0, 0.0]], device=kind.device)

    def heights(self, places: Tensor) -> Tensor:
        scaled = places / self.tiles.pitch
        cells = scaled.floor()
        tops = self._tops(cells)
        return tops[..., 0] + (tops[..., 1:] * (scaled - cells - 0.5)).sum(dim=-1)

    def round_feet(self, feet: Tensor) -> tuple[Tensor, Tensor]:
        """For `place_tiles`: the four that meet at the corner nearest to each of the `feet`, [worlds, feet, 2]."""
        pitch, depth = self.tiles.pitch, self.tiles.depth
        cells = ((feet / pitch).round()[:, :, None] + self._corners).flatten(1, 2)
        height, along_x, along_y = self._tops(cells).unbind(dim=-1)
        normal = torch.stack([-along_x, -along_y, torch.full_like(height, pitch)], dim=-1)
        normal = normal / normal.norm(dim=-1, keepdim=True)
        # A tile that is level with the floor would double its contacts.
        top = torch.cat([(cells + 0.5) * pitch, torch.where(height > 0, height, -depth)[..., None]], dim=-1)
        x, y, z = normal.unbind(dim=-1)
        quat = torch.stack([1 + z, -y, x, torch.zeros_like(z)], dim=-1) * (2 + 2 * z).rsqrt()[..., None]
        return top - depth / 2 * normal, quat

    def _tops(self, cells: Tensor) -> Tensor:
        x, y = (cells.long() % PERIOD).unbind(dim=-1)
        index = (self.kind[:, None] * PERIOD + x) * PERIOD + y
        return torch.nn.functional.embedding(index, self._patterns) * self.rise[:, None, None]


def patterns() -> Array:
    """[kinds, x, y, 3]: each tile's height at its middle, and how much it rises along x and along y."""
    table = np.zeros((len(KINDS), PERIOD, PERIOD, 3))
    table[STAIRS, ..., 0] = RISES.cumsum()[:, None]
    table[SLOPES, ..., 0], table[SLOPES, ..., 1] = (RISES.cumsum() - RISES / 2)[:, None], RISES[:, None]
    dice = np.random.default_rng(0)
    height = dice.uniform(0, 1, (PERIOD, PERIOD, 1))
    room = np.minimum(np.minimum(height, 1 - height) * 2, BUMP_TILT)
    table[BUMPS] = np.concatenate([height, room * dice.uniform(-0.5, 0.5, (PERIOD, PERIOD, 2))], axis=-1)
    return table
