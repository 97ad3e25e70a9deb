"""Learning a planner from demonstrations."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from robotrl.learn.datasets.reader import Dataset
from robotrl.learn.demonstrations import Demonstrations
from robotrl.learn.machine import seeded
from robotrl.learn.supervised import FitRecipe, Fitter
from robotrl.networks.planner import Planner, PlannerSettings
from robotrl.robots.description import Robot
from robotrl.settings import Bounds, NonNegative
from robotrl.tasks.task import Task

STATISTICS_ROWS = 50_000
VALIDATION_ROWS = 4096


@dataclass(frozen=True, kw_only=True)
class ImitationRecipe(FitRecipe):
    network: PlannerSettings = PlannerSettings()
    validation_share: Annotated[float, Bounds(0, 0.9)] = 0.1
    """Of the episodes, held out to give the validation loss."""
    input_noise: NonNegative = 0.05
    """Added to the network's inputs, in their own deviations, so that it does not learn few episodes by heart."""


class Imitator(Fitter):
    recipe: ImitationRecipe

    def __init__(self, robot: Robot, task: Task, data: Dataset, recipe: ImitationRecipe) -> None:
        with seeded(recipe.seed):
            planner = Planner(task.observe(robot), task.act(robot), recipe.network)
        self.demonstrations = shown = Demonstrations(data, planner, recipe.validation_share, recipe.seed)
        super().__init__(robot, task, planner, recipe)
        features, _ = self._batch(shown.training, STATISTICS_ROWS, self.generator, 0)
        planner.normalizer.update(features, torch.ones_like(features[:, 0]))

    def training_loss(self, network: Any) -> Tensor:
        features, actions = self._batch(self.demonstrations.training, self.recipe.batch, self.generator, self.steps)
        noise = torch.randn(features.shape, generator=self.generator, device=self.device)
        return network.loss(
            self.planner.normalizer(features) + self.recipe.input_noise * noise, actions, self.generator
        )

    def validation_loss(self, network: Any) -> Tensor | None:
        if not len(self.demonstrations.validation):
            return None
        same_draws = torch.Generator(self.device).manual_seed(0)
        features, actions = self._batch(self.demonstrations.validation, VALIDATION_ROWS, same_draws, 0)
        return network.loss(self.planner.normalizer(features), actions, same_draws)

    def _batch(self, episodes: np.ndarray, size: int, generator: torch.Generator, draw: int) -> tuple[Tensor, Tensor]:
        """The data is on the host, so beside a GPU the host chooses the rows too, and does not wait to send them."""
        if self.device.type != "cpu":
            generator = torch.Generator().manual_seed((self.recipe.seed << 20) + draw)
        features, actions = self.demonstrations.batch(episodes, size, generator)
        return features.to(self.device, non_blocking=True), actions.to(self.device, non_blocking=True)
