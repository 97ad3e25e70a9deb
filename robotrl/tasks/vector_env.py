"""Any robot and task as a Gymnasium environment, for other people's learners."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from torch import nn

from robotrl.engines import choose
from robotrl.errors import InputError
from robotrl.networks.observe import Observation
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import Robot, load_robot
from robotrl.tasks import find_task
from robotrl.tasks.episodes import Step
from robotrl.tasks.randomization import Variation
from robotrl.tasks.task import Task

ENVIRONMENT_ID = "robotrl/Task-v0"
SUCCESS = "is_success"


class TaskVectorEnv(VectorEnv):
    """The agent takes the network's place, between the task's own observe and act modules."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        robot: Robot | str | Path,
        task: Task | str,
        num_envs: int = 1,
        *,
        sim: str | None = None,
        device: str | None = None,
        randomization: Variation | None = None,
        max_contacts: int | None = None,
    ) -> None:
        if num_envs < 1:
            raise InputError(f"num_envs must be at least 1, not {num_envs}")
        self.robot = robot if isinstance(robot, Robot) else load_robot(robot)
        if not isinstance(task, Task):
            task = find_task(task, self.robot.name, named_by_user=True)().for_robot(self.robot)
        self.task = task
        self.num_envs = num_envs
        sim, place = choose(sim, device, self.robot.kind)
        self.episodes = task.simulate(
            self.robot, num_envs, seed=0, randomization=randomization, sim=sim, device=place, max_contacts=max_contacts
        )
        self._unused = {name: tensor.clone() for name, tensor in self.episodes.tensors().items()}
        observer, actuator = self.task.observe(self.robot), self.task.act(self.robot)
        self._policy = PolicyModule(observer, nn.Identity(), nn.Identity(), actuator).to(self.episodes.device)
        self._seen: Observation | None = None

        largest = np.finfo(np.float32).max
        self.single_observation_space = Box(-largest, largest, (len(observer.mirror),), np.float32)
        self.single_action_space = Box(-1, 1, (len(actuator.mirror),), np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    @torch.no_grad()
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """One seed serves all worlds, and decides all that follows whatever came before."""
        if options:
            raise InputError(f"reset takes no options, and restarts every world; it was given {', '.join(options)}")
        super().reset(seed=seed)
        for name, tensor in self.episodes.tensors().items():
            tensor.copy_(self._unused[name])
        self.episodes.resumed()
        self.episodes.dice.generator.manual_seed(int(self.np_random.integers(2**32)))
        state = torch.zeros(self.num_envs, self._policy.state_size, device=self.episodes.device)
        return self._observe(self.episodes.reset(), state), {}

    @torch.no_grad()
    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if self._seen is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        actions = np.array(actions, np.float32)
        if actions.shape != self.action_space.shape:
            raise InputError(f"the actions have the shape {actions.shape}, not {self.action_space.shape}")
        if not (finite := np.isfinite(actions).all(axis=1)).all():
            raise InputError(f"the action for world {finite.argmin()} is not finite")
        # The agent estimates nothing, so terms that read the network's estimate are given the truth.
        action, estimate = torch.from_numpy(actions).to(self.episodes.device), self.episodes.estimated()
        commands, state = self._policy.act(self._seen, action, estimate)
        step = self.episodes.step(commands)
        self.episodes.check()
        observations = self._observe(step, state * ~step.fresh[:, None])
        terminated, truncated = _array(step.failed & ~step.fresh), _array(step.timed_out & ~step.fresh)
        infos = {}
        if step.succeeded is not None and (ended := terminated | truncated).any():
            infos = {SUCCESS: _array(step.succeeded) & ended, f"_{SUCCESS}": ended}
        return observations, _array(step.reward), terminated, truncated, infos

    def _observe(self, step: Step, state: torch.Tensor) -> np.ndarray:
        self.episodes.ended &= ~step.fresh  # in Gymnasium an episode cannot end before its first action
        self._seen = self._policy.observe(step.signals, state)
        return _array(self._seen.features)


class TaskEnv(gymnasium.Env):
    """One world of a `TaskVectorEnv`, whose arguments it takes."""

    def __init__(self, robot: Robot | str | Path, task: Task | str, **settings: Any) -> None:
        self.vector = TaskVectorEnv(robot, task, 1, **settings)
        self.observation_space = self.vector.single_observation_space
        self.action_space = self.vector.single_action_space
        self._running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        observations, _ = self.vector.reset(seed=int(self.np_random.integers(2**32)), options=options)
        self._running = True
        return observations[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("no episode is running: call reset")
        observations, rewards, terminated, truncated, infos = self.vector.step(np.asarray(action)[None])
        self._running = not (terminated[0] or truncated[0])
        info = {SUCCESS: bool(infos[SUCCESS][0])} if infos else {}
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info


def _array(values: torch.Tensor) -> np.ndarray:
    """A copy, since learners keep what they are given and may write to it."""
    return values.cpu().numpy().copy()


gymnasium.register(ENVIRONMENT_ID, f"{__name__}:TaskEnv", vector_entry_point=f"{__name__}:TaskVectorEnv")
