"""A Gaussian over actions."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from robotrl.networks.actor import LOG_ROOT_TWO_PI, Actor, Draw, log_normal
from robotrl.networks.mlp import Mlp
from robotrl.robots.symmetry import SCALAR, Mirror


class Gaussian(Actor):
    def __init__(
        self, inputs: Mirror, hidden: Sequence[int], actions: Mirror, estimate: Mirror, deviation: float
    ) -> None:
        super().__init__()
        self.actions, self._parts = actions, [len(actions), len(estimate)]
        self.sample_size = len(actions)
        self.mlp = Mlp(inputs, hidden, actions + estimate, output_gain=0.01)
        self.log_deviation = nn.Parameter(torch.full((len(actions),), math.log(deviation)))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The mean action, which is the one deployed, and the estimate."""
        mean, estimate = self.mlp(x).split(self._parts, dim=-1)
        return mean, estimate

    def sample(self, x: Tensor, generator: torch.Generator) -> Draw:
        mean, estimate = self(x)
        action = mean + self.log_deviation.exp() * torch.randn(mean.shape, generator=generator, device=mean.device)
        return Draw(action, estimate, log_normal(action, mean, self.log_deviation))

    def score(self, x: Tensor, action: Tensor) -> Draw:
        mean, estimate = self(x)
        return Draw(action, estimate, log_normal(action, mean, self.log_deviation), mean)

    def entropy(self, x: Tensor | None = None) -> Tensor:
        return (self.log_deviation + LOG_ROOT_TWO_PI + 0.5).sum()

    def deviation(self, x: Tensor) -> Tensor:
        return self.log_deviation.exp().mean()

    def mirrored_parameters(self) -> list[tuple[Tensor, Mirror]]:
        return [*self.mlp.mirrored_parameters(), (self.log_deviation, self.actions.unsigned())]


class HeldGaussian(Gaussian):
    """While it explores, each sample stands for `hold` control steps, which makes rollouts cheaper and bolder."""

    def __init__(
        self, inputs: Mirror, hidden: Sequence[int], actions: Mirror, estimate: Mirror, deviation: float, hold: int
    ) -> None:
        super().__init__(inputs, hidden, actions, estimate, deviation)
        self.chunk = hold

    def chunk_of(self, sample: Tensor) -> Tensor:
        return sample[:, None].expand(-1, self.chunk, -1)


class ChunkGaussian(Gaussian):
    """Learns from demonstrations and plans as a flow does, but has one mode."""

    def __init__(self, inputs: int, hidden: Sequence[int], size: int, chunk: int) -> None:
        super().__init__(SCALAR * inputs, hidden, SCALAR * size, Mirror(), deviation=1)
        self.chunk = chunk

    def plan(self, x: Tensor, noise: Tensor) -> Tensor:
        return self.mlp(x)

    def loss(self, x: Tensor, actions: Tensor, generator: torch.Generator) -> Tensor:
        return (self.mlp(x) - actions).square().mean()
