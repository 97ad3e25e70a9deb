"""The figures of docs/real-learning.md. What is finished in --out is kept, so it can be stopped and started again.

python benchmarks/improve.py [JOB...] --out runs/improve [--seeds 3 4]

The simulated arm stands in for a real one: `improve` reads its signals and each episode's mark, and nothing else.
"""

import argparse
import json
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robotrl.commands import Outcome
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.commands.imitate import ImitateSettings, imitate
from robotrl.commands.improve import ImproveSettings, improve
from robotrl.commands.record import RecordSettings, record
from robotrl.learn.datasets.reader import describe, open_dataset
from robotrl.learn.datasets.writer import DatasetWriter
from robotrl.robots.description import load_robot
from robotrl.tasks.arm.pick import Pick

DEMONSTRATIONS, ROUNDS, EPISODES, STARTS, SHUFFLES = 16, 3, 100, 500, 5


def once(folder: Path, make: Callable[[], Outcome]) -> dict[str, Any]:
    """The figures of the command that makes `folder`, with its processor time."""
    if not (result := folder.with_suffix(".json")).exists():
        shutil.rmtree(folder, ignore_errors=True)
        began = time.process_time()
        result.write_text(json.dumps(make().figures | {"cpu": time.process_time() - began}))
    return dict(json.loads(result.read_text()))


def score(run: Path, seed: int) -> str:
    settings = EvalSettings(str(run), episodes=STARTS, seed=seed)
    return "{success_rate:.1%}".format(**once(run.with_name(f"{run.name}-score"), lambda: evaluate(settings)))


def recorded(folder: Path, policy: Path | None, seed: int) -> Path:
    """The script's demonstrations; or a policy's episodes, each with its mark."""
    own = {"policy": str(policy), "episodes": EPISODES, "keep_failures": True} if policy else {}
    flags: dict[str, Any] = {"episodes": DEMONSTRATIONS} | own
    once(folder, lambda: record(RecordSettings(robot="so101", task=Pick(), out=folder, seed=seed, **flags)))
    return folder


def imitated(run: Path, data: Path, seed: int) -> Path:
    once(run, lambda: imitate(ImitateSettings(data=data, out=run, seed=seed)))
    return run


def improved(run: Path, old: Path, data: Sequence[Path], seed: int) -> str:
    settings = ImproveSettings(run=old, data=tuple(data), out=run, seed=seed)
    found = once(run, lambda: improve(settings))
    return (
        "{decision}: ranking {ranking:.2f} of {ranking_needed:.2f} needed, gain {gain:+.4f} ± {gain_error:.4f}, "
        "{cpu:.0f} s".format(decision="accepted" if found["accepted"] else "rejected", **found)
    )


def rewritten(folder: Path, sources: Sequence[Path], marks: Callable[[np.ndarray], Iterable[bool | None]]) -> Path:
    """The episodes of `sources` with other `marks`, less those whose mark is None."""
    shutil.rmtree(folder, ignore_errors=True)
    robot, like = load_robot("so101"), describe(sources[0])
    facts: dict[str, Any] = {"robot": robot.name, "task": like.task, "fps": like.fps, "joints": robot.joints}
    with DatasetWriter(folder, **facts, details=like.details) as writer:
        for source in sources:
            with open_dataset(source, robot) as data:
                for (first, stop), mark in zip(data.episodes, marks(data.success > 0), strict=True):
                    if mark is not None:
                        writer.add({name: values[first:stop] for name, values in data.signals.items()}, mark)
    return folder


def beginning(out: Path, seed: int) -> tuple[Path, list[Path]]:
    """The imitated policy, and its data with its first episodes."""
    shown = recorded(out / "demonstrations", None, seed)
    run = imitated(out / "imitated", shown, seed)
    return run, [shown, recorded(out / "first-episodes", run, 100 * seed + 101)]


def rounds(out: Path, seed: int, name: str, learn: Callable[[Path, Path, list[Path]], str]) -> None:
    run, data = beginning(out, seed)
    for number in range(1, ROUNDS + 1):
        if number > 1:
            data.append(recorded(out / f"{name}-episodes-{number}", run, 100 * seed + 100 + number))
        with open_dataset(data[-1]) as episodes:
            successes = int(episodes.success.sum())
        old, run = run, out / f"{name}-{number}"
        print(f"seed {seed}, {name} {number}, after {successes} successes of {EPISODES}: {learn(run, old, data)}")
    print(f"seed {seed}, {name}: from {score(out / 'imitated', seed)} to {score(run, seed)}")


def by_improve(out: Path, seed: int) -> None:
    rounds(out, seed, "improve", lambda run, old, data: improved(run, old, data, seed))


def by_imitation(out: Path, seed: int) -> None:
    def learn(run: Path, _: Path, data: list[Path]) -> str:
        imitated(run, rewritten(out / "successes", data, lambda marks: [bool(mark) or None for mark in marks]), seed)
        return "imitated"

    rounds(out, seed, "imitate", learn)


def shuffled(out: Path, seed: int) -> None:
    run, (shown, own) = beginning(out, seed)
    for number in range(SHUFFLES):
        data = rewritten(out / "shuffled-episodes", [own], np.random.default_rng([seed, number]).permutation)
        print(f"seed {seed}, shuffle {number}: {improved(out / f'shuffled-{number}', run, [shown, data], seed)}")


JOBS = {"improve": by_improve, "imitate": by_imitation, "shuffled": shuffled}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 4])
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(JOBS)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"there is no job {unknown.pop()}")
    for job in arguments.jobs or JOBS:
        for each in arguments.seeds:
            (folder := arguments.out / f"seed-{each}").mkdir(parents=True, exist_ok=True)
            JOBS[job](folder, each)
