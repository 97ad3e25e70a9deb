"""Proximal policy optimisation."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from robotrl.engines.graphs import Graphs
from robotrl.learn.adam import Adam
from robotrl.learn.agent import Agent
from robotrl.learn.muon import Muon
from robotrl.learn.ppo_settings import PpoSettings, UpdateSettings
from robotrl.learn.ranks import ALONE, Ranks
from robotrl.learn.rollout import Rollout, advantages
from robotrl.networks.actor import Draw
from robotrl.networks.memory import HistoryEncoder
from robotrl.networks.normalizer import Moments

__all__ = ["Batch", "Ppo", "PpoSettings", "UpdateSettings", "number_type"]

LARGEST_LOG_RATIO = 20


def number_type(precision: str, device: torch.device) -> torch.dtype:
    if precision == "auto" and device.type == "cuda":
        gains = torch.cuda.is_bf16_supported(including_emulation=False)
    elif precision == "auto":  # elsewhere it is emulated, and slower than float32
        gains = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    else:
        gains = precision == "bfloat16"
    return torch.bfloat16 if gains else torch.float32


class Batch(NamedTuple):
    features: Tensor
    privileged: Tensor
    estimated: Tensor
    action: Tensor
    log_likelihood: Tensor
    advantage: Tensor
    value_target: Tensor
    valid: Tensor
    continues: Tensor
    advice: Tensor
    memory: Tensor  # one row for each world, where the others have each world's row for each step in turn

    def rows(self, chosen: Tensor) -> "Batch":
        taken = {name: column.index_select(0, chosen) for name, column in self._asdict().items() if name != "memory"}
        return self._replace(**taken)

    def worlds(self, chosen: Tensor) -> "Batch":
        """All their steps, in order."""
        firsts = torch.arange(0, len(self.valid), len(self.memory), device=chosen.device)
        return self.rows((firsts[:, None] + chosen).flatten())._replace(memory=self.memory.index_select(0, chosen))


class Ppo:
    def __init__(
        self,
        agent: Agent,
        settings: UpdateSettings,
        number_type: torch.dtype,
        generator: torch.Generator,
        ranks: Ranks = ALONE,
    ) -> None:
        self.ranks = ranks
        self.agent, self.settings, self.number_type, self.generator = agent, settings, number_type, generator
        apart = settings.critic_learning_rate is not None
        vectors = agent.halves() if apart else [agent.weights]
        self.optimizer = Muon(vectors, agent.hidden_weights()) if settings.optimizer == "muon" else Adam(vectors)
        self._rates = [rate for rate in (settings.learning_rate, settings.critic_learning_rate) if rate is not None]
        self.keeps_actor_statistics = False  # as an actor that has already learned needs
        self.rate_share = 1.0  # of the scheduled rates
        self.graphs = Graphs()

    def update(self, rollout: Rollout, progress: float, critic_only: bool = False) -> dict[str, Tensor]:
        """`progress` runs from 0 to 1 over the training. Returns the last minibatch's figures."""
        return self.learn(self.take_in(rollout), progress, critic_only)

    def take_in(self, rollout: Rollout) -> Batch:
        batch = self.prepare(rollout)
        # Only now, so that each sample is scored with the statistics that it was drawn with.
        self.update_normalizers(rollout)
        return batch

    def learn(self, batch: Batch, progress: float, critic_only: bool = False) -> dict[str, Tensor]:
        agent, settings = self.agent, self.settings
        share = self.rate_share * (1 - (1 - settings.final_learning_rate_share) * progress)
        self.optimizer.set_rates([rate * share for rate in self._rates])
        learner_of = functools.cache(functools.partial(self._learner, batch, critic_only))
        count = len(batch.memory if agent.memory else batch.valid)
        for _ in range(settings.epochs):
            order = torch.randperm(count, generator=self.generator, device=batch.valid.device)
            parts = min(count, settings.minibatches)
            for rows in order.tensor_split(parts) if agent.memory else order.chunk(parts):
                chosen, learn = learner_of(len(rows))
                chosen.copy_(rows)
                minibatch, figures = learn()
        agent.symmetrize(agent.weights)  # only rounding has broken it
        with torch.no_grad():
            deviation = agent.actor.deviation(minibatch.features)
        return {"ppo/kl": torch.zeros_like(deviation)} | figures | {"ppo/deviation": deviation}

    def _learner(
        self, batch: Batch, critic_only: bool, size: int
    ) -> tuple[Tensor, Callable[[], tuple[Batch, dict[str, Tensor]]]]:
        """Room for the numbers of `size` rows, or worlds for a memory, and one step of learning from them."""
        chosen = torch.zeros(size, dtype=torch.int64, device=batch.valid.device)

        def learn() -> tuple[Batch, dict[str, Tensor]]:
            minibatch = batch.worlds(chosen) if self.agent.memory else batch.rows(chosen)
            figures = self._find_gradient(minibatch, critic_only)
            self.ranks.average(self.agent.gradient)
            self._apply_gradient()
            return minibatch, figures

        return chosen, self.graphs.repeated(learn, kind=critic_only)

    def _find_gradient(self, minibatch: Batch, critic_only: bool) -> dict[str, Tensor]:
        loss, figures = self.critic_loss(minibatch) if critic_only else self.loss(minibatch)
        self.agent.gradient.zero_()
        loss.backward()
        return figures

    def _apply_gradient(self) -> None:
        self.agent.symmetrize(self.agent.gradient)
        for gradient in (part.grad for part in self.optimizer.vectors if part.grad is not None):
            gradient *= (self.settings.max_gradient_norm / (gradient.norm() + 1e-6)).clamp(max=1)
        self.agent.gradient.nan_to_num_(0, 0, 0)
        self.optimizer.step()

    def update_normalizers(self, rollout: Rollout) -> None:
        inputs = {self.agent.critic_normalizer: rollout.privileged[:-1]}
        if not self.keeps_actor_statistics:
            inputs[self.agent.actor_normalizer] = rollout.features
        pooled = self.ranks.pool(*(Moments.of(x.flatten(0, 1), rollout.valid.flatten()) for x in inputs.values()))
        for normalizer, moments in zip(inputs, pooled, strict=True):
            normalizer.absorb(moments)

    @torch.no_grad()
    def prepare(self, rollout: Rollout) -> Batch:
        features = self.agent.actor_normalizer(rollout.features)
        features = features if self.agent.attention else features.to(self.number_type)
        privileged = self.agent.critic_normalizer(rollout.privileged).to(self.number_type)
        columns = (features, privileged[:-1], rollout.estimated, rollout.action, rollout.log_likelihood)
        rest = (rollout.valid, rollout.continues, rollout.advice, rollout.memory)
        return Batch(*(column.flatten(0, 1) for column in (*columns, *self.judge(rollout, privileged), *rest)))

    def judge(self, rollout: Rollout, privileged: Tensor) -> tuple[Tensor, Tensor]:
        """Each sample's scaled advantage, and the critic's target."""
        with torch.inference_mode():
            value, discount = self.agent.critic(privileged)[..., 0], self.settings.discount
        reward = rollout.reward * (1 - discount)  # so a value is a mean reward, whatever the discount
        advantage = advantages(reward, value, rollout.failed, rollout.valid, discount, self.settings.trace)
        mean, deviation = self.ranks.mean_and_deviation(advantage)
        return (advantage - mean) / (deviation + 1e-8) * rollout.valid, advantage + value[:-1]

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        (actor_loss, figures), (critic_loss, more) = self.actor_loss(batch), self.critic_loss(batch)
        return actor_loss + critic_loss, figures | more

    def actor_inputs(self, batch: Batch) -> Tensor:
        """A memory is run again from the rollout's start, so that the gradient reaches back that far."""
        memory, attention = self.agent.memory, self.agent.attention
        inputs = attention(batch.features).to(self.number_type) if attention else batch.features
        return memory.unroll(inputs, batch.memory, batch.continues) if memory else inputs

    def actor_loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        memory, settings, inputs = self.agent.memory, self.settings, self.actor_inputs(batch)
        scored = self.agent.actor.score(inputs, batch.action)
        loss, figures = self.action_loss(batch, scored)
        if scored.estimate.shape[1]:
            estimate_loss = ((scored.estimate - batch.estimated).square() * batch.valid[:, None]).mean()
            loss, figures["ppo/estimate_loss"] = loss + settings.estimate_weight * estimate_loss, estimate_loss.detach()
        if isinstance(memory, HistoryEncoder) and isinstance(settings, PpoSettings):
            error, information = ((x * batch.valid).mean() for x in memory.predict(inputs, batch.privileged))
            size = batch.privileged.shape[1]
            loss = loss + settings.prediction_weight / size * (error + settings.information_cost * information)
            figures |= {"ppo/prediction_loss": error.detach() / size, "ppo/information": information.detach()}
        return loss, figures

    def action_loss(self, batch: Batch, scored: Draw) -> tuple[Tensor, dict[str, Tensor]]:
        settings = self.settings
        log_ratio = (scored.log_likelihood - batch.log_likelihood).clamp(max=LARGEST_LOG_RATIO)
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        loss = -torch.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()
        if settings.entropy_weight:
            loss = loss - settings.entropy_weight * self.agent.actor.entropy(batch.features)
        return loss, {"ppo/kl": (ratio.detach() - 1 - log_ratio.detach()).mean()}

    def critic_loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        loss = ((self.agent.critic(batch.privileged)[:, 0] - batch.value_target).square() * batch.valid).mean()
        return loss, {"ppo/value_loss": loss.detach()}
