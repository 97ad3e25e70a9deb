"""Learning a planner from demonstrations."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from robotrl.learn.augmentation import Augmentation
from robotrl.learn.datasets.reader import Dataset
from robotrl.learn.demonstrations import Batch, Demonstrations
from robotrl.learn.machine import seeded
from robotrl.learn.supervised import FitRecipe, Fitter
from robotrl.networks.planner import Planner, PlannerSettings
from robotrl.networks.vision import Sight, sight_of
from robotrl.robots.description import Robot
from robotrl.settings import Bounds, NonNegative
from robotrl.tasks.task import Task

STATISTICS_ROWS = 50_000
VALIDATION_ROWS, VALIDATION_PICTURES = 4096, 512
KEYPOINT_VARIANCE = 0.1


@dataclass(frozen=True, kw_only=True)
class ImitationRecipe(FitRecipe):
    network: PlannerSettings = PlannerSettings()
    validation_share: Annotated[float, Bounds(0, 0.9)] = 0.1
    """Of the episodes, held out to give the validation loss."""
    input_noise: NonNegative = 0.05
    """Added to the network's inputs, in their own deviations, so that it does not learn few episodes by heart."""
    augment: Augmentation = Augmentation()


class Imitator(Fitter):
    recipe: ImitationRecipe

    def __init__(self, robot: Robot, task: Task, data: Dataset, recipe: ImitationRecipe) -> None:
        with seeded(recipe.seed):
            planner = Planner(task.observe(robot), task.act(robot), recipe.network)
        self.demonstrations = shown = Demonstrations(data, planner, recipe.validation_share, recipe.seed)
        super().__init__(robot, task, planner, recipe, trains_sight=True)
        frames = self._draw(shown.training, STATISTICS_ROWS // (10 if self.sight else 1), self.generator, 0)
        features = shown.rows(frames).to(self.device).features
        planner.normalizer.update(features, torch.ones_like(features[:, 0]))
        if self.sight:  # its keypoints will move as it learns
            planner.normalizer.mean[: len(self.sight.mirror)] = 0
            planner.normalizer.variance[: len(self.sight.mirror)] = KEYPOINT_VARIANCE

    def training_loss(self, network: Any) -> Tensor:
        batch = self._batch(self.demonstrations.training, self.recipe.batch, self.generator, self.steps)
        x = network_input(self.planner, self.sight, batch, self.recipe, self.generator)
        return network.loss(x, batch.actions, self.generator)

    def validation_loss(self, network: Any) -> Tensor | None:
        if not len(self.demonstrations.validation):
            return None
        same_draws = torch.Generator(self.device).manual_seed(0)
        size = VALIDATION_PICTURES if self.sight else VALIDATION_ROWS
        batch = self._batch(self.demonstrations.validation, size, same_draws, 0)
        return network.loss(network_input(self.planner, sight_of(self.planner), batch), batch.actions, same_draws)

    def _batch(self, episodes: np.ndarray, size: int, generator: torch.Generator, draw: int) -> Batch:
        return self.demonstrations.rows(self._draw(episodes, size, generator, draw), pictures=True).to(self.device)

    def _draw(self, episodes: np.ndarray, size: int, generator: torch.Generator, draw: int) -> np.ndarray:
        """The data is on the host, so beside a GPU the host chooses the rows too."""
        if self.device.type != "cpu":
            generator = torch.Generator().manual_seed((self.recipe.seed << 20) + draw)
        return self.demonstrations.draw(episodes, size, generator)


def network_input(
    planner: Planner,
    sight: Sight | None,
    batch: Batch,
    recipe: ImitationRecipe | None = None,
    generator: torch.Generator | None = None,
) -> Tensor:
    """As the robot would compute it; or with a recipe, augmented. `sight` looks anew at the batch's images, if any."""
    features = batch.features
    if sight and batch.images:
        pictures = {signal: pixels / 255 for signal, pixels in batch.images.items()}
        if recipe and generator:
            pictures = {signal: recipe.augment.applied(x, generator) for signal, x in pictures.items()}
        features = torch.cat([sight.encode(pictures), features[:, len(sight.mirror) :]], dim=1)
    x = planner.normalizer(features)
    return x + recipe.input_noise * torch.randn(x.shape, generator=generator, device=x.device) if recipe else x
