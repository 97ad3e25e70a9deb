"""Collecting experience, and turning its rewards into advantages."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from robotrl.engines.graphs import Graphs
from robotrl.learn.agent import Agent
from robotrl.networks.actor import Draw
from robotrl.networks.observe import Observation
from robotrl.runtime.signals import PRIVILEGED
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
    continues: Tensor  # 0 for a step after which the policy's state was zeroed
    memory: Tensor  # a learned memory's state, before the first step only
    advice: Tensor  # a teacher's action; no columns without one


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
        graphs: Graphs | None = None,
    ) -> None:
        self.environment, self.agent, self.number_type, self.generator = environment, agent, number_type, generator
        worlds, self.device = environment.worlds, agent.weights.device
        self.state = torch.zeros(worlds, agent.policy.state_size, device=self.device)
        self.graphs = graphs or Graphs()
        # These change only in place, as a replayed step needs.
        self.signals = {name: values.clone() for name, values in self._signals(first).items()}
        self.privileged = environment.privileged().to(self.device, copy=True)
        self.estimated = environment.estimated().to(self.device, copy=True)
        self._row = torch.zeros(1, dtype=torch.int64, device=self.device)
        self._never = torch.zeros_like(environment.ended)
        self.restarts = True  # otherwise a world that ends waits for `restart_all`

        def buffer(*shape: int, steps: int = steps, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(steps, worlds, *shape, dtype=dtype, device=self.device)

        self.rollout = Rollout(
            features=buffer(len(agent.policy.features)),
            privileged=buffer(self.privileged.shape[1], steps=steps + 1),
            estimated=buffer(self.estimated.shape[1]),
            action=buffer(agent.actor.sample_size),
            log_likelihood=buffer(),
            reward=buffer(),
            failed=buffer(dtype=torch.bool),
            valid=buffer(),
            succeeded=buffer(dtype=torch.bool),
            continues=buffer(),
            memory=buffer(agent.memory.state_size if agent.memory else 0, steps=1),
            advice=buffer(0),
        )

    @torch.inference_mode()
    def collect(self) -> tuple[Rollout, dict[str, Tensor]]:
        """The rollout, with each reward term's mean and the count of each way that episodes ended."""
        rollout, step = self.rollout, self.graphs.repeated(self._step)
        self._row.zero_()
        rollout.memory[0] = self.agent.policy.learned(self.state)
        names, totals = step()
        totals = totals.clone()
        for _ in range(1, len(rollout.reward)):
            totals += step()[1]
        rollout.privileged[-1] = self.privileged
        figures = {"reward": rollout.reward.mean()}
        figures |= {name: score.to(self.device) for name, score in self.environment.scores().items()}
        samples = rollout.reward.numel() * self.agent.actor.chunk
        for name, total in zip(names, totals.to(self.device), strict=True):
            figures[name] = total / samples if name.startswith("reward/") else total
        return rollout, figures

    @torch.inference_mode()
    def restart_all(self, group: int) -> None:
        """Every `group` worlds in turn get one and the same start."""
        with self.environment.dice.shared(group):
            self._take(self.environment.reset())
        self.state.zero_()

    def tensors(self) -> dict[str, Tensor]:
        """The live tensors that the next rollout starts from."""
        return self.signals | {"state": self.state, "privileged": self.privileged, "estimated": self.estimated}

    def _step(self) -> tuple[list[str], Tensor]:
        """Fill the rollout's next row. Returns the names and sums of the reward terms and of the ways to end."""
        policy = self.agent.policy
        seen = policy.observe(self.signals | {PRIVILEGED: self.privileged}, self.state)
        inputs, seen = policy.recall(seen, self.state, self.number_type)
        draw = self.agent.actor.sample(inputs, self.generator)
        self._store(features=seen.features, privileged=self.privileged, estimated=self.estimated)
        waiting = self.environment.ended.clone()
        chunk = self._carry_out(seen, draw, waiting)
        self._store(
            action=draw.action,
            log_likelihood=draw.log_likelihood,
            reward=functools.reduce(torch.add, (step.reward for step in chunk)) / len(chunk),
            failed=_any(step.failed for step in chunk),
            valid=~_any([waiting, *(step.disturbed for step in chunk)]),
            succeeded=_any([self._never, *(step.succeeded for step in chunk if step.succeeded is not None)]),
        )
        if policy.memory:
            self._store(continues=~chunk[-1].fresh)
        self._row += 1
        self._take(chunk[-1])
        terms = [_terms(step) for step in chunk]
        sums = torch.stack([values for each in terms for values in each.values()]).sum(dim=1)
        return list(terms[0]), sums.view(len(chunk), -1).sum(dim=0).float()

    def _store(self, **columns: Tensor) -> None:
        for name, values in columns.items():
            column = getattr(self.rollout, name)
            column.index_copy_(0, self._row, values.to(column)[None])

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
            torch.mul(state, ~steps[-1].fresh[:, None].to(self.device), out=self.state)
        return steps

    def _signals(self, step: Step) -> dict[str, Tensor]:
        return {name: step.signals[name].to(self.device) for name in self._inputs() if name != PRIVILEGED}

    def _inputs(self) -> tuple[str, ...]:
        return (*self.agent.policy.inputs, *self.environment.cues)

    def _take(self, step: Step) -> None:
        for name, values in self.signals.items():
            values.copy_(step.signals[name])
        self.privileged.copy_(self.environment.privileged())
        self.estimated.copy_(self.environment.estimated())


def _terms(step: Step) -> dict[str, Tensor]:
    ends = step.failures | {"timed_out": step.timed_out}
    return {f"reward/{name}": x for name, x in step.rewards.items()} | {f"ended/{name}": x for name, x in ends.items()}


def _any(flags: Iterable[Tensor]) -> Tensor:
    return functools.reduce(torch.logical_or, flags)
