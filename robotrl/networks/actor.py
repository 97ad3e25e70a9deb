"""To PPO, a policy is just "sample" and "score this sample"."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from robotrl.robots.symmetry import Mirror

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Draw(NamedTuple):
    action: Tensor  # the whole sample, with all that is needed to score it again
    estimate: Tensor
    log_likelihood: Tensor
    mean: Tensor | None = None  # the action without its noise, where there is such a thing


class Actor(nn.Module):
    chunk = 1  # control steps that one sample is for
    sample_size: int

    def sample(self, x: Tensor, generator: torch.Generator) -> Draw:
        raise NotImplementedError

    def score(self, x: Tensor, action: Tensor) -> Draw:
        raise NotImplementedError

    def chunk_of(self, sample: Tensor) -> Tensor:
        """[N, chunk, actions]"""
        return sample.unflatten(1, (self.chunk, -1))

    def entropy(self, x: Tensor | None = None) -> Tensor:
        """The mean over the inputs `x`."""
        raise NotImplementedError

    def deviation(self, x: Tensor) -> Tensor:
        """The mean size of the exploring noise."""
        raise NotImplementedError

    def mirrored_parameters(self) -> list[tuple[Tensor, Mirror]]:
        """All that learns."""
        raise NotImplementedError


def log_normal(value: Tensor, mean: Tensor | float, log_deviation: Tensor) -> Tensor:
    """Summed over the last axis."""
    deviations = (value - mean) * (-log_deviation).exp()
    return -0.5 * (deviations * deviations).sum(dim=-1) - (log_deviation + LOG_ROOT_TWO_PI).sum(dim=-1)
