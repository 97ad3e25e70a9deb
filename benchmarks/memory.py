"""Six ways to walk on rough ground whose dynamics are hidden, trained on equal samples and judged as ONNX files.

python benchmarks/memory.py train runs/memory       # all that is missing there; or name some kinds after the folder
python benchmarks/memory.py score runs/memory
OMP_NUM_THREADS=1 python benchmarks/memory.py cost runs/memory
"""

import argparse
import dataclasses
import math
import statistics
import time
from pathlib import Path

import torch
from torch import Tensor

from robotrl import cli
from robotrl.assess.evaluation import EVALUATION_SEED_OFFSET
from robotrl.assess.stage import Player
from robotrl.learn.runs import RunFolder
from robotrl.learn.teaching import Student, StudentRecipe, load_teacher
from robotrl.learn.trainer import Recipe, Trainer
from robotrl.runtime.policy import Policy
from robotrl.tasks.walk import Walk

GENERAL_RECIPE = Path(__file__).with_name("general_recipe.yaml")
FLAT = ["train", "go2", "walk", "--task.history", "1", "--config", str(GENERAL_RECIPE)]
ROUGH = (
    "train go2 walk --terrain rough --task.history 1 --ppo.memory none --steps {steps} --envs 512 "
    "--ppo.learning-rate 0.0015 --randomize.payload 0 7 --randomize.com-offset 0.04 "
    "--randomize.motor-strength 0.7 1.1 --randomize.kp-scale 0.7 1.3 --randomize.command-delay 0 0.035"
)
KINDS = {
    "none": "",
    "stacked": "--task.history 6",
    "gru": "--ppo.memory gru",
    "encoder": "--ppo.memory encoder",
    "teacher": "--ppo.teacher",
    "student": "",
    "twice": "",  # `none` trained on for as long again, so that it has the samples of teacher and student together
}
TRIAL_SECONDS = 6.0


def train(folder: Path, kinds: list[str], steps: int) -> None:
    for kind in ("flat", *kinds):
        start = folder / ("none" if kind == "twice" else "flat")
        line = [*ROUGH.format(steps=steps).split(), "--init", str(start), *KINDS.get(kind, "").split()]
        line = {"flat": FLAT, "student": ["distill", str(folder / "teacher")]}.get(kind, line)
        if not (folder / kind).exists() and (status := cli.main([*line, "--out", str(folder / kind)])):
            raise SystemExit(status)


def play(run: Path, trials: int) -> dict[str, Tensor]:
    """Each trial's figures. All policies meet the same ground, robots, commands and shoves."""
    robot, recipe, _ = load_teacher(RunFolder(run))
    terrain = dataclasses.replace(recipe.task.terrain, level_step=0, first_level=0.6)
    task = dataclasses.replace(recipe.task, terrain=terrain, episode_seconds=1e9)
    environment = task.simulate(robot, trials, EVALUATION_SEED_OFFSET, recipe.randomize)
    player, step = Player(Policy(run, simulated=True), robot, task), environment.reset()
    steps, never = round(TRIAL_SECONDS * task.control_hz), torch.zeros_like(environment.ended)
    reward, error, lived = torch.zeros(3, trials)
    for _ in range(steps):
        step, world = environment.step(player(step), restart=never), environment.world
        reward += step.reward
        error += (world.base_twist - world.eased[:, :3])[:, :2].norm(dim=1) * ~environment.ended
        lived += ~environment.ended
    return {"falls": environment.ended.float(), "reward": reward / steps, "m/s": error / lived.clamp(min=1)}


def interval(values: Tensor) -> str:
    """The mean, and half of its 95% interval."""
    return f"{values.mean():.3f} ± {1.96 * values.std() / math.sqrt(len(values)):.3f}"


def score(folder: Path, kinds: list[str], trials: int) -> None:
    first = None
    for kind in kinds:
        figures = play(folder / kind, trials)
        first = first or figures
        gains = {f"{name} less {kinds[0]}'s": figures[name] - first[name] for name in ("falls", "reward")}
        print(f"{kind}:", "; ".join(f"{name} {interval(x)}" for name, x in (figures | gains).items()), flush=True)


def cost(folder: Path, kinds: list[str], rounds: int) -> None:
    """Processor time of iterations of each trained policy in turn, beside a flat training's."""
    trainers = {}
    for kind in kinds:
        robot, recipe, checkpoint = load_teacher(RunFolder(folder / kind))
        trainers[kind] = (
            Student(load_teacher(RunFolder(folder / "teacher")), StudentRecipe(**vars(recipe)))
            if kind == "student"
            else Trainer(robot, recipe)
        )
        trainers[kind].start_from(checkpoint)
        trainers[kind].ppo.rate_share = 0
    trainers["flat"] = Trainer(robot, Recipe.of(Walk()))
    trainers["flat"].build_on(RunFolder(folder / "flat"))
    seconds: dict[str, list[float]] = {kind: [] for kind in trainers}
    for _ in range(rounds):
        for kind, trainer in trainers.items():
            steps, began = trainer.steps, time.process_time()
            trainer.iterate()
            seconds[kind].append((time.process_time() - began) / (trainer.steps - steps))
    for kind, own in seconds.items():
        first, flat = (statistics.median(map(float.__truediv__, own, seconds[other])) for other in (kinds[0], "flat"))
        print(f"{kind}: {first:.2f} times the time of {kinds[0]}; {1 / flat:.0%} of flat ground's samples per second")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["train", "score", "cost"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--steps", type=int, default=1_200_000)
    parser.add_argument("--trials", type=int, default=2048)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    job, amount = {"train": (train, given.steps), "score": (score, given.trials), "cost": (cost, given.rounds)}[
        given.job
    ]
    job(given.folder, given.kinds, amount)
