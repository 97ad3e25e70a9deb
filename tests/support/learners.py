"""A tiny training of each task and by each method."""

import dataclasses

import torch

from robotrl.engines import CPU, make_engine
from robotrl.learn.agent import new_agent
from robotrl.learn.finetuning import FineTuner, FinetuneRecipe
from robotrl.learn.grpo import GrpoSettings
from robotrl.learn.machine import seeded
from robotrl.learn.planners import Saved
from robotrl.learn.ppo import PpoSettings
from robotrl.learn.ranks import ALONE
from robotrl.learn.teaching import Student, StudentRecipe, Teacher
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.learn.widening import columns_of
from robotrl.networks.planner import Planner, PlannerSettings
from robotrl.robots.description import load_robot
from robotrl.tasks.arm.pick import Pick
from robotrl.tasks.arm.push import Push
from robotrl.tasks.arm.reach import Reach
from robotrl.tasks.flight.hover import Hover
from robotrl.tasks.flight.track import Track
from robotrl.tasks.mimic.task import Mimic
from robotrl.tasks.navigation.crowd import Crowd
from robotrl.tasks.navigation.navigate import Navigate
from robotrl.tasks.swarm.rooms import Room
from robotrl.tasks.swarm.task import Swarm
from robotrl.tasks.terrain.rough import Rough
from robotrl.tasks.walk import Walk
from tests.support.training import scramble

# Episodes are short, so that worlds restart within a rollout.
TRAININGS = {
    "walk": ("go2", Walk(episode_seconds=0.1, command_seconds=0.1)),
    "rough": ("go2", Rough(episode_seconds=0.1, command_seconds=0.1)),
    "mimic": ("go2", Mimic()),
    "reach": ("so101", Reach(episode_seconds=0.12)),
    "push": ("so101", Push(episode_seconds=0.12)),
    "pick": ("so101", Pick(episode_seconds=0.12)),
    "navigate": ("turtlebot3", Navigate(episode_seconds=0.6)),
    "crowd": ("turtlebot3", Crowd(episode_seconds=0.6)),
    "hover": ("crazyflie", Hover(episode_seconds=0.06, curriculum=1)),
    "swarm": ("crazyflie", Swarm(episode_seconds=0.06, curriculum=1, room=Room(drones=3))),
    "track": ("crazyflie", Track(action="rates", episode_seconds=0.06, curriculum=1)),
}
FINE_TUNINGS = ("reinflow", "flow-sde", "grpo", "ppo")
# Ways to walk on what cannot be sensed. The student has an LSTM, and its teacher a GRU.
REMEMBERING = {
    "gru": {"memory": "gru"},
    "lstm": {"memory": "lstm"},
    "encoder": {"memory": "encoder", "window": 3},
    "teacher": {"memory": "gru", "teacher": True},
    "student": {"memory": "lstm"},
}
WORLDS = 8


def imitated(model="rectified", episode_seconds=0.32):
    robot, task = load_robot("so101"), Pick(episode_seconds=episode_seconds)
    settings = PlannerSettings(model, hidden=(16, 16), denoise_steps=2, chunk=2)
    torch.manual_seed(0)
    return Saved(robot, task, settings, Planner(task.observe(robot), task.act(robot), settings).state_dict())


def _teacher(task):
    """Made on the CPU, whatever engine a test has put in place."""
    robot, ppo = (
        load_robot("go2"),
        PpoSettings(hidden=(16, 16), critic_hidden=(16, 16), memory_size=6, **REMEMBERING["teacher"]),
    )
    world = task.environment(make_engine("mujoco", task.scene(robot), 2, task.control_hz), task.randomization, 0)
    world.reset()
    with seeded(0):
        agent = new_agent(robot, task, ppo, world.privileged_mirror(), symmetric=True, device=CPU)
    scramble(agent)
    return Teacher(robot, Recipe(task=task, ppo=ppo), {"agent": agent.state_dict(), "columns": columns_of(agent)})


def tiny_learner(name, task=None, rollout_steps=4, precision="float32", ranks=ALONE, **where):
    """`name` is in `TRAININGS`, `FINE_TUNINGS` or `REMEMBERING`. Its minibatches are of two sizes."""
    small = {"rollout_steps": rollout_steps, "minibatches": 3, "epochs": 2, "critic_hidden": (16, 16)}
    recipe = {"envs": WORLDS, "steps": 10 * WORLDS * rollout_steps, "device": "cpu"} | where
    if name in FINE_TUNINGS:
        saved = imitated("gaussian" if name == "ppo" else "rectified", 0.08 * rollout_steps)
        ppo = dataclasses.replace(FinetuneRecipe.ppo, critic_warmup=1, **small)
        recipe |= {"method": name, "ppo": ppo, "grpo": GrpoSettings(4, (0, 1))}
        return FineTuner(saved, FinetuneRecipe.of(saved.task, "", **recipe), ranks)
    robot, usual = TRAININGS["walk" if name in REMEMBERING else name]
    plain = (StudentRecipe if name == "student" else Recipe).of(task or usual, **recipe)
    small |= {"hidden": (16, 16), "memory_size": 6} | REMEMBERING.get(name, {})
    ppo = dataclasses.replace(plain.ppo, precision=precision, **small)
    if name == "student":
        return Student(_teacher(plain.task), dataclasses.replace(plain, ppo=ppo), ranks)
    return Trainer(load_robot(robot), dataclasses.replace(plain, ppo=ppo), ranks)


def replayed_rollout(learner, policy):
    """At each step of a rollout, how far a policy file's commands are from the learner's; and the count of restarts."""
    environment, gaps, restarts = learner.environment, [], []
    policy.reset(environment.worlds)

    def spy(commands, step=environment.step):
        signals = learner.collector.signals | {"privileged": environment.privileged()}
        replayed = policy.step({name: values.numpy() for name, values in signals.items()})
        gaps.append(abs(replayed["joint_pos_target"] - commands["joint_pos_target"].numpy()).max())
        result = step(commands)
        policy.state[result.fresh.numpy()] = 0
        restarts.append(int(result.fresh.sum()))
        return result

    environment.step = spy
    learner.collector.collect()
    return gaps, sum(restarts)
