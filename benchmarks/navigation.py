"""The wheeled policies beside their baselines, in the rooms that `robotrl eval` draws.

python benchmarks/navigation.py rooms [POLICY]     beside its rule alone and a dynamic-window planner
python benchmarks/navigation.py crowd [POLICY...]  with 6 and 12 people, beside the first one's rule alone
python benchmarks/navigation.py tune               the planner's parameters, in other rooms
"""

import argparse
import dataclasses

import torch
from dynamic_window import FIRST_GUESS, DynamicWindow

from robotrl.assess.evaluation import EVALUATION_SEED_OFFSET
from robotrl.assess.journeys import Journeys, drive, score_journeys
from robotrl.assess.stage import Player, robot_for, task_for
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import Robot, load_robot
from robotrl.robots.drive import drive_of
from robotrl.runtime.policy import Policy
from robotrl.tasks.episodes import Step
from robotrl.tasks.navigation.navigate import Navigate

# What `tune` found, without and with guidance, in the order of FIRST_GUESS.
TUNED = {
    False: [2.59, 0.0203, 0.225, 0.194, 0.711, 0.0344, 3.58, 0.0936, 0.493],
    True: [1.65, 0.0276, 0.791, 0.281, 0.461, 0.029, 4.4, 0.192, 0.374],
}
CANDIDATES, KEPT, ROUNDS, TUNING_ROOMS = 12, 3, 3, 32


def rule_alone(task: Navigate, robot: Robot, worlds: int):
    """The policy's choice of opening, with no network to correct it."""
    policy = PolicyModule(task.observe(robot), torch.nn.Identity(), torch.nn.Identity(), task.act(robot))
    state = torch.zeros(worlds, policy.state_size)

    def control(step: Step) -> dict[str, torch.Tensor]:
        commands, state[:] = policy.act(policy.observe(step.signals, state), torch.zeros(worlds, 2))
        return commands

    return control


def planner(task: Navigate, robot: Robot, parameters: torch.Tensor, guided: bool) -> DynamicWindow:
    return DynamicWindow(task.chassis(robot), drive_of(robot).half_track, task.scan_range, parameters, guided)


def journeys(name: str, task: Navigate, robot: Robot, controller, options: argparse.Namespace) -> Journeys:
    made = drive(task.simulate(robot, options.episodes, EVALUATION_SEED_OFFSET, sim=options.sim), controller)
    print(f"{name:44}", score_journeys(made), flush=True)
    return made


def rooms(options: argparse.Namespace) -> None:
    policy = Policy(options.policies[0] if options.policies else "turtlebot3-navigate", simulated=True)
    task, robot = task_for(policy), robot_for(policy)
    ours = journeys("policy", task, robot, Player(policy, robot, task), options)
    journeys("no network", task, robot, rule_alone(task, robot, options.episodes), options)
    for guided, values in TUNED.items():
        controller = planner(task, robot, torch.tensor(values).expand(options.episodes, -1), guided)
        theirs = journeys("dynamic window" + ", guided" * guided, task, robot, controller, options)
        both = ours.arrived & theirs.arrived
        seconds = f"{theirs.seconds[both].mean():.1f} s, and the policy {ours.seconds[both].mean():.1f} s"
        print(f"    in the {int(both.sum())} rooms where both arrived it took {seconds}")


def crowd(options: argparse.Namespace) -> None:
    for number, name in enumerate(options.policies or ["turtlebot3-crowd"]):
        policy = Policy(name, simulated=True)
        trained, robot = task_for(policy, "crowd"), robot_for(policy)
        for count in (6, 12):
            task = dataclasses.replace(trained, people=dataclasses.replace(trained.people, count=count))
            journeys(f"{count} people, {name}", task, robot, Player(policy, robot, task), options)
            if not number:
                journeys(f"{count} people, no network", task, robot, rule_alone(task, robot, options.episodes), options)


def tune(options: argparse.Namespace) -> None:
    """By the cross-entropy method, for success and then for time. All candidates of a round get the same rooms."""
    task, robot, generator = Navigate(episode_seconds=60), load_robot("turtlebot3"), torch.Generator().manual_seed(0)
    for guided in (False, True):
        mean, spread = torch.tensor(list(FIRST_GUESS.values())).log(), torch.full((len(FIRST_GUESS),), 0.6)
        for seed in range(ROUNDS):
            tried = mean + spread * torch.randn(CANDIDATES, len(mean), generator=generator)
            environment = task.simulate(robot, CANDIDATES * TUNING_ROOMS, seed, sim="light")
            environment.next_room %= TUNING_ROOMS
            made = drive(environment, planner(task, robot, tried.exp().repeat_interleave(TUNING_ROOMS, 0), guided))
            scores = (made.arrived * (1 - 0.2 * made.seconds / task.episode_seconds)).view(CANDIDATES, -1).mean(dim=1)
            best = tried[scores.topk(KEPT).indices]
            mean, spread = best.mean(dim=0), (spread + best.std(dim=0)) / 2
            values = [float(f"{value:.3g}") for value in mean.exp()]
            print(f"guided {guided}: {made.arrived.float().mean():.1%} arrived; next {values}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("rooms", "crowd", "tune"))
    parser.add_argument("policies", nargs="*")
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--sim", default="light")
    arguments = parser.parse_args()
    {"rooms": rooms, "crowd": crowd, "tune": tune}[arguments.what](arguments)
