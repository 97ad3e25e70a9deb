"""How well a policy imitated from video picks up a cube, and whether it needs its picture for that.

    python benchmarks/video_imitation.py FOLDER [FLAGS OF imitate]

It records in FOLDER/data, unless that exists. The control gives each arm the picture of another arm's camera.
"""

import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np

from robotrl.cli import main
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.runtime.policy import Policy

RECORD = "record so101 pick --episodes 50 --cameras wrist --picture-size 32 32"
IMITATE = "--pictures.keypoints 8 --batch 32 --steps 4000"
EPISODES = 64


def run(words: list[str]) -> None:
    began = time.process_time()
    assert main(words) == 0
    print(f"{words[0]}: {time.process_time() - began:.0f} processor seconds", flush=True)


def success(policy: Path) -> str:
    return f"{evaluate(EvalSettings(str(policy), episodes=EPISODES)).figures['success_rate']:.1%} of {EPISODES}"


def compare(folder: Path, flags: list[str]) -> None:
    if not (data := folder / "data").exists():
        run([*RECORD.split(), "--out", str(data)])
    run(["imitate", str(data), "--out", str(folder / "run"), *IMITATE.split(), *flags])
    print(f"its own picture: {success(folder / 'run')}", flush=True)
    step = Policy.step

    def swapped(policy: Policy, signals: dict[str, np.ndarray]) -> object:
        return step(policy, {name: np.roll(x, 1, 0) if name.startswith("image") else x for name, x in signals.items()})

    with mock.patch.object(Policy, "step", swapped):
        print(f"another arm's: {success(folder / 'run')}")


if __name__ == "__main__":
    compare(Path(sys.argv[1]), sys.argv[2:])
