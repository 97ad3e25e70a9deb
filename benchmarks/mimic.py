"""The figures of docs/mimic.md: a policy file beside three ways of not learning, from the same unseen starts.

python benchmarks/mimic.py POLICY [--model MJCF] [--episodes 500]
"""

import argparse
import dataclasses
from pathlib import Path

import torch
from torch import Tensor

from robotrl.assess.episodes import Controller
from robotrl.assess.evaluation import EVALUATION_SEED_OFFSET
from robotrl.assess.stage import Player, robot_for, task_for
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy
from robotrl.tasks.mimic.environment import MimicEnvironment
from robotrl.tasks.mimic.task import Mimic
from robotrl.tasks.randomization import Randomization

CLEAR = 0.01  # metres between a sole and the floor
UPRIGHT = 0.7  # a robot that lies with its feet in the air is not flying
HEADER = ("", "completed", "all joints", "moving", "worst trial", "height", "flight", "highest", "lowest")


def measure(environment: MimicEnvironment, controller: Controller) -> list[str]:
    """Errors are means over the motion's own frames, also of a trial that has failed."""
    task, world, never = environment.task, environment.world, torch.zeros_like(environment.ended)
    step, completed, errors, heights, aloft = environment.reset(), never.clone(), [], [], []
    for _ in range(task.episode_steps):
        step = environment.step(controller(step), restart=never)
        completed |= step.succeeded
        errors.append(torch.stack(list(task.errors(world).values())))
        heights.append(world.base_height.clone())
        aloft.append((world.foot_height > CLEAR).all(dim=1) & (world.up[:, 2] > UPRIGHT))
    every, moving, height = torch.stack(errors[: task.frame_count]).mean(dim=0)
    flight = longest = torch.zeros(environment.worlds)
    for flying in aloft:
        flight = (flight + 1 / task.control_hz) * flying
        longest = torch.maximum(longest, flight)
    return [
        f"{int(completed.sum())}/{environment.worlds}",
        *(f"{value:.3f} rad" for value in (every.mean(), moving.mean(), moving.max())),
        f"{height.mean():.3f} m",
        f"{longest.median():.2f} s",
        *(f"{extreme(torch.stack(heights), dim=0).median():.3f} m" for extreme in (torch.amax, torch.amin)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--baseline-episodes", type=int, default=50)
    given = parser.parse_args()
    policy = Policy(given.policy)
    task, robot = task_for(policy), robot_for(policy)
    assert isinstance(task, Mimic)
    scene, reference = full_scene(robot, given.model, control_hz=task.control_hz), task.reference(robot)
    # Whatever a robot leaves out of its training for speed, its joints have friction here.
    conditions = dataclasses.replace(
        task.randomization_for(robot), joint_friction_scale=Randomization.joint_friction_scale
    )

    def following(name: str) -> Tensor:
        return environment.world.table(environment.world.wanted.following)[name]

    controllers: dict[str, Controller] = {
        "policy": Player(policy, robot, task),
        "doing nothing": lambda _: {"joint_pos_target": environment.world.default_joint_pos},
        "angles, open loop": lambda _: {"joint_pos_target": following("joint_pos")},
        "targets, open loop": lambda _: {"joint_pos_target": following("target")},
    }
    flight = (reference.foot_height > CLEAR).all(axis=1).sum() / task.control_hz
    heights = (f"{height:.3f} m" for height in (reference.height.max(), reference.height.min()))
    rows = [HEADER, ("reference", *[""] * 5, f"{flight:.2f} s", *heights)]
    for name, controller in controllers.items():
        worlds = given.episodes if name == "policy" else given.baseline_episodes
        environment = task.simulate(robot, worlds, EVALUATION_SEED_OFFSET, conditions, scene=scene)
        rows.append((name, *measure(environment, controller)))
    for name, *cells in rows:
        print(f"{name:20}" + "".join(f"{cell:>12}" for cell in cells))


if __name__ == "__main__":
    main()
