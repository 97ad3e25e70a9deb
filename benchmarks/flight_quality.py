"""Whether every seed learns to fly, and how the policies compare with a tuned geometric controller.

python benchmarks/flight_quality.py
"""

import argparse
import itertools
import tempfile
from pathlib import Path

from flight_geometric import FIRST_GAINS, Geometric, tune

from robotrl.assess.episodes import Controller
from robotrl.assess.flights import describe_flights, score_flights
from robotrl.assess.stage import Player
from robotrl.commands.train import TrainSettings, train
from robotrl.robots.description import load_robot
from robotrl.robots.scene import full_scene
from robotrl.runtime.policy import Policy
from robotrl.tasks.flight.hover import Hover
from robotrl.tasks.flight.task import FlightTask
from robotrl.tasks.flight.track import Track

ROBOT = load_robot("crazyflie")
TRIALS = {"hover": ["tilted"], "track": ["eight", "eight-ramped"]}


def judge(title: str, task: FlightTask, controller: Controller, flights: int) -> None:
    """In MuJoCo, and every controller on the same vehicles."""
    scene, seeds, trials = full_scene(ROBOT), itertools.count(1000), TRIALS[task.name]

    def simulate(trial, randomization, worlds):
        return trial.simulate(ROBOT, worlds, next(seeds), randomization, "mujoco", scene=scene)

    figures = score_flights(task, simulate, controller, flights * len(trials), trials)
    print(title, *describe_flights(figures)[:-1], sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hover-seeds", type=int, nargs="*", default=range(10))
    parser.add_argument("--track-seeds", type=int, nargs="*", default=range(3))
    parser.add_argument("--flights", type=int, default=100, help="in each trial")
    parser.add_argument("--no-baseline", action="store_true")
    parser.add_argument("--out", type=Path, help="keep the runs here, and judge those that are there already")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for task, seeds in ((Hover(), given.hover_seeds), (Track(), given.track_seeds)):
            for seed in seeds:
                out = Path(given.out or scratch, f"{task.name}-{seed}")
                if not out.exists():
                    train(TrainSettings.of(task, robot=ROBOT.name, seed=seed, out=out))
                judge(f"{task.name}, seed {seed}", task, Player(Policy(out), ROBOT, task), given.flights)
    if not given.no_baseline:
        gains = tune(ROBOT, Track())
        tuned = ", ".join(f"{name} {gain:.3g}" for name, gain in zip(FIRST_GAINS, gains[0].tolist(), strict=True))
        judge(f"geometric controller: {tuned}", Track(), Geometric(ROBOT, Track(), gains), given.flights)


if __name__ == "__main__":
    main()
