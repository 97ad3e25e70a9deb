"""How well a policy imitated from video picks up a cube, and whether it needs its picture for that.

    python benchmarks/video_imitation.py FOLDER [FLAGS OF imitate]

It records in FOLDER/data, unless that exists. The control gives each arm the picture of another arm's camera.
"""

import shutil
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np

from robotrl.cli import main
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.robots.description import load_robot
from robotrl.runtime.policy import Policy

RECORD = "pick --episodes 50 --cameras front wrist --picture-size 32 32"
IMITATE = "--pictures.keypoints 8 --batch 32 --steps 16000 --augment.shift 0 --augment.zoom 0 --network.chunk 10"
EPISODES = 100
# One owner's table: the cameras stay put and the scene is the same, while exposure, tint and noise still vary.
STEADY = """
randomize:
  camera: {pos: 0, turn_deg: 0, zoom: [1, 1], delay: [0.02, 0.02], colour: 0, table_grey: [0.6, 0.6], table_colour: 0,
           light_slant: 0, ambient: [0.5, 0.5], blotches: 0}
"""


def run(words: list[str]) -> None:
    began = time.process_time()
    assert main(words) == 0
    print(f"{words[0]}: {time.process_time() - began:.0f} processor seconds", flush=True)


def success(folder: Path) -> str:
    settings = EvalSettings(str(folder / "run"), episodes=EPISODES, robot=str(folder / "robot"))
    return f"{evaluate(settings).figures['success_rate']:.1%} of {EPISODES}"


def compare(folder: Path, flags: list[str]) -> None:
    robot = shutil.copytree(load_robot("so101").folder, folder / "robot", dirs_exist_ok=True)
    with (robot / "robot.yaml").open("a") as description:
        description.write(STEADY)
    if not (data := folder / "data").exists():
        run(["record", str(robot), *RECORD.split(), "--out", str(data)])
    run(["imitate", str(data), "--out", str(folder / "run"), *IMITATE.split(), *flags])
    print(f"its own picture: {success(folder)}", flush=True)
    step = Policy.step

    def swapped(policy: Policy, signals: dict[str, np.ndarray]) -> object:
        return step(policy, {name: np.roll(x, 1, 0) if name.startswith("image") else x for name, x in signals.items()})

    with mock.patch.object(Policy, "step", swapped):
        print(f"another arm's: {success(folder)}")


if __name__ == "__main__":
    compare(Path(sys.argv[1]), sys.argv[2:])
