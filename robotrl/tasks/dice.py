"""An environment's random numbers."""

import torch
from torch import Tensor


class Dice:
    def __init__(self, seed: int, device: torch.device) -> None:
        self.device = device
        self.generator = torch.Generator(device if device.type == "cuda" else "cpu").manual_seed(seed)

    def uniform(self, bounds: tuple[float, float], *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(*bounds, generator=self.generator)

    def within(self, reach: float, *shape: int) -> Tensor:
        return self.uniform((-reach, reach), *shape)

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.uniform((0, 1), *shape) < probability
