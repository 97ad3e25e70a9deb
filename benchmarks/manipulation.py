"""The figures of docs/manipulation.md. Finished runs in --out are kept, so it can be stopped and started again.

python benchmarks/manipulation.py --out runs/bench [JOB...]
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from timed_command import timed

from robotrl.learn.metrics import read_metrics
from robotrl.runtime.policy import Policy

DEMONSTRATIONS, STARTS = 16, 500
HOPPER = "Hopper-v5"
HOPPER_TEACHER_STEPS, HOPPER_EPISODES = 300_000, 50


def made(out: Path, name: str, *words: object, starts: int = STARTS) -> Path:
    """Runs the command into `out / name`, and scores the ONNX file if it makes one."""
    folder, result = out / name, out / f"{name}.json"
    if not result.exists():
        figures = timed(*words, "--out", folder)
        if words[0] != "record":
            figures["evaluation"] = timed("eval", folder, "--episodes", starts)
        result.write_text(json.dumps(figures))
    return folder


def imitated(out: Path, seed: int = 0, model: str = "rectified", episodes: int = DEMONSTRATIONS) -> Path:
    data = made(out, f"data-{episodes}-{seed}", "record", "so101", "pick", "--episodes", episodes, "--seed", seed)
    return made(out, f"{model}-{episodes}-{seed}", "imitate", data, "--seed", seed, "--network.model", model)


def tuned(out: Path, method: str = "reinflow", seed: int = 0) -> Path:
    start = imitated(out, seed, "gaussian" if method == "ppo" else "rectified")
    return made(out, f"{method}-{seed}", "finetune", start, "--method", method, "--seed", seed)


def hopper(out: Path) -> None:
    """The teacher trains until it is about half as good as it could be."""
    make, train, steps = partial(made, out, starts=HOPPER_EPISODES), ("train", "gym", HOPPER), HOPPER_TEACHER_STEPS
    teacher = make("hopper-teacher", *train, "--steps", steps)
    while json.loads((out / "hopper-teacher.json").read_text())["evaluation"]["mean_return"] < 1200:
        (out / "hopper-teacher.json").unlink()
        make("hopper-teacher", *train, "--resume", "--steps", steps := steps + 50_000)
    source = "--policy", teacher, "--episodes", HOPPER_EPISODES, "--noise", 0.06
    data = make("hopper-data", "record", "gym", HOPPER, *source)
    make("hopper-tuned", "finetune", make("hopper-imitated", "imitate", data))


def planning_cost(out: Path) -> None:
    """Medians of single calls, with the two files taking turns."""
    policies = {"teacher": Policy(out / "reinflow-0"), "student": Policy(out / "student")}
    times: dict[str, list[float]] = {name: [] for name in policies}
    for _ in range(20_000):
        for name, policy in policies.items():
            feed, began = policy.bind(), time.perf_counter()
            policy.step(feed)
            times[name].append(time.perf_counter() - began)
    planning, other = ({name: 1e6 * np.median(x[phase::4]) for name, x in times.items()} for phase in (0, 2))
    for name in policies:
        print(f"{name}: {planning[name]:.0f} us a call that plans, {other[name]:.0f} us one that does not")
    print(f"the student's planning call costs {planning['student'] / planning['teacher']:.2f} of the teacher's")


def report(out: Path) -> None:
    results = {path.stem: json.loads(path.read_text()) for path in sorted(out.glob("*.json"))}
    for name, figures in results.items():
        scores = figures.get("evaluation", figures)
        print(
            f"{name:16} success {scores.get('success_rate')!s:6} return {scores['mean_return']:7.1f} "
            f"steps {figures.get('steps', 0):9,} wall {figures['wall']:4.0f} s cpu {figures['cpu']:4.0f} s "
            f"{figures['MB']:4.0f} MB"
        )
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel="million control steps", ylabel="success, %", ylim=(0, 102))
    axes.set_title("so101 pick. Lines: while exploring. Dots: the ONNX file, on 500 new starts", fontsize=10)
    for colour, method in enumerate(("reinflow", "flow-sde", "grpo", "ppo")):
        for name in (name for name in results if name.rpartition("-")[0] == method):
            seed, rows = name.rpartition("-")[2], read_metrics(out / name)
            curve = [(row["steps"] / 1e6, 100 * row["success_rate"]) for row in rows]
            steps, rates = np.array([part.mean(axis=0) for part in np.array_split(np.array(curve[3:]), 30)]).T
            label = {"ppo": "Gaussian PPO"}.get(method, method) if seed == "0" else None
            axes.plot(steps, rates, color=f"C{colour}", label=label, linewidth=1.3)
            ends = (f"{'gaussian' if method == 'ppo' else 'rectified'}-{DEMONSTRATIONS}-{seed}", name)
            scored = [100 * results[end]["evaluation"]["success_rate"] for end in ends]
            axes.scatter([0, curve[-1][0]], scored, color=f"C{colour}", s=22, zorder=3)
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right")
    figure.savefig(out / "finetuning.png", dpi=100)


JOBS = {
    **{f"reinflow-{seed}": partial(tuned, seed=seed) for seed in range(3)},
    **{method: partial(tuned, method=method) for method in ("flow-sde", "grpo", "ppo")},
    "thirty": partial(imitated, episodes=30),
    "shortcut": partial(imitated, model="shortcut"),
    "student": lambda out: made(out, "student", "distill", tuned(out)),
    **{task: lambda out, task=task: made(out, task, "train", "so101", task) for task in ("reach", "push")},
    "hopper": hopper,
    "planning": planning_cost,
    "report": report,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"by default all of: {', '.join(JOBS)}")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for job in arguments.jobs or JOBS:
        JOBS[job](arguments.out)
