"""Go2 training's speed with two one-thread ranks against one, and with --overlap against without. Use an idle machine.

The ways take turns, since a machine's speed wanders; each figure is the median of the rounds' ratios.
"""

import argparse
import json
import os
import socket
import statistics
import tempfile
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
import torch.multiprocessing

from robotrl.learn.ranks import ALONE, Ranks
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.robots.description import load_robot
from robotrl.tasks.walk import Walk

Turn = Callable[[], float]


def training(given: argparse.Namespace, worlds: int, ranks: Ranks = ALONE, overlap: bool = False) -> Turn:
    """Each call trains a little more, and gives its steps per second."""
    recipe = Recipe(task=Walk(), envs=worlds, sim="mujoco", device=given.device, overlap=overlap)
    trainer = Trainer(load_robot("go2"), recipe, ranks)
    trainer.iterate()

    def turn() -> float:
        began, steps = time.perf_counter(), trainer.steps
        for _ in range(given.iterations):
            trainer.iterate()
            ranks.any(False, False)  # as the command asks whether to stop or save
        return (trainer.steps - steps) / (time.perf_counter() - began)

    return turn


def compare(turns: dict[str, Turn], rounds: int, ranks: Ranks = ALONE) -> None:
    """Against the first of `turns`."""
    speeds: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(rounds):
        for name, turn in turns.items():
            ranks.meet()
            speeds[name].append(turn())
    for name, found in speeds.items() if ranks.writes else ():
        ratios = sorted(
            round(speed / first, 2) for speed, first in zip(found, next(iter(speeds.values())), strict=True)
        )
        figures = {"steps_per_second": round(statistics.median(found)), "ratio": statistics.median(ratios)}
        print(json.dumps({"way": name} | figures | {"ratios": ratios}), flush=True)


def one_of_two(rank: int, given: argparse.Namespace, meeting_place: str) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{meeting_place}", rank=rank, world_size=2)
    ranks, alone = Ranks(rank, 2, rank, 2), training(given, given.envs)
    turns = {
        "one rank": alone if ranks.writes else lambda: 0,
        "two ranks, the same worlds in all": training(given, given.envs, ranks),
        "two ranks, the same worlds each": training(given, 2 * given.envs, ranks),
        "two separate trainings, which is the machine's limit": lambda: sum(ranks.gather(alone())),
    }
    compare(turns, given.rounds, ranks)
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--envs", type=int, default=Recipe.envs)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--iterations", type=int, default=4, help="in each turn")
    parser.add_argument("--device", default="cpu", help="of the learner; with cuda, only overlap is measured")
    given = parser.parse_args()
    if given.device == "cpu":
        os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)  # loopback
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(one_of_two, (given, f"{folder}/store"), nprocs=2)
    plain, overlapped = (training(given, given.envs, overlap=overlap) for overlap in (False, True))
    compare({f"one process with {torch.get_num_threads()} threads": plain, "overlapped": overlapped}, given.rounds)


if __name__ == "__main__":
    main()
