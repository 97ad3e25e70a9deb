"""Teaching a flow to reach in fewer steps the very actions that it reaches in many, from the same noise."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.learn.machine import one_torch_thread
from robotrl.learn.metrics import Row
from robotrl.learn.planners import Saved
from robotrl.learn.supervised import FitRecipe, Fitter
from robotrl.networks.planner import Planner
from robotrl.settings import Bounds, Count, NonNegative, Positive
from robotrl.tasks.episodes import Episodes

Source = Callable[[Planner, torch.Generator], Tensor]  # gives rows of features
REMEMBERED_ROWS = 100_000
VALIDATION_SHARE = 0.1
LIVED_STEPS = 50


@dataclass(frozen=True, kw_only=True)
class DistillRecipe(FitRecipe):
    denoise_steps: Annotated[int, Bounds(1, 64)] = 1
    """The student's."""
    steps: Count = 4000
    """Updates of the network."""
    learning_rate: Annotated[Positive, Bounds(high=1)] = 1e-3
    """It falls to zero along a cosine."""
    weight_decay: NonNegative = 0.0
    envs: Annotated[int, Bounds(2, 100_000)] = 128
    """Worlds in which the student practises."""


class Distiller(Fitter):
    def __init__(self, teacher: Saved, source: Source, recipe: DistillRecipe) -> None:
        if teacher.settings.model == "gaussian":
            raise InputError("that run's policy is a Gaussian, which already plans in one step")
        if recipe.denoise_steps >= (steps := teacher.settings.denoise_steps):
            raise InputError(f"--denoise-steps must be fewer than the teacher's {steps}")
        student = teacher.planner(settings=dataclasses.replace(teacher.settings, denoise_steps=recipe.denoise_steps))
        super().__init__(teacher.robot, teacher.task, student, recipe)
        self.teacher, self.source = teacher.planner().network.to(self.device), source
        self._seen = self._held_out = torch.zeros(0, len(student.normalizer.mean), device=self.device)

    def iterate(self) -> Row:
        with torch.no_grad():
            features = self.planner.normalizer(self.source(self.planner, self.generator))
        held_out = int(VALIDATION_SHARE * len(features))
        self._held_out, self._seen = features[:held_out], torch.cat([features[held_out:], self._seen])[:REMEMBERED_ROWS]
        return super().iterate()

    def training_loss(self, network: Any) -> Tensor:
        rows = torch.randint(len(self._seen), (self.recipe.batch,), generator=self.generator, device=self.device)
        return self._loss(network, self._seen[rows])

    def validation_loss(self, network: Any) -> Tensor:
        return self._loss(network, self._held_out)

    def _loss(self, network: Any, x: Tensor) -> Tensor:
        noise = torch.randn(len(x), network.size, generator=self.generator, device=self.device)
        with torch.no_grad():
            target = self.teacher.plan(x, noise)
        return (network.plan(x, noise) - target).square().mean()


class Practice:
    """A source of what the student sees when it acts for itself, its own mistakes included."""

    def __init__(self, environment: Episodes) -> None:
        self.environment, self._step = environment, environment.reset()
        self._state: Tensor | None = None
        environment.stagger()

    def __call__(self, planner: Planner, generator: torch.Generator) -> Tensor:
        device, seen = generator.device, []
        state = torch.zeros(self.environment.worlds, planner.state_size) if self._state is None else self._state
        with one_torch_thread():
            for _ in range(LIVED_STEPS):
                state = state.to(device) * ~self._step.fresh[:, None].to(device)
                signals = {name: self._step.signals[name].to(device) for name in planner.inputs}
                seen.append(planner.stepper.observe(signals, state[:, : planner.stepper.state_size]).features)
                commands, state = planner(signals, state)
                self._step = self.environment.step({k: v.to(self.environment.device) for k, v in commands.items()})
        self._state = state
        return torch.stack(seen, dim=1).flatten(0, 1)
