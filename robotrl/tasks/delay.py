"""Delays that differ between worlds and need not be whole steps."""

import math

import torch
from torch import Tensor

from robotrl.engines.protocol import Rows


class DelayLine:
    """Takes a value each control step, and gives the delayed value's mean over each of `parts` parts of that step."""

    def __init__(self, worlds: int, size: int, longest_steps: float, parts: int, device: torch.device) -> None:
        length = math.ceil(longest_steps - 1e-6) + 1
        self.recent = torch.zeros(worlds, length, size, device=device)  # newest first
        self.weights = torch.zeros(worlds, parts, length, device=device)
        self._part_starts = torch.arange(parts, device=device)[:, None] / parts
        self._value_starts = -torch.arange(length, device=device)
        self._parts = parts

    def set_delay(self, rows: Rows, steps: Tensor) -> None:
        start = self._part_starts - steps[:, None, None] - self._value_starts
        overlap = ((start + 1 / self._parts).clamp(0, 1) - start.clamp(0, 1)) * self._parts
        rows.put(self.weights, overlap)

    def __call__(self, value: Tensor, fresh: Tensor) -> Tensor:
        """[worlds, parts, size]. For `fresh` worlds the value has always been what it is now."""
        value = value[:, None]
        shifted = torch.cat([value, self.recent[:, :-1]], dim=1)
        torch.lerp(shifted, value, fresh.to(value.dtype)[:, None, None], out=self.recent)
        return self.weights @ self.recent
