"""Collecting experience, and turning its rewards into advantages."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from robotrl.learn.agent import Agent
from robotrl.networks.actor import Draw
from robotrl.networks.observe import Observation
from robotrl.tasks.episodes import Episodes, Step


@dataclass
class Rollout:
    """[steps, worlds, ...]; `privileged` has one more step, for the state after the last.

    A step here is one sample of the actor, which may be a chunk of several control steps.
    """

    features: Tensor
    privileged: Tensor
    estimated: Tensor  # the truth of what the network estimates
    action: Tensor
    log_likelihood: Tensor
    reward: Tensor
    failed: Tensor
    valid: Tensor  # 0 for a step that was not the policy's doing
    succeeded: Tensor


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
        environment: Episodes,
        first: Step,
        agent: Agent,
        steps: int,
        number_type: torch.dtype,
        generator: torch.Generator,
    ) -> None:
        self.environment, self.agent, self.number_type, self.generator = environment, agent, number_type, generator
        worlds, self.device = environment.worlds, agent.weights.device
        self.state = torch.zeros(worlds, agent.policy.state_size, device=self.device)
        self._take(first)
        self._never = torch.zeros_like(environment.ended)
        self.restarts = True  # otherwise a world that ends waits for `restart_all`

        def buffer(*shape: int, steps: int = steps, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(steps, worlds, *shape, dtype=dtype, device=self.device)

        self.rollout = Rollout(
            features=buffer(len(agent.policy.observer.mirror)),
            privileged=buffer(self.privileged.shape[1], steps=steps + 1),
            estimated=buffer(self.estimated.shape[1]),
            action=buffer(agent.actor.sample_size),
            log_likelihood=buffer(),
            reward=buffer(),
            failed=buffer(dtype=torch.bool),
            valid=buffer(),
            succeeded=buffer(dtype=torch.bool),
        )

    @torch.inference_mode()
    def collect(self) -> tuple[Rollout, dict[str, Tensor]]:
        """The rollout, with each reward term's mean and the count of each way that episodes ended."""
        agent, rollout, environment = self.agent, self.rollout, self.environment
        history: dict[str, list[Tensor]] = defaultdict(list)
        for t in range(len(rollout.reward)):
            seen = agent.policy.observe(self.signals, self.state)
            draw = agent.actor.sample(agent.actor_normalizer(seen.features).to(self.number_type), self.generator)
            rollout.features[t], rollout.privileged[t], rollout.estimated[t] = (
                seen.features,
                self.privileged,
                self.estimated,
            )
            rollout.action[t], rollout.log_likelihood[t] = draw.action, draw.log_likelihood
            waiting = environment.ended.clone()
            chunk = self._carry_out(seen, draw, waiting)
            rollout.reward[t] = functools.reduce(torch.add, (step.reward for step in chunk)) / len(chunk)
            rollout.failed[t] = _any(step.failed for step in chunk)
            rollout.valid[t] = ~_any([waiting, *(step.disturbed for step in chunk)])
            rollout.succeeded[t] = _any([self._never, *(s.succeeded for s in chunk if s.succeeded is not None)])
            self._take(chunk[-1])
            for step in chunk:
                for name, values in step.rewards.items():
                    history[f"reward/{name}"].append(values)
                for name, values in (step.failures | {"timed_out": step.timed_out}).items():
                    history[f"ended/{name}"].append(values)
        rollout.privileged[-1] = self.privileged
        figures = {"reward": rollout.reward.mean()}
        figures |= {name: score.to(self.device) for name, score in environment.scores().items()}
        for name, steps in history.items():
            values = torch.stack(steps)
            figures[name] = (values.mean() if values.is_floating_point() else values.sum().float()).to(self.device)
        return rollout, figures

    @torch.inference_mode()
    def restart_all(self, group: int) -> None:
        """Every `group` worlds in turn get one and the same start."""
        with self.environment.dice.shared(group):
            self._take(self.environment.reset())
        self.state = torch.zeros_like(self.state)

    def tensors(self) -> dict[str, Tensor]:
        """The live tensors that the next rollout starts from."""
        return self.signals | {"state": self.state, "privileged": self.privileged, "estimated": self.estimated}

    def _carry_out(self, seen: Observation, draw: Draw, waiting: Tensor) -> list[Step]:
        """Worlds that had ended restart only on the chunk's last step, so that an episode begins with a plan."""
        policy, environment = self.agent.policy, self.environment
        actions, steps = self.agent.actor.chunk_of(draw.action).unbind(dim=1), list[Step]()
        for action in actions:
            if steps:
                seen = policy.observe(self._signals(steps[-1]), self.state)
            commands, state = policy.act(seen, action, draw.estimate)
            commands = {name: value.to(environment.device) for name, value in commands.items()}
            if self.restarts and len(actions) == 1:
                steps.append(environment.step(commands))
            else:
                last = self.restarts and len(steps) == len(actions) - 1
                steps.append(environment.step(commands, waiting if last else self._never))
            self.state = state * ~steps[-1].fresh[:, None].to(self.device)
        return steps

    def _signals(self, step: Step) -> dict[str, Tensor]:
        return {name: step.signals[name].to(self.device) for name in self.agent.policy.inputs}

    def _take(self, step: Step) -> None:
        self.signals = self._signals(step)
        self.privileged = self.environment.privileged().to(self.device)
        self.estimated = self.environment.estimated().to(self.device)


def _any(flags: Iterable[Tensor]) -> Tensor:
    return functools.reduce(torch.logical_or, flags)
