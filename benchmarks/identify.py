"""How closely `robotrl identify` finds hidden changes, what a long log costs, and what retraining restores.

python -m benchmarks.identify accuracy | length | retrain

Each log is made by the real control loop, sweep and recorder, in simulated time, with the usual sensor noise.
"""

import argparse
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from benchmarks.timed_command import timed
from robotrl.files import read_yaml
from robotrl.robots.description import load_robot
from tests.support.sweeps import hidden_model, record_sweep

TIMESTEP = 0.0005  # the fit's is 0.004, or 0.002 with a rate loop


@dataclass(frozen=True)
class Hidden:
    robot: str
    policy: str  # under which the log is made
    delay: float
    scales: dict[str, float] = field(default_factory=dict)  # of the description's values

    def record(self, folder: Path, seconds: float, seed: int, timestep: float = TIMESTEP) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        names = {"strength": "motor_strength", "thrust": "motor_strength", "lag": "rotor_lag"}
        conditions = {names[name]: scale for name, scale in self.scales.items() if name in names}
        model = self.model(folder / "hidden.xml", timestep)
        log = folder / "log"
        steps = record_sweep(
            self.policy, seconds, log, model=str(model), delay=self.delay, noise=1, seed=seed, **conditions
        )
        assert steps[-1].fault is None, steps[-1].fault
        return log

    def model(self, path: Path, timestep: float) -> Path:
        scales = {name: self.scales.get(name, 1.0) for name in ("damping", "friction", "armature")}
        return hidden_model(path, self.robot, timestep, **scales)

    def write(self, folder: Path) -> Path:
        """The true robot, for `eval`."""
        robot = load_robot(self.robot)
        shutil.copytree(robot.folder, folder)
        self.model(folder / "robot.xml", robot.model.opt.timestep)
        description = read_yaml(folder / "robot.yaml")
        description["randomize"] = {"command_delay": [self.delay] * 2}
        if robot.craft:
            description["multirotor"]["lag"] *= self.scales["lag"]
            description["randomize"] |= {"rotor_strength": [self.scales["thrust"]] * 2, "lag_scale": [1, 1]}
        else:
            description["joints"]["*"]["strength"] = self.scales["strength"]
        (folder / "robot.yaml").write_text(yaml.safe_dump(description, sort_keys=False))
        return folder


CASES = {
    "go2": Hidden("go2", "go2-walk", 0.027, {"strength": 0.6, "damping": 5, "friction": 4, "armature": 2}),
    "go2-slight": Hidden("go2", "go2-walk", 0.0065, {"strength": 1.1, "damping": 0.7, "friction": 0.7}),
    "so101": Hidden("so101", "so101-reach", 0.0335, {"strength": 0.75, "damping": 1.4, "friction": 2, "armature": 1.3}),
    "so101-slight": Hidden("so101", "so101-reach", 0.011, {"strength": 1.1, "damping": 0.8, "friction": 0.8}),
    "crazyflie": Hidden("crazyflie", "crazyflie-hover", 0.0185, {"thrust": 0.85, "lag": 1.4}),
    "x500": Hidden("x500", "x500-track", 0.0435, {"thrust": 0.85, "lag": 1.6}),
}
RETRAINED = {"go2": "walk", "crazyflie": "track"}


def costs(figures: dict[str, Any]) -> str:
    return f"{figures['wall']:.1f} s, {figures['cpu']:.1f} processor s, {figures['MB']:.0f} MB"


def identify(name: str, folder: Path, seed: int) -> Path:
    hidden, out = CASES[name], folder / "fitted"
    figures = timed("identify", hidden.record(folder, 60, seed), "--robot", hidden.robot, "--out", out)
    errors = [f"delay {1e3 * (figures['parameters'][0]['value'] - hidden.delay):+.2f} ms"]
    for label in ("strength", "damping", "friction", "armature", "thrust", "lag"):
        found = [entry for entry in figures["parameters"] if entry["name"] == label]
        misses = [entry["value"] / (entry["described"] * hidden.scales.get(label, 1.0)) - 1 for entry in found]
        vague = " (undetermined)" * any(not entry["determined"] for entry in found)
        errors += [f"{label} {max(misses, key=abs):+.1%}{vague}"] if found else []
    scores = [f"{s['signal']} {s['before']:.4f} to {s['after']:.4f}" for s in figures["held_out"]]
    print(f"{name}, seed {seed}: {', '.join(errors)}; held out {', '.join(scores)}; {costs(figures)}", flush=True)
    return out


def accuracy(given: argparse.Namespace) -> None:
    for name in given.cases or CASES:
        for seed in given.seeds:
            identify(name, given.out / f"{name}-{seed}", seed)


def length(given: argparse.Namespace) -> None:
    """The longest log is ten copies of the second, as ten runs in one folder."""
    hidden = CASES[(given.cases or ["so101"])[0]]
    logs = {seconds: hidden.record(given.out / f"{seconds}", seconds, 0, 0.002) for seconds in (60, 600)}
    logs[6000] = given.out / "6000"
    logs[6000].mkdir()
    for copy in range(10):
        for part in logs[600].iterdir():
            (logs[6000] / f"{copy}-{part.name}").hardlink_to(part)
    last = None
    for seconds, log in logs.items():
        figures = timed("identify", log, "--robot", hidden.robot, "--out", given.out / f"fitted-{seconds}")
        ratios = "".join(f"; {key} ×{figures[key] / last[key]:.2f}" for key in ("cpu", "MB") if last)
        print(f"{seconds} s of {hidden.robot}: {costs(figures)}{ratios}", flush=True)
        last = figures


def retrain(given: argparse.Namespace) -> None:
    for name in given.cases or RETRAINED:
        folder, task, seed = given.out / name, RETRAINED[name], given.seeds[0]
        fitted, true = identify(name, folder, seed), CASES[name].write(folder / "true")
        judge("shipped, on the robot as described", f"{name}-{task}", name)
        judge("shipped, on the true robot", f"{name}-{task}", true)
        timed("train", fitted, task, "--out", folder / "run", "--seed", seed)
        judge("retrained, on the true robot", folder / "run", true)


def judge(title: str, policy: object, robot: object) -> None:
    figures = timed("eval", policy, "--robot", robot)
    shown = {key: figures[key] for key in ("success_rate", "falls", "lost") if key in figures}
    shown |= {key: value for key, value in figures.items() if key.endswith("_error")}
    shown |= {name: trial["settled_rms"] for name, trial in figures.get("trials", {}).items()}
    print(f"  {title}: {shown}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = {part.__name__: part for part in (accuracy, length, retrain)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--cases", nargs="*", choices=CASES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--out", type=Path, help="a new folder, to keep the logs, fits and runs in")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        given.out = given.out or Path(scratch)
        parts[given.part](given)


if __name__ == "__main__":
    main()
