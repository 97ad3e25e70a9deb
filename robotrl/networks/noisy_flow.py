"""Two ways to give a flow a likelihood, so that PPO can train it. Neither's noise is exported."""

import math

import torch
from torch import Tensor

from robotrl.networks.actor import LOG_ROOT_TWO_PI, Actor, Draw, log_normal
from robotrl.networks.flow import Flow
from robotrl.networks.mlp import Mlp
from robotrl.robots.symmetry import SCALAR, Mirror


class NoisyFlow(Actor):
    """Each sample ends with the actions."""

    def __init__(self, flow: Flow, chunk: int) -> None:
        super().__init__()
        self.flow, self.chunk = flow, chunk
        self.noise_scale = 1.0  # may change between one update and the next rollout

    def chunk_of(self, sample: Tensor) -> Tensor:
        return super().chunk_of(sample[:, -self.flow.size :])

    def mirrored_parameters(self) -> list[tuple[Tensor, Mirror]]:
        return [pair for part in self.modules() if isinstance(part, Mlp) for pair in part.mirrored_parameters()]

    def _noise(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return torch.randn(len(x), self.flow.size, generator=generator, device=x.device)


class ReinFlow(NoisyFlow):
    """Learned noise after each Euler step. The sample is the whole chain, and its likelihood is exact."""

    def __init__(self, flow: Flow, chunk: int, inputs: int, deviations: tuple[float, float]) -> None:
        super().__init__(flow, chunk)
        self.sample_size = (flow.steps + 1) * flow.size
        self.noise_mlp = Mlp(SCALAR * inputs, (64,), SCALAR * (flow.steps * flow.size), output_gain=0.01)
        self._lowest, self._highest = map(math.log, deviations)

    def log_deviations(self, x: Tensor) -> Tensor:
        """[N, steps, size]"""
        share = self.noise_mlp(x).sigmoid().unflatten(1, (self.flow.steps, -1))
        return math.log(self.noise_scale) + self._lowest + share * (self._highest - self._lowest)

    def sample(self, x: Tensor, generator: torch.Generator) -> Draw:
        flow, log_deviations = self.flow, self.log_deviations(x)
        chain, means = [self._noise(x, generator)], []
        for index in range(flow.steps):
            time = torch.full_like(chain[0][:, :1], index / flow.steps)
            means.append(chain[-1] + flow.velocity(x, chain[-1], time) / flow.steps)
            chain.append(means[-1] + log_deviations[:, index].exp() * self._noise(x, generator))
        return self._draw(torch.stack(chain, dim=1), torch.stack(means, dim=1), log_deviations)

    def score(self, x: Tensor, action: Tensor) -> Draw:
        steps, chain = self.flow.steps, action.unflatten(1, (self.flow.steps + 1, -1))
        time = (torch.arange(steps, device=x.device) / steps).repeat(len(x))[:, None]
        velocity = self.flow.velocity(x.repeat_interleave(steps, dim=0), chain[:, :-1].flatten(0, 1), time)
        return self._draw(chain, chain[:, :-1] + velocity.unflatten(0, (-1, steps)) / steps, self.log_deviations(x))

    def entropy(self, x: Tensor | None = None) -> Tensor:
        assert x is not None
        return (self.log_deviations(x) + LOG_ROOT_TWO_PI + 0.5).sum(dim=(1, 2)).mean()

    def deviation(self, x: Tensor) -> Tensor:
        return self.log_deviations(x).exp().mean()

    def _draw(self, chain: Tensor, means: Tensor, log_deviations: Tensor) -> Draw:
        start = log_normal(chain[:, 0], 0, torch.zeros_like(chain[0, 0]))
        return Draw(chain.flatten(1), chain[:, 0, :0], start + log_normal(chain[:, 1:], means, log_deviations).sum(1))


class FlowSde(NoisyFlow):
    """The SDE with the same marginals as the flow's ODE, sampled in the hybrid way: one step, chosen at random,
    is the SDE's and the rest are the ODE's. The sample is that step's time and both its ends, and then the actions.
    """

    def __init__(self, flow: Flow, chunk: int, level: float) -> None:
        super().__init__(flow, chunk)
        self.sample_size, self.level = 1 + 3 * flow.size, level

    def step_deviation(self, time: Tensor) -> Tensor:
        """It is infinite at time 0, so the first step divides by the step's size instead."""
        step = 1 / self.flow.steps
        return self.noise_scale * self.level * (step * (1 - time) / time.clamp(min=step)).sqrt()

    def transition(self, point: Tensor, velocity: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and deviation of the next point."""
        deviation, score = self.step_deviation(time), (time * velocity - point) / (1 - time)
        return point + velocity / self.flow.steps + deviation.square() / 2 * score, deviation

    def sample(self, x: Tensor, generator: torch.Generator) -> Draw:
        flow, point, noise = self.flow, self._noise(x, generator), self._noise(x, generator)
        chosen = torch.randint(flow.steps, (len(x), 1), generator=generator, device=x.device)
        ends = torch.zeros(len(x), 2 * flow.size, device=x.device)
        for index in range(flow.steps):
            time = torch.full_like(point[:, :1], index / flow.steps)
            velocity = flow.velocity(x, point, time)
            mean, deviation = self.transition(point, velocity, time)
            after = torch.where(chosen == index, mean + deviation * noise, point + velocity / flow.steps)
            ends, point = torch.where(chosen == index, torch.cat([point, after], dim=1), ends), after
        time = chosen / flow.steps
        log_deviation = self.step_deviation(time).log()
        log_likelihood = log_normal(noise, 0, torch.zeros_like(noise[0])) - flow.size * log_deviation[:, 0]
        return Draw(torch.cat([time, ends, point], dim=1), point[:, :0], log_likelihood)

    def score(self, x: Tensor, action: Tensor) -> Draw:
        time, before, after, _ = action.split([1, *[self.flow.size] * 3], dim=1)
        mean, deviation = self.transition(before, self.flow.velocity(x, before, time), time)
        return Draw(action, action[:, :0], log_normal(after, mean, deviation.log().expand_as(mean)))

    def entropy(self, x: Tensor | None = None) -> Tensor:
        assert x is not None
        return self.flow.size * (self._deviations(x).log().mean() + LOG_ROOT_TWO_PI + 0.5)

    def deviation(self, x: Tensor) -> Tensor:
        return self._deviations(x).mean()

    def _deviations(self, x: Tensor) -> Tensor:
        return self.step_deviation(torch.arange(self.flow.steps, device=x.device) / self.flow.steps)
