"""An environment's random numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor


class Dice:
    def __init__(self, seed: int, device: torch.device) -> None:
        self.device = device
        self.generator = torch.Generator(device if device.type == "cuda" else "cpu").manual_seed(seed)
        self._group = 1

    @contextmanager
    def shared(self, group: int) -> Iterator[None]:
        """Meanwhile, every `group` rows in turn get the same numbers."""
        self._group = group
        try:
            yield
        finally:
            self._group = 1

    def uniform(self, bounds: tuple[float, float], *shape: int) -> Tensor:
        drawn = torch.empty(shape, device=self.device).uniform_(*bounds, generator=self.generator)
        return drawn if self._group == 1 else drawn[:: self._group].repeat_interleave(self._group, dim=0)

    def inside(self, box: Sequence[tuple[float, float]], rows: int) -> Tensor:
        return torch.stack([self.uniform(bounds, rows) for bounds in box], dim=1)

    def within(self, reach: float, *shape: int) -> Tensor:
        return self.uniform((-reach, reach), *shape)

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.uniform((0, 1), *shape) < probability
