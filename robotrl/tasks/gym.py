"""Any Gymnasium environment with Box spaces, as a task."""

import functools
import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, cast

import gymnasium
import numpy as np
import torch
from torch import Tensor

from robotrl.engines import CPU
from robotrl.errors import InputError, unknown
from robotrl.networks.act import BoxAction
from robotrl.networks.observe import Observer, Reading
from robotrl.robots.description import GYM, Robot
from robotrl.robots.scene import Scene
from robotrl.robots.symmetry import SCALAR, Mirror
from robotrl.settings import Bounds, Positive
from robotrl.tasks.episodes import Episodes, Step
from robotrl.tasks.randomization import Variation
from robotrl.tasks.task import Task

MODULES_VARIABLE = "ROBOTRL_GYM_MODULES"
UNTIMED_STEPS = 1000  # for an environment that has no time limit of its own


@dataclass(frozen=True)
class GymTask(Task):
    """Observations and actions are flattened. `gym_task` makes a subclass for each environment."""

    kind: ClassVar[str] = GYM
    observation_size: ClassVar[int]
    action_space: ClassVar[gymnasium.spaces.Box]
    recipes: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "train": {
            "steps": 1_000_000,
            "envs": 64,
            "ppo": {
                "hidden": (64, 64),
                "rollout_steps": 64,
                "epochs": 8,
                "minibatches": 8,
                "learning_rate": 1e-3,
                "discount": 0.99,
                "trace": 0.95,
                "entropy_weight": 0,
                "deviation": 0.6,
            },
        },
        "finetune": {
            "steps": 1_000_000,
            "envs": 64,
            "noise": (0.1, 0.24),
            "ppo": {"rollout_steps": 32, "discount": 0.99, "trace": 0.95},
        },
    }

    def simulate(
        self,
        robot: Robot,
        worlds: int,
        seed: int,
        randomization: Variation | None = None,
        sim: str = "mujoco",
        device: torch.device = CPU,
        max_contacts: int | None = None,
        scene: Scene | None = None,
    ) -> "GymEnvironment":
        self.require_fit(robot)
        return GymEnvironment(self, worlds, seed)

    def observe(self, robot: Robot) -> Observer:
        return Observer([], [Reading("observation", SCALAR * self.observation_size)], history=1, estimate=Mirror())

    def act(self, robot: Robot) -> BoxAction:
        return BoxAction(self.action_space.low.ravel().astype(float), self.action_space.high.ravel().astype(float))

    def privileged(self, world: SimpleNamespace) -> list[tuple[Tensor, Mirror]]:
        return [(world.observation, SCALAR * self.observation_size)]


def gym_task(name: str) -> type[GymTask]:
    """Gymnasium would import the module of "module:Id", which a name from a file must not cause."""
    name = name.rpartition(":")[2]
    for wanted in filter(None, os.environ.get(MODULES_VARIABLE, "").split(",")):
        try:
            importlib.import_module(wanted.strip())
        except (ImportError, TypeError, ValueError) as error:
            raise InputError(f"cannot import {wanted!r} for its Gymnasium environments: {error}") from error
    if name not in gymnasium.registry:
        problem = unknown("Gymnasium environment", name, gymnasium.registry)
        raise InputError(f"{problem} (if a package registers it, name that in {MODULES_VARIABLE})")
    return _task_class(name)


@functools.cache
def _task_class(environment_id: str) -> type[GymTask]:
    with _make(environment_id) as sample:
        observations, actions = cast(tuple[Any, Any], (sample.observation_space, sample.action_space))
        period = getattr(sample.unwrapped, "dt", None)
        hz = 1 / float(period) if isinstance(period, Real) and period else sample.metadata.get("render_fps") or 50
        steps = sample.spec and sample.spec.max_episode_steps
    if not (isinstance(observations, gymnasium.spaces.Box) and isinstance(actions, gymnasium.spaces.Box)):
        kinds = f"{type(observations).__name__} observations and {type(actions).__name__} actions"
        raise InputError(f"{environment_id} has {kinds}; both must be Box")

    @dataclass(frozen=True)
    class Registered(GymTask):
        name: ClassVar[str] = environment_id
        observation_size: ClassVar[int] = int(np.prod(observations.shape))
        action_space: ClassVar[gymnasium.spaces.Box] = actions

        control_hz: Annotated[float, Bounds(1, 10_000)] = float(np.clip(round(hz, 6), 1, 10_000))
        episode_seconds: Positive = (steps or UNTIMED_STEPS) / control_hz

    return Registered


def _make(name: str, steps: int | None = None) -> gymnasium.Env:
    try:
        return gymnasium.make(name, max_episode_steps=steps, disable_env_checker=True)
    except (gymnasium.error.Error, ImportError, TypeError) as error:  # the last, for one that needs arguments
        raise InputError(f"cannot make {name}: {error}") from error


class GymEnvironment(Episodes):
    """The environments are stepped in turn, in this process. They cannot be saved, so a resumed run restarts them."""

    task: GymTask

    def __init__(self, task: GymTask, worlds: int, seed: int) -> None:
        super().__init__(task, worlds, CPU, seed)
        self.environments = [_make(task.name, task.usual_steps) for _ in range(worlds)]
        self.world = SimpleNamespace(observation=torch.zeros(worlds, task.observation_size))
        self._returns, self._last_returns = torch.zeros(2, worlds)

    def scores(self) -> dict[str, Tensor]:
        return {"return": self._last_returns.mean()}

    def tensors(self) -> dict[str, Tensor]:
        return {"last_returns": self._last_returns}

    def resumed(self) -> None:
        self.ended.fill_(True)

    def _idle_commands(self) -> Mapping[str, Tensor]:
        return {"action": torch.zeros(self.worlds, self.task.action_space.low.size)}

    def _advance(self, commands: Mapping[str, Tensor], fresh: Tensor) -> Step:
        space, observations = self.task.action_space, self.world.observation.numpy().copy()
        actions = commands["action"].numpy().reshape(-1, *space.shape)
        if not np.issubdtype(space.dtype, np.floating):
            actions = actions.round()
        actions = actions.astype(space.dtype).clip(space.low, space.high)  # a bound may have no exact float32
        outcomes = np.zeros((self.worlds, 3), np.float32)
        seeds = self.dice.uniform((0, 2**24), self.worlds).long()
        for world in np.flatnonzero(fresh):
            observations[world] = np.ravel(self.environments[world].reset(seed=int(seeds[world]))[0])
        for world in np.flatnonzero(~self.ended):
            observation, reward, terminated, truncated, _ = self.environments[world].step(actions[world])
            observations[world] = np.ravel(observation)
            outcomes[world] = np.asarray(reward).sum(), terminated, truncated

        observed, (reward, terminated, truncated) = torch.from_numpy(observations), torch.from_numpy(outcomes).T
        diverged = ~(observed.sum(dim=1) + reward).isfinite()
        self.world.observation, reward = observed.masked_fill(diverged[:, None], 0), reward.masked_fill(diverged, 0)
        failures = {"terminated": (terminated > 0) & ~diverged, "diverged": diverged}
        failed = (terminated > 0) | diverged
        timed_out = (truncated > 0) & ~failed
        self._returns.add_(reward).mul_(~fresh)
        self._last_returns.copy_(torch.where(failed | timed_out, self._returns, self._last_returns))
        signals = {"observation": self.world.observation}
        return Step(signals, {"environment": reward}, failures, reward, failed, timed_out, fresh, disturbed=fresh)
