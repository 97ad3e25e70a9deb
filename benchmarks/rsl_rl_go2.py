"""A Go2 policy as a user of legged_gym would bring one: their observations, pose and action scale, and rsl_rl's PPO.

Only the simulation is ours. Nothing here uses the code of `robotrl adopt`, which is to be proved against it.
"""

import contextlib
import io
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict
from torch import Tensor

from robotrl.networks.gait import stepping
from robotrl.robots.description import Robot, load_robot
from robotrl.runtime.policy import Policy
from robotrl.tasks.dice import Dice
from robotrl.tasks.walk import Walk, WalkWeights
from robotrl.tasks.world import World

JOINTS = [f"{leg}_{part}_joint" for part in ("hip", "thigh", "calf") for leg in ("FL", "FR", "RL", "RR")]
DEFAULT_POS = [0.1, -0.1, 0.1, -0.1, 0.8, 0.8, 1.0, 1.0, -1.5, -1.5, -1.5, -1.5]
KP, KD, ACTION_SCALE = 32.0, 0.8, 0.25
WORLDS, ROLLOUT_STEPS = 512, 16
DEVIATION = 0.3  # of the actions, while imitating and at the start of PPO
IMITATED_STEPS, IMITATION_EPOCHS, CRITIC_ITERATIONS = 600, 12, 30
STEP_HEIGHT, GAIT_HZ = 0.055, 3.0
TWISTING_FRICTION = 0.01  # metres; rubber feet have some, and this policy has no integral term to make up for it


@dataclass(frozen=True)
class Trot(Walk):
    """`walk`, for a policy with no clock and no memory."""

    def commands(self, dice: Dice, rows: int) -> Tensor:
        # Turning on the spot is hardest without a clock: the feet stay down, and the body only twists.
        commands, turning = super().commands(dice, rows), dice.chance(0.3, rows, 1)
        spin = commands[:, 2:].sign() * dice.uniform((0.4, 1.2), rows, 1) * self.yaw_rate
        return torch.where(turning, torch.nn.functional.pad(spin, (2, 0)), commands)

    def rewards(self, world: World) -> dict[str, Tensor]:
        rewards, error = super().rewards(world), world.eased[:, :3] - world.base_twist
        height, speed = world.foot_height / STEP_HEIGHT, world.foot_vel[..., 2] / STEP_HEIGHT
        # One diagonal pair's height over the other's should circle with its rate of change, at whatever phase.
        lead, rate = height @ world.swing_sign / 2, speed @ world.swing_sign / (4 * torch.pi * GAIT_HZ)
        wanted_lift = torch.relu(lead[:, None] * world.swing_sign)
        swing = (torch.hypot(lead, rate) - stepping(world.eased)[:, 0]).abs()
        del rewards["drift"]
        return rewards | {
            "velocity": -(5 * error[:, 0].abs() + 5 * error[:, 1].abs()),
            "yaw_rate": -3 * error[:, 2].abs(),
            "gait": -2.5 * swing - 2 * (height - wanted_lift).abs().mean(dim=1),
        }


def robot_with_their_motors(folder: Path) -> Robot:
    shutil.copytree(load_robot("go2").folder, folder, dirs_exist_ok=True)
    values = yaml.safe_load((folder / "robot.yaml").read_text())
    for name, position in zip(JOINTS, DEFAULT_POS, strict=True):
        values["joints"][name] = {"default_pos": position, "kp": KP, "kd": KD}
    (folder / "robot.yaml").write_text(yaml.safe_dump(values, sort_keys=False))
    return Robot(folder)


def rotated_back(quat: Tensor, vector: Tensor) -> Tensor:
    twice = 2 * torch.linalg.cross(vector, quat[:, 1:])
    return vector + quat[:, :1] * twice + torch.linalg.cross(twice, quat[:, 1:])


class LeggedGym(VecEnv):
    def __init__(self, robot: Robot, worlds: int, seed: int) -> None:
        task = Trot(standing_share=0.15, command_seconds=2.0, weights=WalkWeights(alive=11.0))
        scene = task.scene(robot)
        scene.model.geom_condim[:], scene.model.geom_friction[:, 1] = 4, TWISTING_FRICTION
        self.environment: Any = task.simulate(robot, worlds, seed, scene=scene)
        self.num_envs, self.num_actions, self.device, self.cfg = worlds, len(JOINTS), "cpu", {}
        self.order = torch.tensor([robot.joints.index(name) for name in JOINTS])
        self.default_pos, self.reward = torch.tensor(DEFAULT_POS), torch.zeros(worlds)
        self._observe(self.environment.reset(), torch.zeros(worlds, len(JOINTS)))

    def get_observations(self) -> TensorDict:
        return self.observations

    def targets(self, actions: Tensor) -> Tensor:
        return self.default_pos + ACTION_SCALE * actions.clamp(-100, 100)

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Tensor]]:
        step = self.environment.step({"joint_pos_target": self.targets(actions)[:, self.order.argsort()]})
        self._observe(step, actions.clamp(-100, 100) * ~step.fresh[:, None])
        # A restart, a shove or a new command is luck: it passes for a time-out that earns what the last step did.
        self.reward = torch.where(step.disturbed, self.reward, step.reward / 50)
        timed_out = step.timed_out | step.disturbed
        return self.observations, self.reward, step.failed | timed_out, {"time_outs": timed_out}

    def _observe(self, step: Any, last_action: Tensor) -> None:
        self.last, signals = step, step.signals
        terms = [
            signals["imu_gyro"] * 0.25,
            rotated_back(signals["imu_quat"], torch.tensor([0.0, 0.0, -1.0]).expand(self.num_envs, 3)),
            signals["velocity_command"] * torch.tensor([2.0, 2.0, 0.25]),
            signals["joint_pos"][:, self.order] - self.default_pos,
            signals["joint_vel"][:, self.order] * 0.05,
            last_action,
        ]
        groups = {"actor": torch.cat(terms, dim=1).clamp(-100, 100), "critic": self.environment.privileged()}
        self.observations = TensorDict(groups, batch_size=[self.num_envs])


def make_runner(gym: LeggedGym) -> OnPolicyRunner:
    network = {"class_name": "MLPModel", "activation": "elu", "obs_normalization": True}
    spread = {"class_name": "GaussianDistribution", "init_std": DEVIATION}
    settings = {
        "num_steps_per_env": ROLLOUT_STEPS,
        "save_interval": 10**9,
        "check_for_nan": False,
        "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
        "actor": network | {"hidden_dims": [128, 128], "distribution_cfg": spread},
        "critic": network | {"hidden_dims": [128, 64]},
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": 2,
            "num_mini_batches": 4,
            "gamma": 0.96,
            "lam": 0.85,
            "entropy_coef": 0.005,
            "learning_rate": 2e-3,
            "schedule": "fixed",
        },
    }
    with contextlib.redirect_stdout(io.StringIO()):
        return OnPolicyRunner(gym, settings)


def imitate(gym: LeggedGym, actor: Any) -> None:
    """A start for the actor, from `go2-walk` driving with noise. It must tell that policy's phase from the legs."""
    teacher, seen, wanted = Policy("go2-walk"), [], []
    teacher.reset(gym.num_envs)
    for _ in range(IMITATED_STEPS):
        teacher.state[gym.last.fresh.numpy()] = 0
        target = teacher.step({name: values.numpy() for name, values in gym.last.signals.items()})["joint_pos_target"]
        seen.append(gym.observations["actor"])
        wanted.append((torch.from_numpy(target)[:, gym.order] - gym.default_pos) / ACTION_SCALE)
        gym.step(wanted[-1] + DEVIATION * torch.randn_like(wanted[-1]))
    actor.obs_normalizer.update(torch.cat(seen))
    actor.obs_normalizer.until = 0
    inputs, actions = actor.obs_normalizer(torch.cat(seen)), torch.cat(wanted)
    batches = [rows for _ in range(IMITATION_EPOCHS) for rows in torch.randperm(len(inputs)).split(512)]
    optimizer = torch.optim.Adam(actor.mlp.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=len(batches))
    for rows in batches:
        optimizer.zero_grad()
        torch.nn.functional.smooth_l1_loss(actor.mlp(inputs[rows]), actions[rows], beta=0.2).backward()
        optimizer.step()
        schedule.step()
    optimizer.zero_grad()


def train(robot: Robot, steps: int, seed: int) -> OnPolicyRunner:
    torch.manual_seed(seed)
    gym = LeggedGym(robot, WORLDS, seed)
    runner = make_runner(gym)
    ppo = runner.alg
    imitate(gym, ppo.actor)
    ppo.actor.requires_grad_(False)
    runner.learn(CRITIC_ITERATIONS)
    ppo.actor.requires_grad_(True)
    ppo.schedule, ppo.learning_rate = "adaptive", 1e-4
    iterations = steps // (WORLDS * ROLLOUT_STEPS)
    for done in range(iterations):
        ppo.desired_kl = 0.02 * (1.05 - done / iterations)
        runner.learn(1)
        if done % 25 == 0:
            terms = ", ".join(f"{name} {values.mean():.2f}" for name, values in gym.last.rewards.items())
            print(f"{done}/{iterations}: deviation {ppo.actor.output_std.mean():.2f}; {terms}", flush=True)
    return runner


@torch.no_grad()
def record(runner: OnPolicyRunner, robot: Robot, path: Path, steps: int = 1000) -> None:
    """One robot under the torch policy, with its joints in the trainer's order."""
    gym, policy, rows = LeggedGym(robot, 1, seed=1234), runner.get_inference_policy(), []
    for _ in range(steps):
        actions = policy(gym.observations)
        row = {name: x[:, gym.order] if name.startswith("joint_") else x for name, x in gym.last.signals.items()}
        row |= {"observation": gym.observations["actor"], "action": actions, "start": gym.last.fresh}
        rows.append(row | {"joint_pos_target": gym.targets(actions)})
        gym.step(actions)
    np.savez(path, joint_names=JOINTS, **{name: torch.cat([row[name] for row in rows]).numpy() for name in rows[0]})
