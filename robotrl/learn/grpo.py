"""GRPO: PPO with no critic, in which an episode is judged against others from the same start."""

from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Tensor

from robotrl.learn.ppo import Batch, Ppo
from robotrl.learn.rollout import Rollout
from robotrl.settings import Bounds, Checked, Range


@dataclass(frozen=True)
class GrpoSettings(Checked):
    group: Annotated[int, Bounds(2, 1024)] = 8
    """Episodes from one start."""
    success_filter: Annotated[Range, Bounds(0, 1)] = (0.1, 0.9)
    """Groups whose share of successes is outside this teach little, and are left out."""


def group_advantages(reward: Tensor, valid: Tensor, succeeded: Tensor | None, settings: GrpoSettings) -> Tensor:
    """For [steps, worlds] that hold one episode in each world. `succeeded` is None without a success test."""
    returns = (reward * valid).sum(dim=0).view(-1, settings.group)
    advantage = (returns - returns.mean(dim=1, keepdim=True)) / (returns.std(dim=1, keepdim=True) + 1e-6)
    if succeeded is not None:
        share, (low, high) = succeeded.any(dim=0).view_as(returns).float().mean(dim=1), settings.success_filter
        advantage = advantage * ((low <= share) & (share <= high))[:, None]
    # Each episode weighs the same, or long failures would drown short successes.
    return advantage.flatten() * valid * (len(valid) / valid.sum(dim=0).clamp(min=1))


class Grpo(Ppo):
    def __init__(self, *ppo: Any, groups: GrpoSettings, has_success_test: bool) -> None:
        """`ppo` are `Ppo`'s arguments. A group is never split between ranks."""
        super().__init__(*ppo)
        self.groups, self.has_success_test = groups, has_success_test

    def judge(self, rollout: Rollout, privileged: Tensor) -> tuple[Tensor, Tensor]:
        succeeded = rollout.succeeded if self.has_success_test else None
        return group_advantages(rollout.reward, rollout.valid, succeeded, self.groups), torch.zeros_like(rollout.reward)

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        return self.actor_loss(batch)

    def learn(self, batch: Batch, progress: float, critic_only: bool = False) -> dict[str, Tensor]:
        return super().learn(batch, progress)  # there is no critic to warm up
