"""The memory that data sets take, and the time that recording takes from a control loop.

    python benchmarks/data_sets.py video [EPISODES] [FRAMES] [TIMES]
    python benchmarks/data_sets.py signals [EPISODES]
    python benchmarks/data_sets.py live [FRAMES]

`video` gives the peak resident memory, mapped pages included, of recording and of all of `imitate`, on a data set of
the usual size and on one TIMES as large. `signals` gives that of writing and opening a large data set without videos,
beside reading its Parquet files whole. Each figure is from a fresh process. `live` records two 640 by 480 cameras
at 30 Hz, in real time.
"""

import multiprocessing
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from robotrl.learn.datasets.reader import open_dataset
from robotrl.learn.datasets.writer import DatasetWriter

FRAMES, SIZES = 1000, {"observation": 56, "action": 8}
JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
PICTURE = 32, 48


def write(folder: Path, episodes: int) -> None:
    random = np.random.default_rng(0)
    with DatasetWriter(folder, robot="gym", task="noise", fps=50, joints=(), details={}) as writer:
        for _ in range(episodes):
            writer.add({name: random.random((FRAMES, size), np.float32) for name, size in SIZES.items()})


def read_whole(folder: Path) -> None:
    pq.read_table(sorted(folder.glob("data/*/*.parquet")))


def film(folder: Path, episodes: int, frames: int) -> None:
    with DatasetWriter(folder, robot="so101", task="none", fps=30, joints=JOINTS, details={}) as writer:
        for episode in range(episodes):
            poses = 0.2 + 0.2 * np.sin(np.arange(frames)[:, None] / 30 + np.arange(6) + episode)
            pictures = np.zeros((frames, *PICTURE, 3), np.uint8)
            pictures[np.arange(frames), :, (poses[:, 0] * 100).astype(int)] = 255
            writer.add({"joint_pos": poses, "joint_pos_target": poses, "image": pictures})


def imitate(folder: Path) -> None:
    from robotrl.cli import main

    assert main(["imitate", str(folder), "--out", f"{folder}-run", "--steps", "50", "--device", "cpu"]) == 0


def peak_megabytes(work: Callable[..., object], *arguments: object) -> float:
    """`ru_maxrss` would not do: it starts from that of the parent."""
    work(*arguments)
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measured(*job: object) -> float:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(peak_megabytes, job)


def video(scratch: Path, episodes: int = 50, frames: int = 150, times: int = 10) -> None:
    peaks = {}
    for count in (episodes, times * episodes):
        folder = scratch / str(count)
        peaks[count] = np.array([measured(film, folder, count, frames), measured(imitate, folder)])
        shutil.rmtree(folder)
    for count, (recording, imitating) in peaks.items():
        pictures = count * frames * 3 * PICTURE[0] * PICTURE[1] / 2**20
        print(f"{count} episodes; MiB of pictures {pictures:.0f}, recording {recording:.0f}, imitate {imitating:.0f}")
    print("ratio: recording {:.2f}, imitate {:.2f}".format(*peaks[times * episodes] / peaks[episodes]))


def signals(scratch: Path, episodes: int = 2000) -> None:
    print(f"{episodes * FRAMES:,} frames, {episodes * FRAMES * sum(SIZES.values()) * 4 / 2**20:.0f} MiB of signals")
    jobs = {"write": (write, scratch, episodes), "open": (open_dataset, scratch), "whole": (read_whole, scratch)}
    peaks = {name: measured(*job) for name, job in jobs.items()}
    for name, peak in peaks.items():
        print(f"{name:6} {peak:6.0f} MiB  {peak / peaks['whole']:.2f} of whole")


def live(scratch: Path, frames: int = 300) -> None:
    random, period, calls = np.random.default_rng(0), 1 / 30, []
    scene = random.integers(0, 240, (15, 40, 3), np.uint8).repeat(32, 0).repeat(32, 1)
    views = [scene[:, shift : shift + 640] + random.integers(0, 8, (480, 640, 3), np.uint8) for shift in range(30)]
    with DatasetWriter(scratch, robot="so101", task="none", fps=30, joints=JOINTS, details={}) as writer:
        began, processor = time.perf_counter(), time.process_time()
        for frame in range(frames):
            time.sleep(max(0, began + frame * period - time.perf_counter()))
            pictures = {"image_front": views[frame % 30], "image_wrist": views[-frame % 30]}
            called = time.perf_counter()
            writer.add_frame({"joint_pos": np.zeros(6), "joint_pos_target": np.zeros(6), **pictures})
            calls.append((time.perf_counter() - called) / period)
        ended = time.perf_counter()
        writer.finish()
    print(f"add_frame: median {np.median(calls):.1%} of the period, longest {max(calls):.1%}")
    print(f"encoding: {(time.process_time() - processor) / (frames * period):.2f} cores")
    print(f"finish: {(time.perf_counter() - ended) / period:.1f} periods")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"video": video, "signals": signals, "live": live}[sys.argv[1]](Path(folder), *map(int, sys.argv[2:]))
