"""rsl_rl's PPO, with its usual settings for legged robots, on our environment.

It gets the same observations, stride, privileged critic input and rewards. It has no head that estimates speed, so
its drift term takes the commanded speed for the true one, and only the gyro's part of that term works.
"""

import contextlib
import io
from typing import Any

import torch
from pacing import pace
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from torch import Tensor, nn

from robotrl.learn.machine import one_torch_thread
from robotrl.networks.observe import Observation
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import Robot
from robotrl.tasks.episodes import Episodes, Step
from robotrl.tasks.task import Task

ROLLOUT_STEPS, WORLDS = 24, 1024


def usual_settings() -> dict[str, Any]:
    network = {"class_name": "MLPModel", "hidden_dims": [512, 256, 128], "activation": "elu", "obs_normalization": True}
    return {
        "num_steps_per_env": ROLLOUT_STEPS,
        "save_interval": 10**9,
        "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
        "actor": network | {"distribution_cfg": {"class_name": "GaussianDistribution", "init_std": 1.0}},
        "critic": dict(network),
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": 5,
            "num_mini_batches": 4,
            "clip_param": 0.2,
            "gamma": 0.99,
            "lam": 0.95,
            "entropy_coef": 0.01,
            "learning_rate": 1e-3,
            "schedule": "adaptive",
            "desired_kl": 0.01,
            "rnd_cfg": None,
            "symmetry_cfg": None,
        },
    }


class PeerPolicy(PolicyModule):
    def act(self, seen: Observation, action: Tensor, estimate: Tensor | None) -> tuple[dict[str, Tensor], Tensor]:
        # legged_gym's deviation of 1 goes with 0.25 rad for a unit of action, which is half of ours.
        return super().act(seen, action / 2, seen.known["eased"][:, :2])


class PeerNetwork(nn.Module):
    def __init__(self, actor: nn.Module) -> None:
        super().__init__()
        self.actor = actor

    def forward(self, features: Tensor) -> tuple[Tensor, None]:
        return self.actor(features), None


class PeerEnvironment(VecEnv):
    def __init__(self, environment: Episodes, policy: PeerPolicy) -> None:
        self.environment, self.policy, self.rewards = environment, policy, list[Tensor]()
        self.num_envs, self.num_actions = environment.engine.worlds, len(policy.actuator.mirror)
        self.device, self.cfg = "cpu", {}
        self._observe(environment.reset(), torch.zeros(self.num_envs, policy.state_size))

    def get_observations(self) -> TensorDict:
        return self._observations

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Tensor]]:
        with one_torch_thread():
            commands, state = self.policy.act(self._seen, actions, None)
            step = self.environment.step(commands)
            self._observe(step, state * ~step.fresh[:, None])
        self.rewards.append(step.reward)
        # To rsl_rl, the step that restarts a world is an episode of its own, which times out.
        timed_out = step.timed_out | step.fresh
        reward = step.reward / self.environment.task.control_hz  # legged_gym scales rewards by the period too
        return self._observations, reward, step.failed | timed_out, {"time_outs": timed_out}

    def _observe(self, step: Step, state: Tensor) -> None:
        self._seen = self.policy.observe(step.signals, state)
        groups = {"actor": self._seen.features, "critic": self.environment.privileged()}
        self._observations = TensorDict(groups, batch_size=[self.num_envs])


class Peer:
    def __init__(self, robot: Robot, task: Task, seed: int) -> None:
        torch.manual_seed(seed)
        self.parts = PeerPolicy(task.observe(robot), nn.Identity(), nn.Identity(), task.act(robot))
        self.worlds = PeerEnvironment(task.simulate(robot, WORLDS, seed, sim="mujoco"), self.parts)
        with contextlib.redirect_stdout(io.StringIO()):
            self.runner = OnPolicyRunner(self.worlds, usual_settings())
        self.steps = 0

    def iterate(self) -> float:
        self.worlds.rewards.clear()
        self.runner.learn(1)
        self.steps += WORLDS * ROLLOUT_STEPS
        return torch.stack(self.worlds.rewards).mean().item()

    def policy(self) -> PolicyModule:
        self.parts.network = PeerNetwork(self.runner.alg.get_policy().as_jit().eval())
        return self.parts


if __name__ == "__main__":
    pace(Peer)
