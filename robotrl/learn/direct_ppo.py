"""PPO's gradient written out, for the usual networks on a CPU, where autograd costs as much as the arithmetic."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from robotrl.learn.agent import Agent
from robotrl.learn.backprop import Backprop, with_ones
from robotrl.learn.ppo import LARGEST_LOG_RATIO, Batch, Ppo
from robotrl.networks.actor import LOG_ROOT_TWO_PI
from robotrl.networks.gaussian import Gaussian


class DirectPpo(Ppo):
    """Takes the steps that `Ppo` would: its losses are the definition, and a test holds the two together."""

    @staticmethod
    def suits(agent: Agent) -> bool:
        return isinstance(agent.actor, Gaussian) and agent.weights.is_cpu and not (agent.memory or agent.attention)

    @functools.cached_property
    def _passes(self) -> Callable[[int], tuple[Backprop, Backprop]]:
        """The actor's and the critic's, for a number of rows."""
        assert isinstance(self.agent.actor, Gaussian)
        actor, critic, number_type = self.agent.actor.mlp, self.agent.critic, self.number_type
        return functools.cache(lambda rows: (Backprop(actor, rows, number_type), Backprop(critic, rows, number_type)))

    def _learner(
        self, batch: Batch, critic_only: bool, size: int
    ) -> tuple[Tensor, Callable[[], tuple[Batch, dict[str, Tensor]]]]:
        if critic_only:
            return super()._learner(batch, critic_only, size)
        chosen, (actor, critic) = torch.zeros(size, dtype=torch.int64), self._passes(size)
        features, privileged = with_ones(batch.features), with_ones(batch.privileged)
        singles = torch.stack([batch.log_likelihood, batch.advantage, batch.value_target, batch.valid])
        table = torch.cat([batch.action.T, batch.estimated.T, singles])
        taken, places = table.new_empty(len(table), size), chosen.expand(len(table), -1)
        actions, truths, singles = taken.split([batch.action.shape[1], batch.estimated.shape[1], len(singles)])
        drawn_likelihood, advantage, value_target, valid = singles

        @torch.inference_mode()
        def learn() -> tuple[Batch, dict[str, Tensor]]:
            torch.gather(table, 1, places, out=taken)
            outputs = actor.forward(features, chosen)
            figures = {"ppo/kl": self._to_action_slopes(outputs[: len(actions)], actions, drawn_likelihood, advantage)}
            if len(truths):
                weight = self.settings.estimate_weight
                figures["ppo/estimate_loss"] = _to_error_slopes(outputs[len(actions) :], truths, valid, weight)
            actor.backward(outputs)
            values = critic.forward(privileged, chosen)
            figures["ppo/value_loss"] = _to_error_slopes(values, value_target, valid, weight=1)
            critic.backward(values)
            self.ranks.average(self.agent.gradient)
            self._apply_gradient()
            return batch, figures

        return chosen, learn

    def _to_action_slopes(self, means: Tensor, actions: Tensor, drawn_likelihood: Tensor, advantage: Tensor) -> Tensor:
        """Turn `means` into the slopes of `action_loss` in them, and set the deviations' gradient. Returns the KL."""
        assert isinstance(self.agent.actor, Gaussian)
        log_deviation, clip, rows = self.agent.actor.log_deviation, self.settings.clip, len(advantage)
        precision = log_deviation.neg().exp_()[:, None]
        deviations = means.sub_(actions).mul_(precision)
        squares = deviations * deviations
        constant = float(log_deviation.sum()) + len(actions) * LOG_ROOT_TWO_PI
        log_ratio = torch.add(drawn_likelihood, squares.sum(dim=0), alpha=0.5).add_(constant).neg_()
        ratio = log_ratio.clamp_(max=LARGEST_LOG_RATIO).exp()
        gain = ratio * advantage
        unclipped = (gain <= ratio.clamp(1 - clip, 1 + clip).mul_(advantage)) & (log_ratio < LARGEST_LOG_RATIO)
        pull = gain.mul_(unclipped).div_(rows)  # minus the loss's slope in each log-likelihood
        assert log_deviation.grad is not None
        torch.sub(pull.sum() - self.settings.entropy_weight, squares @ pull, out=log_deviation.grad)
        deviations.mul_(precision).mul_(pull)
        return ratio.sub_(log_ratio).mean() - 1


def _to_error_slopes(outputs: Tensor, targets: Tensor, valid: Tensor, weight: float) -> Tensor:
    """Turn `outputs` into the slopes of `weight` times their mean squared error, which is returned without it."""
    errors = outputs.sub_(targets).mul_(valid).view(-1)
    loss = errors.dot(errors) / len(errors)
    errors.mul_(2 * weight / len(errors))
    return loss
