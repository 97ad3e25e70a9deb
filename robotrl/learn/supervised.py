"""Fitting a planner to targets: what imitation and distillation share."""

import copy
import math
import time
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from robotrl.engines import choose
from robotrl.learn.machine import keep_freed_memory
from robotrl.learn.metrics import Row
from robotrl.learn.planners import stored
from robotrl.networks.planner import Planner
from robotrl.networks.vision import Sight, sight_of
from robotrl.robots.description import Robot
from robotrl.settings import Bounds, Checked, Count, NonNegative, Positive, Seed
from robotrl.tasks.task import Task

UPDATES_PER_ROW = 200
WARMUP_UPDATES = 100


@dataclass(frozen=True, kw_only=True)
class FitRecipe(Checked):
    seed: Seed = 0
    steps: Count = 3000
    """Updates of the network."""
    batch: Annotated[int, Bounds(4, 1_000_000)] = 256
    learning_rate: Annotated[Positive, Bounds(high=1)] = 2e-3
    """It falls to zero along a cosine."""
    weight_decay: NonNegative = 0.05
    ema: Annotated[float, Bounds(0, 0.99999)] = 0.995
    """The policy's weights are a moving average, which keeps this share of itself at each update."""
    device: str | None = None
    """cpu, cuda or cuda:N; by default a GPU if there is one."""


class Fitter:
    """`network` learns, and `planner` holds the moving average of its weights. So does `sight`, if there is one."""

    def __init__(
        self, robot: Robot, task: Task, planner: Planner, recipe: FitRecipe, trains_sight: bool = False
    ) -> None:
        keep_freed_memory()
        self.robot, self.task, self.recipe, self.total_steps = robot, task, recipe, recipe.steps
        self.device = choose(None, recipe.device or ("cuda" if torch.cuda.is_available() else "cpu"))[1]
        self.planner = planner.to(self.device)
        self.network = copy.deepcopy(planner.network)
        self.sight: Sight | None = copy.deepcopy(sight_of(planner)) if trains_sight else None
        self.optimizer = torch.optim.AdamW(
            self._weights(self.network, self.sight), weight_decay=recipe.weight_decay, fused=True
        )
        self.generator = torch.Generator(self.device).manual_seed(recipe.seed)
        self.steps, self.seconds = 0, 0.0

    def training_loss(self, network: Any) -> Tensor:
        raise NotImplementedError

    def validation_loss(self, network: Any) -> Tensor | None:
        raise NotImplementedError

    def iterate(self) -> Row:
        began, recipe, losses = time.perf_counter(), self.recipe, []
        weights = self._weights(self.network, self.sight)
        averages = self._weights(self.planner.network, self.sight and sight_of(self.planner))
        for _ in range(min(UPDATES_PER_ROW, recipe.steps - self.steps)):
            self.steps += 1
            share = min(self.steps / WARMUP_UPDATES, (1 + math.cos(math.pi * (self.steps - 1) / recipe.steps)) / 2)
            self.optimizer.param_groups[0]["lr"] = recipe.learning_rate * share
            loss = self.training_loss(self.network)
            self.optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 1.0)
            self.optimizer.step()
            losses.append(loss.detach())
            with torch.no_grad():  # a plain mean at first, or the random start would linger
                torch._foreach_lerp_(averages, weights, max(1 - recipe.ema, 1 / self.steps))
        figures = {"loss/training": torch.stack(losses).mean()}
        with torch.no_grad():
            if (validation := self.validation_loss(self.planner.network)) is not None:
                figures["loss/validation"] = validation
        row = dict(zip(figures, torch.stack(list(figures.values())).tolist(), strict=True))
        self.seconds += time.perf_counter() - began
        return {"steps": self.steps, "seconds": self.seconds, "steps_per_second": self.steps / self.seconds} | row

    @staticmethod
    def _weights(network: nn.Module, sight: Sight | None) -> list[Any]:
        return [*network.parameters(), *(sight.parameters() if sight else ())]

    def deployed(self) -> Planner:
        return self.planner

    def checkpoint(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "seconds": self.seconds,
            "planner": stored(self.planner, self.task),
            "network": self.network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "generator": self.generator.get_state(),
        } | ({"sight": self.sight.state_dict()} if self.sight else {})

    def resume(self, checkpoint: dict[str, Any]) -> None:
        self.steps, self.seconds = checkpoint["steps"], checkpoint["seconds"]
        self.planner.load_state_dict(checkpoint["planner"]["weights"])
        self.network.load_state_dict(checkpoint["network"])
        if self.sight:
            self.sight.load_state_dict(checkpoint["sight"])
        self.optimizer.load_state_dict(checkpoint["optimizer"])
        self.generator.set_state(checkpoint["generator"])
