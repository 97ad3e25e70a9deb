"""What a peer's process does: train, and stop now and then to be judged. Prints one JSON line for each look."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from contests import CONTESTS

from robotrl.export.proof import describe_policy, export_policy
from robotrl.networks.policy import PolicyModule
from robotrl.robots.description import Robot, load_robot
from robotrl.tasks import find_task
from robotrl.tasks.task import Task


class Peer(Protocol):
    steps: int

    def iterate(self) -> float:
        """One rollout and its update. Returns the mean reward of a step."""

    def policy(self) -> PolicyModule: ...


def pace(make: Callable[[Robot, Task, int], Peer]) -> None:
    """The peer's clock runs from the launch of its process, as ours does. It stands still during export and judging."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contest", choices=CONTESTS)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--launched", type=float, required=True, help="the time of day, in seconds")
    parser.add_argument("--limit", type=float, required=True, help="seconds")
    parser.add_argument("--model", type=Path)
    given = parser.parse_args()
    contest = CONTESTS[given.contest]
    robot = load_robot(contest.robot)
    task = find_task(contest.task, robot.name)().for_robot(robot)
    peer = make(robot, task, given.seed)
    start_up, training, looked, between_looks = time.time() - given.launched, 0.0, 0, given.limit / contest.looks
    while looked < contest.looks:
        began = time.perf_counter()
        reward = peer.iterate()
        training += time.perf_counter() - began
        if (due := int((start_up + training) / between_looks)) == looked:
            continue
        looked = due
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "policy.onnx")
            export_policy(peer.policy(), robot, task, describe_policy(robot, task, {}, given.seed), file)
            verdict = contest.judge(file, given.model)
        progress = {"steps": peer.steps, "seconds": start_up + training, "training_seconds": training, "reward": reward}
        print(json.dumps({"seed": given.seed} | progress | verdict), flush=True)
        if verdict["passed"]:
            return
