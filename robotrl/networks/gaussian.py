"""A Gaussian over actions. To PPO, a policy is just `sample` and `score`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from robotrl.networks.mlp import Mlp
from robotrl.robots.symmetry import Mirror

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Draw(NamedTuple):
    action: Tensor
    estimate: Tensor
    log_likelihood: Tensor


class Gaussian(nn.Module):
    def __init__(
        self, inputs: Mirror, hidden: Sequence[int], actions: Mirror, estimate: Mirror, deviation: float
    ) -> None:
        super().__init__()
        self.actions, self._parts = actions, [len(actions), len(estimate)]
        self.mlp = Mlp(inputs, hidden, actions + estimate, output_gain=0.01)
        self.log_deviation = nn.Parameter(torch.full((len(actions),), math.log(deviation)))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The mean action, which is the one deployed, and the estimate."""
        mean, estimate = self.mlp(x).split(self._parts, dim=-1)
        return mean, estimate

    def sample(self, x: Tensor, generator: torch.Generator) -> Draw:
        mean, estimate = self(x)
        action = mean + self.log_deviation.exp() * torch.randn(mean.shape, generator=generator, device=mean.device)
        return Draw(action, estimate, self._log_likelihood(mean, action))

    def score(self, x: Tensor, action: Tensor) -> Draw:
        mean, estimate = self(x)
        return Draw(action, estimate, self._log_likelihood(mean, action))

    def entropy(self) -> Tensor:
        return (self.log_deviation + LOG_ROOT_TWO_PI + 0.5).sum()

    def mirrored_parameters(self) -> list[tuple[Tensor, Mirror]]:
        return [*self.mlp.mirrored_parameters(), (self.log_deviation, self.actions.unsigned())]

    def _log_likelihood(self, mean: Tensor, action: Tensor) -> Tensor:
        deviations = (action - mean) * (-self.log_deviation).exp()
        return -0.5 * (deviations * deviations).sum(dim=-1) - (self.log_deviation + LOG_ROOT_TWO_PI).sum()
