"""The memory that writing and reading a data set take, beside reading its Parquet files whole.

    python benchmarks/data_sets.py [EPISODES]

Memory is the peak of numpy's, Python's and Arrow's allocations. Mapped pages are not counted: the system drops them.
"""

import multiprocessing
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robotrl.learn.datasets.reader import open_dataset
from robotrl.learn.datasets.writer import DatasetWriter

FRAMES, SIZES = 1000, {"observation": 56, "action": 8}


def write(folder: Path, episodes: int) -> None:
    random = np.random.default_rng(0)
    with DatasetWriter(folder, robot="gym", task="noise", fps=50, joints=(), details={}) as writer:
        for _ in range(episodes):
            writer.add({name: random.random((FRAMES, size), np.float32) for name, size in SIZES.items()})


def read_whole(folder: Path) -> None:
    pq.read_table(sorted(folder.glob("data/*/*.parquet")))


def peak_megabytes(work: Callable[..., object], *arguments: object) -> float:
    tracemalloc.start()
    work(*arguments)
    return (tracemalloc.get_traced_memory()[1] + pa.default_memory_pool().max_memory()) / 2**20


def main(episodes: int) -> None:
    print(f"{episodes * FRAMES:,} frames, {episodes * FRAMES * sum(SIZES.values()) * 4 / 2**20:.0f} MiB of signals")
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        folder = Path(scratch)
        jobs = {"write": (write, folder, episodes), "open": (open_dataset, folder), "whole": (read_whole, folder)}
        peaks = {name: pool.apply(peak_megabytes, job) for name, job in jobs.items()}
    for name, peak in peaks.items():
        print(f"{name:6} {peak:6.0f} MiB  {peak / peaks['whole']:.2f} of whole")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
