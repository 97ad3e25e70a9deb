"""What the judges with several trials share: dividing the episodes, pooling the results, and their table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


def shared_out(episodes: int, trials: Sequence[T]) -> list[tuple[T, int]]:
    """Each trial that gets any, with how many. The first ones take what is left over."""
    return [(trial, len(range(index, episodes, len(trials)))) for index, trial in enumerate(trials[:episodes])]


def pooled(by_trial: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    results = list(by_trial.values())
    return {name: torch.cat([result[name] for result in results]) for name in results[0]}


def in_columns(rows: Iterable[Sequence[str]], width: int, first_width: int | None = None) -> list[str]:
    return [
        (name.ljust(first_width or width) + "".join(cell.ljust(width) for cell in cells)).rstrip()
        for name, *cells in rows
    ]
