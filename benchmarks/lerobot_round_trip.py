"""Data sets that LeRobot itself writes, read by robotrl; and robotrl's, read by LeRobot, also after a kill.

    python benchmarks/lerobot_round_trip.py LEROBOT_PYTHON [KILLS]

LEROBOT_PYTHON is the interpreter of an environment that has `lerobot[dataset]`; it runs lerobot_peer.py. Each frame's
picture and joints both show its number, so a picture that is a frame late, or another episode's, is found.
"""

import itertools
import multiprocessing
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from lerobot_peer import CAMERAS, JOINTS, LENGTHS, number_in, picture

from robotrl.learn.datasets.reader import Units, open_dataset
from robotrl.learn.datasets.writer import DatasetWriter
from robotrl.robots.description import load_robot


def read(folder: Path, by_lerobot: bool = False) -> int:
    """The number of episodes, if every picture is its frame's."""
    with open_dataset(folder, load_robot("so101"), Units(joints="degrees" if by_lerobot else "auto")) as data:
        numbers = np.rint(data.signals["joint_pos"][:, 0] * (180 / np.pi if by_lerobot else 100))
        assert not by_lerobot or numbers.tolist() == list(range(sum(LENGTHS)))
        for name in CAMERAS:
            pictures = data.cameras[f"image_{name}"].unpacked((48, 64)).runs(np.arange(len(numbers)), 1)[:, 0]
            expected = np.load(folder / f"{name}.npy") if by_lerobot else numbers
            assert [number_in(each) for each in pictures] == expected.tolist(), folder
        return len(data.episodes)


def write(folder: Path, episodes: int, finished: Any = None) -> None:
    numbers = itertools.cycle(range(64))
    with DatasetWriter(folder, robot="so101", task="none", fps=30, joints=JOINTS, details={}, append=True) as writer:
        for length, success in itertools.islice(
            itertools.cycle(zip(LENGTHS, (True, None, False), strict=True)), episodes
        ):
            for number in itertools.islice(numbers, length):
                pose = np.full(6, number / 100)
                pictures = {f"image_{name}": picture(number, size) for name, size in CAMERAS.items()}
                writer.add_frame({"joint_pos": pose, "joint_pos_target": pose, **pictures}, takeover=number % 2 == 1)
            writer.finish(success)
            if finished is not None:
                finished.value += 1


def killed(folder: Path, seconds: float) -> int:
    """How many episodes had been finished, of a recording that is killed so long after its first."""
    finished = multiprocessing.RawValue("i", 0)
    process = multiprocessing.Process(target=write, args=(folder, 1000, finished))
    process.start()
    while not finished.value and process.is_alive():
        time.sleep(0.001)
    time.sleep(seconds)
    process.kill()
    process.join()
    return finished.value


def main(python: str, kills: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs, dice = Path(scratch, "ours"), Path(scratch, "theirs"), random.Random(0)
        write(ours / "whole", len(LENGTHS))
        for kill in range(kills):
            finished = killed(folder := ours / f"killed-{kill}", dice.uniform(0, 0.4))
            assert (found := read(folder)) in (finished, finished + 1)
            write(shutil.copytree(folder, ours / f"appended-{kill}"), 1)
            assert read(ours / f"appended-{kill}") == found + 1
        print(f"robotrl reads {kills} killed recordings with every finished episode, and appends to them")
        subprocess.run([python, Path(__file__).with_name("lerobot_peer.py"), ours, theirs], check=True)
        for folder in sorted(theirs.iterdir()):
            episodes = read(folder, by_lerobot=not folder.name.startswith("edited"))
            print(f"robotrl reads LeRobot's {folder.name}: {episodes} episodes, every picture its frame's")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 12)
