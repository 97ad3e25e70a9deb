"""A policy that plans a chunk of actions at once, and still gives one command a call."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from torch import Tensor, nn

from robotrl.networks.act import Actuator
from robotrl.networks.flow import Flow
from robotrl.networks.gaussian import ChunkGaussian
from robotrl.networks.normalizer import Normalizer
from robotrl.networks.observe import Observer, Signals
from robotrl.networks.policy import PolicyModule
from robotrl.settings import Bounds, Checked

NOISE_ROWS = 128  # plans before the starting noise repeats


@dataclass(frozen=True)
class PlannerSettings(Checked):
    model: Literal["rectified", "shortcut", "gaussian"] = "rectified"
    """Rectified flow, a shortcut model, or a Gaussian to compare them with."""
    chunk: Annotated[int, Bounds(1, 100)] = 4
    """Control steps planned at once."""
    denoise_steps: Annotated[int, Bounds(1, 64)] = 4
    hidden: Annotated[tuple[int, ...], Bounds(2, 2048)] = (128, 128, 128)
    """Layer sizes."""


class Planner(nn.Module):
    """Its state is that of `stepper`, then the rest of the plan, the steps left of it, and the next row of noise."""

    noise: Tensor

    def __init__(self, observer: Observer, actuator: Actuator, settings: PlannerSettings) -> None:
        super().__init__()
        self.settings, self.actions = settings, len(actuator.mirror)
        inputs, size = len(observer.mirror), settings.chunk * self.actions
        self.network: Flow | ChunkGaussian = (
            ChunkGaussian(inputs, settings.hidden, size, settings.chunk)
            if settings.model == "gaussian"
            else Flow(inputs, settings.hidden, size, settings.denoise_steps, settings.model == "shortcut")
        )
        self.normalizer = Normalizer(inputs)
        self.stepper = PolicyModule(observer, self.normalizer, self.network, actuator)
        self.inputs, self.outputs = self.stepper.inputs, self.stepper.outputs
        self._state_parts = [self.stepper.state_size, size, 1, 1]
        self.state_size = sum(self._state_parts)
        # The graph is deterministic, and zero noise would land between two modes.
        self.register_buffer("noise", torch.randn(NOISE_ROWS, size, generator=torch.Generator().manual_seed(0)))

    def forward(self, signals: Signals, state: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        return self.step(signals, state)[:2]

    def step(self, signals: Signals, state: Tensor) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """Also gives the plan in force. Here every step plans, and the export makes a branch of that."""
        own, plan, left, row = state.split(self._state_parts, dim=1)
        seen, due = self.stepper.observe(signals, own), left < 0.5
        noise = self.noise.index_select(0, row[:, 0].clamp(0, NOISE_ROWS - 1).long())
        plan = torch.where(due, self.network.plan(self.normalizer(seen.features), noise), plan)
        commands, own = self.stepper.act(seen, plan[:, : self.actions])
        rest = torch.cat([plan[:, self.actions :], plan[:, : self.actions]], dim=1)
        left, row = left + self.settings.chunk * due.float() - 1, row + due.float()
        return commands, torch.cat([own, rest, left, row * (row < NOISE_ROWS).float()], dim=1), plan
