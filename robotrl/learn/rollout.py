"""Collecting experience, and turning its rewards into advantages."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from robotrl.learn.agent import Agent
from robotrl.tasks.environment import Environment, Step


@dataclass
class Rollout:
    """[steps, worlds, ...]; `privileged` has one more step, for the state after the last."""

    features: Tensor
    privileged: Tensor
    estimated: Tensor  # the truth of what the network estimates
    action: Tensor
    log_likelihood: Tensor
    reward: Tensor
    failed: Tensor
    valid: Tensor  # 0 for a step that was not the policy's doing


def advantages(reward: Tensor, value: Tensor, failed: Tensor, valid: Tensor, discount: float, trace: float) -> Tensor:
    """Generalised advantage estimates. `value` has one more step than the rest.

    A step that is not `valid` has no advantage, and the steps before it are bootstrapped from the state that it
    began in. After a time-out, that is the episode's true last state.
    """
    error = reward + discount * value[1:] * ~failed - value[:-1]
    result, later = torch.empty_like(reward), torch.zeros_like(reward[0])
    for step in reversed(range(len(reward))):
        result[step] = later = torch.add(error[step], later, alpha=discount * trace) * valid[step]
    return result


class Collector:
    """Runs the policy in the environment. The rollout's memory is used again each time."""

    def __init__(
        self,
        environment: Environment,
        first: Step,
        agent: Agent,
        steps: int,
        number_type: torch.dtype,
        generator: torch.Generator,
    ) -> None:
        self.environment, self.agent, self.number_type, self.generator = environment, agent, number_type, generator
        worlds, self.device = environment.engine.worlds, agent.weights.device
        self.state = torch.zeros(worlds, agent.policy.state_size, device=self.device)
        self._take(first)

        def buffer(*shape: int, steps: int = steps, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(steps, worlds, *shape, dtype=dtype, device=self.device)

        self.rollout = Rollout(
            features=buffer(len(agent.policy.observer.mirror)),
            privileged=buffer(self.privileged.shape[1], steps=steps + 1),
            estimated=buffer(self.estimated.shape[1]),
            action=buffer(len(agent.actor.actions)),
            log_likelihood=buffer(),
            reward=buffer(),
            failed=buffer(dtype=torch.bool),
            valid=buffer(),
        )

    @torch.inference_mode()
    def collect(self) -> tuple[Rollout, dict[str, Tensor]]:
        """The rollout, with each reward term's mean and the count of each way that episodes ended."""
        agent, rollout, environment = self.agent, self.rollout, self.environment
        history: dict[str, list[Tensor]] = defaultdict(list)
        for t in range(len(rollout.reward)):
            seen = agent.policy.observe(self.signals, self.state)
            draw = agent.actor.sample(agent.actor_normalizer(seen.features).to(self.number_type), self.generator)
            commands, state = agent.policy.act(seen, draw.action, draw.estimate)
            step = environment.step({name: value.to(environment.engine.device) for name, value in commands.items()})

            rollout.features[t], rollout.privileged[t], rollout.estimated[t] = (
                seen.features,
                self.privileged,
                self.estimated,
            )
            rollout.action[t], rollout.log_likelihood[t] = draw.action, draw.log_likelihood
            rollout.reward[t], rollout.failed[t], rollout.valid[t] = step.reward, step.failed, ~step.disturbed
            self.state = state * ~step.fresh[:, None].to(self.device)
            self._take(step)
            for name, values in step.rewards.items():
                history[f"reward/{name}"].append(values)
            for name, values in (step.failures | {"timed_out": step.timed_out}).items():
                history[f"ended/{name}"].append(values)
        rollout.privileged[-1] = self.privileged
        figures = {"reward": rollout.reward.mean()}
        for name, steps in history.items():
            values = torch.stack(steps)
            figures[name] = (values.mean() if values.is_floating_point() else values.sum().float()).to(self.device)
        return rollout, figures

    def tensors(self) -> dict[str, Tensor]:
        """The live tensors that the next rollout starts from."""
        return self.signals | {"state": self.state, "privileged": self.privileged, "estimated": self.estimated}

    def _take(self, step: Step) -> None:
        self.signals = {name: step.signals[name].to(self.device) for name in self.agent.policy.inputs}
        self.privileged = self.environment.privileged().to(self.device)
        self.estimated = self.environment.task.estimated(self.environment.world).to(self.device)
