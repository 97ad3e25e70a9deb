"""Time to a policy that passes, beside other learners on the same cores. Use an idle machine, for 30 minutes or more.

make bench BENCH='--model go2.xml'
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import with_unilab
from ceilings import bare_steps_per_second, learner_share
from contests import CONTESTS, Contest
from environments import python_of

from robotrl.assess.compare.curves import Curve, as_csv
from robotrl.learn.metrics import read_metrics

Figures = dict[str, Any]
METRICS = ("reward", "success_rate")
CURVE_POINTS = 40
TIMER = Path(__file__).parents[1] / "timed_command.py"


def ours(contest: Contest, seed: int, out: Path, model: Path | None) -> Figures:
    """The whole command is timed: starting Python, training, export and the report."""
    line = ["train", contest.robot, contest.task, "--device", "cpu", "--seed", str(seed), "--out", str(out)]
    trained = json.loads(subprocess.run([sys.executable, TIMER, *line], check=True, stdout=subprocess.PIPE).stdout)
    seconds = trained["wall"]
    figures = {"seed": seed, "steps": trained["steps"], "seconds": seconds, "training_seconds": trained["seconds"]}
    figures["peak_megabytes"] = trained["MB"]
    figures["learner_share_of_products"] = learner_share(contest.robot, contest.task, seed)
    if contest.task == "walk":
        rate, bare, unilab = trained["steps_per_second"], bare_steps_per_second(out), with_unilab.steps_per_second(seed)
        figures |= {"bare_steps_per_second": bare, "share_of_bare": rate / bare}
        figures |= {"command_share_of_bare": trained["steps"] / seconds / bare}
        figures |= {"unilab_steps_per_second": unilab, "times_unilab": rate / unilab}
    return figures | contest.judge(out, model)


def theirs(name: str, seed: int, limit: float, model: Path | None) -> list[Figures]:
    """Each look at the peer's policy, up to the first that passes."""
    peer = CONTESTS[name].peer
    line = [python_of(peer), Path(__file__).with_name(f"with_{peer}.py"), name, f"--seed={seed}", f"--limit={limit}"]
    line += [f"--model={model}"] * (model is not None) + [f"--launched={time.time()}"]
    printed = subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(look) for look in printed.splitlines()]


def race(name: str, given: argparse.Namespace) -> Figures:
    contest, runs, looks = CONTESTS[name], [], list[list[Figures]]()
    for seed in range(given.seeds):
        runs.append(_shown("robotrl", ours(contest, seed, given.out / f"{name}-{seed}", given.model)))
    medians = {key: statistics.median(run[key] for run in runs) for key in runs[0] if _all_numbers(runs, key)}
    to_pass = statistics.median(run["seconds"] if run["passed"] else math.inf for run in runs)
    limit = (given.multiple or contest.multiple) * medians["seconds"]
    # Once most seeds have failed to the end, the rest cannot move the median.
    while len(looks) < given.seeds and sum(not seen[-1]["passed"] for seen in looks) <= given.seeds // 2:
        looks.append([_shown(contest.peer, look) for look in theirs(name, len(looks), limit, given.model)])
    last_failures = [max((look["seconds"] for look in seen if not look["passed"]), default=0) for seen in looks]
    not_before = statistics.median(last_failures + [0] * (given.seeds - len(looks)))
    _write_curves(given.out, name, runs, looks)
    return {"at_least_times_sooner": not_before / to_pass, "medians": medians, "robotrl": runs, contest.peer: looks}


def _all_numbers(runs: Iterable[Figures], key: str) -> bool:
    return key not in ("seed", "passed") and all(isinstance(run[key], int | float) for run in runs)


def _shown(learner: str, figures: Figures) -> Figures:
    print(learner, json.dumps(figures), file=sys.stderr, flush=True)
    return figures


def _write_curves(out: Path, name: str, runs: list[Figures], looks: list[list[Figures]]) -> None:
    """For `robotrl compare`. Our curve begins after all that the command does besides training."""

    def curve(seed: int, rows: list[Figures]) -> Curve:
        columns = {key: np.array([row.get(key, math.nan) for row in rows]) for key in ("steps", "seconds", *METRICS)}
        return Curve(out, name, seed, columns.pop("steps"), columns.pop("seconds"), columns)

    groups = {CONTESTS[name].peer: [curve(seed, seen) for seed, seen in enumerate(looks)], "robotrl": []}
    for run in runs:
        logged, besides = read_metrics(out / f"{name}-{run['seed']}"), run["seconds"] - run["training_seconds"]
        rows = [{"steps": row["steps"], "seconds": besides + row["seconds"], "reward": row["reward"]} for row in logged]
        rows[-1]["success_rate"] = run["success_rate"]
        groups["robotrl"].append(curve(run["seed"], rows))
    (out / f"{name}.csv").write_bytes(as_csv(groups, METRICS, CURVE_POINTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--contests", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--model", type=Path, help="the maker's MJCF of the Go2 to judge on; by default our own")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--multiple", type=float, help="of our time, at which a peer stops; by default 5 or 10")
    parser.add_argument("--out", type=Path, default=Path(time.strftime("runs/bench-%Y%m%d-%H%M%S")))
    given = parser.parse_args()
    if given.seeds < 1 or (given.model and not given.model.is_file()):
        parser.error("--seeds must be at least 1, and --model a file")
    for name in given.contests:  # first, so that a failed installation wastes no training
        for peer in (CONTESTS[name].peer, *["unilab"] * (name == "walk")):
            python_of(peer)
    results: Figures = {"threads": torch.get_num_threads()}
    for name in given.contests:
        results[name] = race(name, given)
        (given.out / "results.json").write_text(json.dumps(results, indent=2))
    for name in given.contests:
        print(f"{name}: at least {results[name]['at_least_times_sooner']:.1f} times sooner than {CONTESTS[name].peer}")
        print(*(f"  {key:36}{value:14,.3f}" for key, value in results[name]["medians"].items()), sep="\n")
    print(f"The runs, the curves and results.json are in {given.out}")


if __name__ == "__main__":
    main()
