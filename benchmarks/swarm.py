"""Swarm policies beside `track` flying straight there, in the same rooms: `python benchmarks/swarm.py [POLICY ...]`."""

import argparse

import torch

from robotrl.assess.evaluation import EVALUATION_SEED_OFFSET
from robotrl.assess.stage import Player, robot_for, task_for
from robotrl.assess.swarms import HEADER, SWAP_SHARES, conditions, fly_swarm, summary, table_row, trial_of
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy
from robotrl.tasks.episodes import Step

TRACK = "crazyflie-track-rates"
ROOMS = {
    "usual": {},
    "32-drones": {"drones": 32},
    "40%": {"density": (0.4, 0.4)},
    "60%": {"density": (0.6, 0.6)},
    "poles": {"pillar_radius": (0.05, 0.05)},
}


class Straight:
    """Gives `track` a goal that moves along the straight line at `speed`, and then stays."""

    def __init__(self, player: Player, speed: float) -> None:
        self.player, self.speed = player, speed

    def __call__(self, step: Step) -> dict[str, torch.Tensor]:
        hz = self.player.task.control_hz
        if step.fresh.all():
            self.lead = step.signals["base_pos"].clone()
        way = step.signals["goal_pos"] - self.lead
        velocity = way * (self.speed / way.norm(dim=1, keepdim=True)).clamp(max=hz)
        self.lead = self.lead + velocity / hz
        step.signals |= {"goal_pos": self.lead, "goal_vel": velocity}
        return self.player(step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=["crazyflie-swarm"])
    parser.add_argument("--drones", type=int, default=512, help="in each trial, over all its rooms")
    parser.add_argument("--sim", default="mujoco")
    parser.add_argument("--rooms", nargs="+", default=list(ROOMS), choices=list(ROOMS))
    parser.add_argument("--no-track", action="store_true")
    given = parser.parse_args()
    policies = {name: Policy(name, simulated=True) for name in given.policies}
    first = policies[given.policies[0]]
    task, robot = task_for(first), robot_for(first)
    scene, track = full_scene(robot), Player(Policy(TRACK, simulated=True), robot, task)

    print("| room | policy |", " | ".join(HEADER), "|")
    for room in given.rooms:
        for seed, name in enumerate(SWAP_SHARES, EVALUATION_SEED_OFFSET):
            trial, paces = trial_of(task, name, **ROOMS[room]), []
            for label in [*policies, *[TRACK] * (not given.no_track)]:
                flier = Straight(track, paces[0]) if label == TRACK else Player(policies[label], robot, task)
                environment = trial.simulate(robot, given.drones, seed, conditions(), given.sim, scene=scene)
                figures = summary(fly_swarm(environment, flier))
                paces.append(figures["pace"])
                print("|", " | ".join([room, label, *table_row(name, figures)]), "|", flush=True)


if __name__ == "__main__":
    main()
