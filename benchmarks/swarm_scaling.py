"""One thread's processor time for a drone's step in rooms of 8 and of 32, with the same number of drones in all."""

import argparse
import dataclasses
import statistics
import time

import torch

from robotrl.learn.trainer import Recipe, Trainer
from robotrl.robots.description import load_robot
from robotrl.tasks.swarm.rooms import Room
from robotrl.tasks.swarm.task import Swarm

SIZES = (8, 32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", type=int, default=2048)
    parser.add_argument("--rounds", type=int, default=5)
    given, robot = parser.parse_args(), load_robot("crazyflie")
    torch.set_num_threads(1)
    trainers = {}
    for drones in SIZES:
        task = dataclasses.replace(Swarm(), room=Room(drones=drones), curriculum=1e-6)
        trainers[drones] = Trainer(robot, Recipe.of(task, body=robot, envs=given.envs, device="cpu"))
        trainers[drones].iterate()

    work = {"simulating and acting": lambda trainer: trainer._collect(), "whole training": Trainer.iterate}
    for name, run in work.items():
        costs: dict[int, list[float]] = {drones: [] for drones in SIZES}
        for _ in range(given.rounds):
            for drones, trainer in trainers.items():
                began = time.process_time()
                run(trainer)
                steps = trainer.collector.rollout.reward.numel() * trainer.agent.actor.chunk
                costs[drones].append(1e6 * (time.process_time() - began) / steps)
        few, many = (statistics.median(costs[drones]) for drones in SIZES)
        print(f"{name}: {few:.1f} µs a step with {SIZES[0]} drones, {many:.1f} with {SIZES[1]}: {many / few:.2f} times")


if __name__ == "__main__":
    main()
