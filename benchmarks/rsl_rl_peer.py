"""rsl_rl's PPO, with its usual settings for legged robots, on our environment.

It gets the same observations, stride, privileged critic input and rewards. It has no head that estimates speed, so
its drift term takes the commanded speed for the true one, and only the gyro's part of that term works.
"""

import contextlib
import io
import time
from pathlib import Path
from typing import Any

import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from torch import Tensor, nn

from robotrl.engines import make_engine
from robotrl.export.proof import describe_policy, export_policy
from robotrl.learn.machine import one_torch_thread
from robotrl.networks.act import JointTargets
from robotrl.networks.observe import Observation
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import load_robot
from robotrl.robots.scene import training_scene
from robotrl.tasks.environment import Environment, Step
from robotrl.tasks.randomization import Randomization
from robotrl.tasks.walk import Walk

ROLLOUT_STEPS = 24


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
    def __init__(self, environment: Environment, policy: PeerPolicy) -> None:
        self.environment, self.policy = environment, policy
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
        # To rsl_rl, the step that restarts a world is an episode of its own, which times out.
        timed_out = step.timed_out | step.fresh
        reward = step.reward / self.environment.task.control_hz  # legged_gym scales rewards by the period too
        return self._observations, reward, step.failed | timed_out, {"time_outs": timed_out}

    def _observe(self, step: Step, state: Tensor) -> None:
        self._seen = self.policy.observe(step.signals, state)
        groups = {"actor": self._seen.features, "critic": self.environment.privileged()}
        self._observations = TensorDict(groups, batch_size=[self.num_envs])


class Peer:
    def __init__(self, worlds: int, seed: int) -> None:
        torch.manual_seed(seed)
        self.robot, self.task, self.worlds = load_robot("go2"), Walk(), worlds
        engine = make_engine("mujoco", training_scene(self.robot, self.task.timestep), worlds, self.task.control_hz)
        self.policy = PeerPolicy(self.task.observe(self.robot), nn.Identity(), nn.Identity(), JointTargets(self.robot))
        environment = PeerEnvironment(Environment(self.task, engine, Randomization(), seed), self.policy)
        with contextlib.redirect_stdout(io.StringIO()):
            self.runner = OnPolicyRunner(environment, usual_settings())
        self.steps, self.seconds = 0, 0.0

    def train_until(self, seconds: float) -> None:
        while self.seconds < seconds:
            began = time.perf_counter()
            self.runner.learn(1)
            self.seconds += time.perf_counter() - began
            self.steps += self.worlds * ROLLOUT_STEPS

    def export(self, path: Path) -> None:
        self.policy.network = PeerNetwork(self.runner.alg.get_policy().as_jit().eval())
        export_policy(self.policy, self.robot, self.task, describe_policy(self.robot, self.task, {}, 0), path)
