"""Running mean and deviation of a network's input."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from robotrl.networks.mlp import Reflection
from robotrl.robots.symmetry import Mirror

CLIP = 8.0
SMALLEST_DEVIATION = 1e-3


class Moments(NamedTuple):
    rows: Tensor
    mean: Tensor
    variance: Tensor

    @classmethod
    def of(cls, x: Tensor, weight: Tensor) -> "Moments":
        """Of the rows of `x` whose `weight` is 1."""
        rows = weight.sum()
        share_of_batch = weight / rows.clamp(min=1)
        mean = share_of_batch @ x
        return cls(rows, mean, share_of_batch @ (x - mean).square_())


class Normalizer(nn.Module):
    """With a mirror, every sample counts as itself and as its mirror image. The `raw` columns are only clipped."""

    mean: Tensor
    variance: Tensor
    learns: Tensor
    count: Tensor  # of each column, since one that `--init` adds begins at none

    def __init__(self, size: int, mirror: Mirror | None = None, raw: range = range(0)) -> None:
        super().__init__()
        self.reflect = None if mirror is None else Reflection(mirror)
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("count", torch.zeros(size))
        self.register_buffer("learns", torch.ones(size), persistent=False)
        self.learns[raw.start : raw.stop] = 0

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean).mul_((self.variance + SMALLEST_DEVIATION**2).rsqrt()).clamp_(-CLIP, CLIP)

    @torch.no_grad()
    def update(self, x: Tensor, weight: Tensor) -> None:
        """Take in the rows of `x` whose `weight` is 1."""
        self.absorb(Moments.of(x, weight))

    def absorb(self, moments: Moments) -> None:
        count, mean, variance = moments
        if self.reflect is not None:
            mean, variance = _pool(mean, variance, self.reflect(mean), self.reflect(variance).abs(), 0.5)
        self.count += count
        share = self.learns * count / self.count.clamp(min=1)
        mean, variance = _pool(self.mean, self.variance, mean, variance, share)
        self.mean.copy_(mean)
        self.variance.copy_(variance)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        if (count := state.get(f"{prefix}count")) is not None and not count.dim():  # an older run's, for all columns
            state[f"{prefix}count"] = count.expand_as(self.count)
        super()._load_from_state_dict(state, prefix, *rest)


def _pool(
    mean: Tensor, variance: Tensor, other_mean: Tensor, other_variance: Tensor, share: Tensor | float
) -> tuple[Tensor, Tensor]:
    gap = other_mean - mean
    return mean + share * gap, (1 - share) * variance + share * other_variance + share * (1 - share) * gap.square()
