"""Reinforcement learning from an imitated planner, with PPO's own rollouts and update."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.learn.agent import Agent
from robotrl.learn.grpo import Grpo, GrpoSettings
from robotrl.learn.metrics import Row
from robotrl.learn.planners import Saved, stored
from robotrl.learn.ppo import Ppo, UpdateSettings
from robotrl.learn.ranks import ALONE, Ranks
from robotrl.learn.recipe import Recipe
from robotrl.learn.rollout import Rollout
from robotrl.learn.trainer import Trainer
from robotrl.networks.actor import Actor
from robotrl.networks.flow import Flow
from robotrl.networks.noisy_flow import FlowSde, NoisyFlow, ReinFlow
from robotrl.networks.observe import Observer
from robotrl.networks.planner import Planner
from robotrl.robots.symmetry import Mirror
from robotrl.settings import Bounds, Count, Positive, Range

Method = Literal["reinflow", "flow-sde", "grpo", "ppo"]


@dataclass(frozen=True, kw_only=True)
class FinetuneRecipe(Recipe):
    method: Method = "reinflow"
    """grpo explores as reinflow does. ppo is for a policy imitated with --network.model gaussian."""
    steps: Count = 2_000_000
    """Control steps over all worlds, rounded up to whole rollouts."""
    envs: Count = 192
    """Worlds simulated at once, over all ranks."""
    noise: Annotated[Range, Bounds(1e-3, 10)] = (0.1, 0.2)
    """The least and most deviation that reinflow may learn for each step. ppo starts between them."""
    sde_level: Positive = 0.5
    """Scales flow-sde's noise."""
    final_noise_share: Annotated[Positive, Bounds(high=1)] = 0.4
    """A flow's noise falls linearly to this share of itself over the run."""
    grpo: GrpoSettings = GrpoSettings()
    ppo: UpdateSettings = UpdateSettings(
        critic_hidden=(128, 128),
        rollout_steps=16,
        epochs=3,
        minibatches=4,
        learning_rate=3.5e-4,
        critic_learning_rate=2e-3,
        critic_warmup=4,
        clip=0.3,
        final_learning_rate_share=0.02,
        discount=0.95,
        trace=0.85,
        entropy_weight=0,
        precision="float32",  # bfloat16 cannot hold such small changes of the weights
    )


class FineTuner(Trainer):
    recipe: FinetuneRecipe

    def __init__(self, saved: Saved, recipe: FinetuneRecipe, ranks: Ranks = ALONE) -> None:
        if (recipe.method == "ppo") != (saved.settings.model == "gaussian"):
            fitting = "ppo" if recipe.method != "ppo" else "reinflow, flow-sde or grpo"
            raise InputError(f"that run's model is {saved.settings.model}, so --method must be {fitting}")
        if recipe.method == "grpo" and recipe.envs % recipe.grpo.group:
            raise InputError(f"--envs {recipe.envs} must be a multiple of --grpo.group {recipe.grpo.group}")
        self.planner = saved.planner(recipe.task)
        super().__init__(saved.robot, recipe, ranks)
        self.collector.restarts = recipe.method != "grpo"
        self.ppo.keeps_actor_statistics = True

    def describe(self) -> str:
        return f"{self.recipe.method}, {super().describe()}"

    def deployed(self) -> Planner:
        return self.planner

    def iterate(self) -> Row:
        self._set_noise(self.agent, self.steps)
        return super().iterate()

    def checkpoint(self) -> dict[str, Any]:
        return super().checkpoint() | {"planner": stored(self.planner, self.task)}

    def _actor_layers(self) -> tuple[int, ...]:
        return self.planner.settings.hidden

    def _seeks_symmetry(self) -> bool:
        return False

    def _worlds_together(self) -> int:
        return self.recipe.grpo.group if self.recipe.method == "grpo" else 1

    def _make_agent(self, observer: Observer, privileged: Mirror) -> Agent:
        stepper = self.planner.to(self.device).stepper
        agent = Agent(
            self.robot,
            observer,
            privileged,
            hidden=(),
            critic_hidden=self.recipe.ppo.critic_hidden,
            deviation=1,
            symmetric=False,
            device=self.device,
            actuator=stepper.actuator,
            actor=self._explorer(len(observer.mirror)),
        )
        agent.actor_normalizer.load_state_dict(stepper.normalizer.state_dict())
        return agent

    def _explorer(self, inputs: int) -> Actor:
        """It holds the planner's own network, so that the planner learns with it."""
        recipe, network, chunk = self.recipe, self.planner.network, self.planner.settings.chunk
        if not isinstance(network, Flow):
            network.log_deviation.data.fill_(sum(map(math.log, recipe.noise)) / 2)
            return network
        if recipe.method == "flow-sde":
            return FlowSde(network, chunk, recipe.sde_level)
        return ReinFlow(network, chunk, inputs, recipe.noise)

    def _make_update(self, generator: torch.Generator) -> Ppo:
        if self.recipe.method != "grpo":
            return super()._make_update(generator)
        usual = self.agent, self.recipe.ppo, self.number_type, generator, self.ranks
        return Grpo(*usual, groups=self.recipe.grpo, has_success_test="success_rate" in self.environment.scores())

    def _rollout_steps(self) -> int:
        if self.recipe.method != "grpo":
            return super()._rollout_steps()
        return math.ceil(round(self.task.episode_seconds * self.task.control_hz) / self.planner.settings.chunk)

    def _set_noise(self, agent: Agent, steps: int) -> None:
        if isinstance(agent.actor, NoisyFlow):
            total = self.recipe.steps
            agent.actor.noise_scale = 1 - (1 - self.recipe.final_noise_share) * min(steps, total) / total

    def _collect(self, ahead: int = 0) -> tuple[Rollout, dict[str, Tensor]]:
        self._set_noise(self.collector.agent, self.steps + ahead)
        if self.recipe.method == "grpo":
            self.collector.restart_all(self.recipe.grpo.group)
        return super()._collect(ahead)

    def _calibrate(self) -> None:
        if self.recipe.method != "grpo":
            super()._calibrate()
