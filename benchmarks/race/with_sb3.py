"""Stable-Baselines3's PPO on our Gymnasium adapter: its default settings, with the `VecNormalize` that it recommends.

Its default rollout of 2,048 samples is shared among 64 worlds, since a step of one world costs the adapter as much as a
step of many. It gets our observations, rewards and curriculum, and has no critic with inputs of its own.
"""

import copy
from typing import Any

import numpy as np
import torch
from pacing import pace
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from torch import Tensor, nn

from robotrl.learn.machine import one_torch_thread
from robotrl.learn.recipe import Recipe
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import Robot
from robotrl.tasks.task import Task
from robotrl.tasks.vector_env import TaskVectorEnv

ROLLOUT, WORLDS = 2048, 64


class Worlds(VecEnv):
    """Gymnasium restarts a world in a step of its own. Here that is an episode which is cut off where it began."""

    def __init__(self, adapter: TaskVectorEnv) -> None:
        self.adapter, self.rewards = adapter, list[float]()
        super().__init__(adapter.num_envs, adapter.single_observation_space, adapter.single_action_space)

    def reset(self) -> np.ndarray:
        self._seen, _ = self.adapter.reset(seed=self._seeds[0])
        self.adapter.episodes.stagger()
        self._restarting = np.zeros(self.num_envs, bool)
        return self._seen

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        with one_torch_thread():
            seen, rewards, terminated, truncated, _ = self.adapter.step(self._actions)
        done, infos = terminated | truncated | self._restarting, [dict[str, Any]() for _ in seen]
        for world in np.flatnonzero(done):
            last = self._seen if self._restarting[world] else seen
            infos[world] = {"terminal_observation": last[world], "TimeLimit.truncated": not terminated[world]}
        self._seen, self._restarting = seen, terminated | truncated
        self.rewards.append(float(rewards.mean()))
        return seen, rewards, done, infos

    def close(self) -> None:
        self.adapter.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.adapter, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.adapter, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        return [getattr(self.adapter, method_name)(*arguments, **keywords)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs


class MeanAction(nn.Module):
    def __init__(self, learner: PPO, scaled: VecNormalize) -> None:
        super().__init__()
        self.mean, self.clip = torch.tensor(scaled.obs_rms.mean).float(), scaled.clip_obs
        self.deviation = torch.tensor(scaled.obs_rms.var + scaled.epsilon).sqrt().float()
        self.layers = copy.deepcopy(nn.Sequential(learner.policy.mlp_extractor.policy_net, learner.policy.action_net))

    def forward(self, features: Tensor) -> tuple[Tensor, None]:
        return self.layers(((features - self.mean) / self.deviation).clamp(-self.clip, self.clip)).clamp(-1, 1), None


class Peer:
    def __init__(self, robot: Robot, task: Task, seed: int) -> None:
        self.robot, self.task, self.steps = robot, task, 0
        self.curriculum_steps = Recipe.of(task, body=robot).steps
        self.worlds = Worlds(TaskVectorEnv(robot, task, WORLDS, device="cpu"))
        self.scaled = VecNormalize(self.worlds)
        self.learner = PPO("MlpPolicy", self.scaled, n_steps=ROLLOUT // WORLDS, seed=seed, device="cpu")

    def iterate(self) -> float:
        self.worlds.rewards.clear()
        self.worlds.adapter.episodes.set_progress(min(self.steps / self.curriculum_steps, 1.0))
        self.steps = self.learner.learn(ROLLOUT, reset_num_timesteps=False).num_timesteps
        return float(np.mean(self.worlds.rewards))

    def policy(self) -> PolicyModule:
        network = MeanAction(self.learner, self.scaled)
        return PolicyModule(self.task.observe(self.robot), nn.Identity(), network, self.task.act(self.robot))


if __name__ == "__main__":
    pace(Peer)
