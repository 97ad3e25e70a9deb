"""Small trainings and environments."""

import dataclasses
import importlib.util

import pytest
import torch

from robotrl.engines import make_engine
from robotrl.learn.ppo import PpoSettings
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.robots.scene import training_scene
from robotrl.tasks.environment import Environment
from robotrl.tasks.randomization import NO_RANDOMIZATION
from robotrl.tasks.walk import Walk

needs_warp = pytest.mark.skipif(
    importlib.util.find_spec("mujoco_warp") is None, reason="MuJoCo Warp is not installed: pip install '.[warp]'"
)
needs_genesis = pytest.mark.skipif(
    importlib.util.find_spec("genesis") is None, reason="Genesis is not installed: pip install '.[genesis]'"
)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
TINY_FLAGS = ["--envs", "16", "--ppo.rollout-steps", "8", "--ppo.minibatches", "2", "--ppo.hidden", "16", "16"]
TINY_ITERATION = 16 * 8


def tiny_trainer(robot, iterations=20, task=None, sim="mujoco", device="cpu", seed=0, **ppo):
    settings = PpoSettings(**{"rollout_steps": 8, "minibatches": 2, "hidden": (16, 16)} | ppo)
    steps = iterations * TINY_ITERATION
    return Trainer(
        robot, Recipe(task=task or Walk(), envs=16, steps=steps, ppo=settings, sim=sim, device=device, seed=seed)
    )


def environment_of(robot, worlds=4, task=None, randomization=NO_RANDOMIZATION, seed=0, **changes):
    task = task or Walk(episode_seconds=1e9)
    engine = make_engine("mujoco", training_scene(robot, task.timestep), worlds, task.control_hz)
    return Environment(task, engine, dataclasses.replace(randomization, **changes), seed)


def hold(environment, offset=0.0):
    return {"joint_pos_target": environment.world.default_joint_pos.expand_as(environment.world.target) + offset}


def scramble(agent, seed=0):
    """Weights and statistics far from their initial ones, so that leaving any out would show."""
    generator = torch.Generator().manual_seed(seed)
    agent.weights += 0.05 * torch.randn(agent.weights.shape, generator=generator)
    agent.symmetrize(agent.weights)
    for normalizer in (agent.actor_normalizer, agent.critic_normalizer):
        samples = 0.3 + 2 * torch.randn(50, len(normalizer.mean), generator=generator)
        normalizer.update(samples, torch.ones(50))
