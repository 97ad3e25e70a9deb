"""What rough ground costs in training, and what a height field would cost in its place.

    python benchmarks/terrain.py [--iterations 12] [--worlds 1024]

Whole iterations of PPO on flat and on rough ground take turns, each with its own default recipe. The rough worlds
are spread over all levels.
"""

import dataclasses
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
import tyro

from robotrl.assess.stage import Player, robot_for, task_for
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.robots.description import load_robot
from robotrl.robots.ground import HeightField
from robotrl.robots.scene import Scene, training_scene
from robotrl.runtime.policy import Policy
from robotrl.tasks.episodes import Episodes
from robotrl.tasks.terrain.rough import Rough
from robotrl.tasks.walk import Walk

FIELD_SPACINGS = (0.1, 0.05, 0.025)
FIELD_METRES = 8


@dataclass(frozen=True)
class Settings:
    iterations: int = 12
    worlds: int = 1024
    policy: str = "go2-rough"


def training(settings: Settings) -> None:
    robot, rough = load_robot("go2"), Rough()
    rough = dataclasses.replace(rough, terrain=dataclasses.replace(rough.terrain, first_level=1))
    trainers = [Trainer(robot, Recipe.of(task, envs=settings.worlds, sim="mujoco")) for task in (Walk(), rough)]

    def rate(trainer: Trainer) -> float:
        steps, seconds = trainer.steps, trainer.seconds
        trainer.iterate()
        return (trainer.steps - steps) / (trainer.seconds - seconds)

    rates = [[rate(trainer) for trainer in trainers] for _ in range(1 + settings.iterations)][1:]
    flat, uneven = (statistics.median(each) for each in zip(*rates, strict=True))
    low, median, high = statistics.quantiles([ours / plain for plain, ours in rates])
    print(f"Samples a second: {flat:,.0f} flat and {uneven:,.0f} rough, or {median:.0%} ({low:.0%} to {high:.0%})")


def stepping(settings: Settings) -> None:
    """A trained policy walks on each kind of ground in turn, in the environment's whole step."""
    policy, dice = Policy(settings.policy), np.random.default_rng(0)
    task, robot, worlds = task_for(policy), robot_for(policy), max(settings.worlds // 4, 1)
    scenes: dict[str, Scene] = {"floor": training_scene(robot, task.timestep), "tiles": task.scene(robot)}
    for spacing in FIELD_SPACINGS:
        field = HeightField(dice.uniform(0, 0.2 * spacing, [round(FIELD_METRES / spacing) + 1] * 2), spacing)
        scenes[f"height field of {100 * spacing:g} cm"] = training_scene(robot, task.timestep, ground=field)
    turns = [step_times(task.simulate(robot, worlds, 0, scene=scene), settings.policy) for scene in scenes.values()]
    times = np.array([[next(each) for each in turns] for _ in range(5 * settings.iterations)])[settings.iterations :]
    for name, ratio in zip(scenes, np.median(times / times[:, :1], axis=0), strict=True):
        print(f"A step on the {name}: {ratio:.2f} times the floor's")


def step_times(environment: Episodes, policy: str) -> Iterator[float]:
    player, step = Player(Policy(policy), environment.world.robot, environment.task), environment.reset()
    while True:
        commands, began = player(step), time.perf_counter()
        step = environment.step(commands)
        yield time.perf_counter() - began


if __name__ == "__main__":
    given = tyro.cli(Settings, description=__doc__)
    training(given)
    with torch.inference_mode():
        stepping(given)
