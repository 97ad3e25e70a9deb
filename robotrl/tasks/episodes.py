"""What a learner steps: commands in; signals, rewards and the ends of episodes out."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.robots.symmetry import Mirror
from robotrl.runtime.signals import PRIVILEGED
from robotrl.tasks.dice import Dice
from robotrl.tasks.starts import Start, StartBuffer

if TYPE_CHECKING:
    from robotrl.tasks.task import Task

AnyState = TypeVar("AnyState", bound=Any)


@dataclass
class Step:
    signals: dict[str, Tensor]
    rewards: dict[str, Tensor]
    failures: dict[str, Tensor]
    reward: Tensor
    failed: Tensor
    timed_out: Tensor
    fresh: Tensor  # the first observation of an episode: this step ignored its commands, and earned nothing
    # Fresh, shoved or newly commanded. Such luck would drown the effect of an action, so a learner skips the step.
    disturbed: Tensor
    succeeded: Tensor | None = None  # the episode ended here, and passed the task's success test, if it has one
    privileged: Callable[[], Tensor] | None = None  # gives the critic's input, until the next step

    def read(self, names: Iterable[str]) -> dict[str, Tensor]:
        """Those signals. Only a teacher asks for what the critic sees."""
        return {
            name: self.privileged() if name == PRIVILEGED and self.privileged else self.signals[name] for name in names
        }


class Episodes(ABC):
    """The step that ends an episode shows its true last state. The next step restarts that world and is `fresh`.

    So a time-out can be bootstrapped from the right state, and nothing is observed twice. Unless an engine asks
    for sparse rows, a step reads no value back from the device and has no shape that depends on data.
    """

    world: Any  # the true state, as the task reads it
    engine: Any = None  # where the physics is one of ours
    starts: StartBuffer | None = None  # of `snapshot`s, which a share of the episodes begin from
    # Signals that only training gives, to tell the policy's terms where an episode has begun. Zeros mean as usual.
    cues: tuple[str, ...] = ()

    def __init__(self, task: "Task", worlds: int, device: torch.device, seed: int) -> None:
        self.task, self.worlds, self.device = task, worlds, device
        self.dice = Dice(seed, device)
        self.ended = torch.ones(worlds, dtype=torch.bool, device=device)

    def reset(self) -> Step:
        self.ended.fill_(True)
        return self.step(self._idle_commands())

    def step(self, commands: Mapping[str, Tensor], restart: Tensor | None = None) -> Step:
        """With `restart`, only those of the ended worlds start again. The others wait, and earn nothing."""
        fresh = self.ended.clone() if restart is None else self.ended & restart
        step = self._advance(commands, fresh)
        step.privileged = self.privileged
        if restart is None:
            torch.logical_or(step.failed, step.timed_out, out=self.ended)
            return step
        running = fresh | ~self.ended
        self.ended.copy_(step.failed | step.timed_out | ~running)
        return dataclasses.replace(
            step,
            failures={cause: met & running for cause, met in step.failures.items()},
            reward=step.reward * running,
            failed=step.failed & running,
            timed_out=step.timed_out & running,
            succeeded=None if step.succeeded is None else step.succeeded & running,
        )

    def privileged(self) -> Tensor:
        """The critic's input after the latest step."""
        return torch.cat([values for values, _ in self.task.privileged(self.world)], dim=1)

    def privileged_mirror(self) -> Mirror:
        return sum((mirror for _, mirror in self.task.privileged(self.world)), Mirror())

    def estimated(self) -> Tensor:
        """The truth of what the observer's `estimate` describes."""
        return torch.zeros(self.worlds, 0, device=self.device)

    @property
    def symmetric(self) -> bool:
        """Whether the mirrors of the observer, the actuator and the critic's input are those of the physics."""
        return False

    def scores(self) -> dict[str, Tensor]:
        """Figures of the latest episodes, for the training's log."""
        return {}

    def snapshot(self) -> Start:
        """What an episode needs to begin where each world is now. It may share the worlds' memory."""
        raise InputError(f"episodes of {self.task.name} cannot begin from snapshots")

    def resumed(self) -> None:  # noqa: B027
        """Told when `tensors` have been filled from a checkpoint."""

    def stagger(self) -> None:  # noqa: B027
        """Cut the present episodes short by differing amounts, if they would otherwise all end together."""

    def set_progress(self, share: float) -> None:  # noqa: B027
        """Told before each rollout how much of the training is done, for a curriculum."""

    def unsound(self) -> Tensor:
        """Whether `check` would raise, as one boolean on the device."""
        return self.ended.new_zeros(()) if self.engine is None else self.engine.dropped

    def check(self) -> None:
        """Raise if the simulation has been unsound. It waits for the device, so call it seldom."""
        if self.engine is not None:
            self.engine.check()

    @abstractmethod
    def tensors(self) -> dict[str, Tensor]:
        """The live tensors that, with the dice, decide every later step."""

    @abstractmethod
    def _idle_commands(self) -> Mapping[str, Tensor]:
        """Any commands of the right shapes."""

    @abstractmethod
    def _advance(self, commands: Mapping[str, Tensor], fresh: Tensor) -> Step:
        """Restart the `fresh` worlds, and step all."""

    def _simulation_tensors(self) -> dict[str, Tensor]:
        """The engine's and the world's part of `tensors`."""
        engine = {f"engine.{name}": tensor for name, tensor in self.engine.tensors().items()}
        return engine | {f"world.{name}": getattr(self.world, name) for name in self.world.CARRIED}

    def _start(self, usual: Start) -> Start:
        """What the restarting worlds begin from. `usual` has the names of a `snapshot`."""
        return usual if self.starts is None else self.starts.mixed(usual, self.dice)

    def _judge(self, diverged: Tensor, fresh: Tensor) -> tuple[dict[str, Tensor], dict[str, Tensor], Tensor, Tensor]:
        """A step's `rewards`, `failures`, `reward` and `failed`."""
        rewards = self.task.rewards(self.world)
        failures = {cause: met & ~diverged for cause, met in self.task.failures(self.world).items()}
        failures["diverged"] = diverged
        failed = torch.stack(list(failures.values())).any(dim=0)
        # A floor at zero, so that ending an episode never pays.
        reward = torch.stack(list(rewards.values())).sum(dim=0).clamp(min=0) * ~(failed | fresh)
        return rewards, failures, reward, failed


def tamed(state: AnyState, may_look: bool) -> AnyState:
    """Zeros for worlds that blew up, so that nothing of theirs reaches a network or a statistic."""
    if may_look and not state.diverged.any():
        return state
    values = {name: x for name, x in vars(state).items() if name != "diverged" and x is not None}
    return dataclasses.replace(
        state, **{name: x.masked_fill(state.diverged.view(-1, *[1] * (x.dim() - 1)), 0) for name, x in values.items()}
    )
