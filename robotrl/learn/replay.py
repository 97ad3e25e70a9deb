"""The latest rows of experience, to be learned from more than once."""

import torch
from torch import Tensor


class Replay:
    """It holds at most `rows`, and no more than fit in `memory` bytes."""

    def __init__(self, rows: int, memory: int) -> None:
        self._limits, self._added = (rows, memory), 0
        self.columns: dict[str, Tensor] = {}

    def add(self, **columns: Tensor) -> None:
        first = next(iter(columns.values()))
        if not self.columns:
            row_bytes = sum(values.nbytes for values in columns.values()) // len(first)
            self._rows = max(min(self._limits[0], self._limits[1] // row_bytes), len(first))
            self.columns = {name: values.new_empty(self._rows, *values.shape[1:]) for name, values in columns.items()}
        places = (torch.arange(len(first), device=first.device) + self._added) % self._rows
        for name, values in columns.items():
            self.columns[name].index_copy_(0, places, values)
        self._added += len(first)

    def draw(self, rows: int, generator: torch.Generator) -> dict[str, Tensor]:
        chosen = torch.randint(min(self._added, self._rows), (rows,), generator=generator, device=generator.device)
        return {name: values.index_select(0, chosen) for name, values in self.columns.items()}
