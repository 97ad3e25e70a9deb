"""Delays that differ between worlds and need not be whole steps."""

import math

import torch
from torch import Tensor

from robotrl.engines.protocol import Rows


class DelayLine:
    """Takes a value each control step, and gives the delayed value's mean over each of `parts` parts of that step."""

    def __init__(self, worlds: int, size: int, longest_steps: float, parts: int, device: torch.device) -> None:
        length = math.ceil(longest_steps - 1e-6) + 1
        self.recent = torch.zeros(length, worlds, size, device=device)  # newest first
        self.weights = torch.zeros(worlds, parts, length, device=device)
        self._part_starts = torch.arange(parts, device=device)[:, None] / parts
        self._value_starts = -torch.arange(length, device=device)
        self._parts = parts

    def set_delay(self, rows: Rows, steps: Tensor) -> None:
        start = self._part_starts - steps[:, None, None] - self._value_starts
        overlap = ((start + 1 / self._parts).clamp(0, 1) - start.clamp(0, 1)) * self._parts
        rows.put(self.weights, overlap)

    def tensors(self, name: str) -> dict[str, Tensor]:
        return {f"{name}.recent": self.recent, f"{name}.weights": self.weights}

    def __call__(self, value: Tensor, fresh: Tensor) -> Tensor:
        """[worlds, parts, size]. For `fresh` worlds the value has always been what it is now."""
        restart = fresh.to(value.dtype)[:, None]
        delayed = self.weights[..., :1] * value[:, None]
        for age in range(len(self.recent) - 1, 0, -1):  # few and large, where a batched product is many and tiny
            torch.lerp(self.recent[age - 1], value, restart, out=self.recent[age])
            delayed.addcmul_(self.weights[..., age, None], self.recent[age, :, None])
        self.recent[0] = value
        return delayed
