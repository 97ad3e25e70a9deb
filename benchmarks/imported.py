"""Import a robot, train it with no edit in between, and judge the policy file on the maker's model where there is one.

    python benchmarks/imported.py --shared ../shared

The Go2, SO-101 and TurtleBot3 are under `robots/` there; the others are read from the installed genesis-world package.
"""

import argparse
import contextlib
import importlib.util
import io
import json
import resource
import tempfile
from dataclasses import dataclass
from pathlib import Path

from robotrl.assess.episodes import score_episodes
from robotrl.cli import main as robotrl
from robotrl.robots.description import Robot
from robotrl.tasks.arm.pick import Pick


@dataclass(frozen=True)
class Case:
    file: str
    kind: str
    task: str | None = None
    judge: str | None = None  # another model of the same robot, which is never trained on


CASES = {
    "turtlebot3": Case("{shared}/turtlebot3/turtlebot3_burger.urdf", "wheeled"),
    "so101": Case("{shared}/so101/so101_new_calib.urdf", "arm", "reach", "{shared}/so101/so101_new_calib.xml"),
    "panda": Case("{genesis}/urdf/panda_bullet/panda.urdf", "arm", "reach"),
    "kuka": Case("{genesis}/urdf/kuka_iiwa/model.urdf", "arm", "reach"),
    "go2": Case("{shared}/go2/go2.urdf", "legged", "walk", "{shared}/go2/go2.xml"),
    "anymal": Case("{genesis}/urdf/anymal_c/urdf/anymal_c.urdf", "legged", "walk"),
}
EPISODES = {"reach": 500}


def command(*words: object) -> dict:
    """Its figures, and the processor seconds that it took."""
    before, printed = sum(resource.getrusage(resource.RUSAGE_SELF)[:2]), io.StringIO()
    with contextlib.redirect_stdout(printed):
        status = robotrl([*map(str, words), "--json"])
    if status > 1:
        raise SystemExit(status)
    return json.loads(printed.getvalue()) | {
        "seconds": round(sum(resource.getrusage(resource.RUSAGE_SELF)[:2]) - before)
    }


def scripted_picks(robot: Robot) -> float:
    """The share of 48 cubes that the fitted fingers carry to their goal, under the task's own script."""
    environment = Pick().for_robot(robot).simulate(robot, 48, seed=0)
    return score_episodes(environment, lambda _: environment.task.demonstrate(environment.world))["success_rate"]


def measure(case: Case, folder: Path, places: dict[str, Path], seed: int) -> dict:
    robot, run = folder / "robot", folder / f"seed-{seed}"
    file = case.file.format(**places)
    imported = command("import", file, "--kind", case.kind, "--out", robot, "--overwrite")
    figures = {key: imported[key] for key in ("mass", "wheels", "seconds")} | {"drop": imported["drop"]["verdict"]}
    if "gripper" in imported["guesses"]:
        figures["scripted_picks"] = scripted_picks(Robot(robot))
    if case.task is None:
        return figures
    figures["training_seconds"] = command("train", robot, case.task, "--out", run, "--seed", seed)["seconds"]
    judge = ("--model", case.judge.format(**places)) if case.judge else ()
    scores = command("eval", run, *judge, "--episodes", EPISODES.get(case.task, 144))
    return figures | {key: value for key, value in scores.items() if key not in ("policy", "seconds", "conditions")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--robots", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--out", type=Path, help="where to keep the robot folders and runs")
    arguments = parser.parse_args()
    genesis = importlib.util.find_spec("genesis")  # found without importing it, which is slow
    places = {"shared": arguments.shared / "robots"}
    if genesis is not None:
        places["genesis"] = Path(genesis.origin).parent / "assets"
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.robots:
            if genesis is None and "{genesis}" in CASES[name].file:
                print(f"{name}: skipped, since genesis-world is not installed")
                continue
            for seed in arguments.seeds:
                figures = measure(CASES[name], (arguments.out or Path(scratch)) / name, places, seed)
                print(f"{name}, seed {seed}: {json.dumps(figures)}", flush=True)


if __name__ == "__main__":
    main()
