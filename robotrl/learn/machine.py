"""A trainer's share of its machine: a GPU, threads and memory."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import psutil
import torch

from robotrl.errors import InputError
from robotrl.learn.ranks import Ranks

ENGINE_BYTES_PER_WORLD = {"mujoco": 16_000, "warp": 64_000, "genesis": 100_000, "light": 2_000}
# A rollout's features, with the copies that normalising and an update make.
BYTES_PER_FEATURE = 32


def take_device(first: torch.device, ranks: Ranks) -> torch.device:
    """The ranks of a machine take one GPU each, counting from `first`."""
    if first.type != "cuda":
        return first
    if first.index + ranks.local_rank >= (found := torch.cuda.device_count()):
        raise InputError(
            f"{ranks.local_size} ranks on this machine need a GPU each from {first} on, and torch finds {found}: "
            "lower --nproc-per-node, or give --device cpu"
        )
    device = torch.device("cuda", first.index + ranks.local_rank)
    torch.cuda.set_device(device)
    return device


def require_memory(worlds: int, features: int, sim: str, device: torch.device, ranks: Ranks) -> None:
    """`worlds` are those of all ranks, and `features` those of one world's whole rollout."""
    on_gpu = device.type == "cuda"
    share_here = ranks.share * (1 if on_gpu else ranks.local_size)
    per_world = (ENGINE_BYTES_PER_WORLD[sim] + features * BYTES_PER_FEATURE) * share_here
    free = torch.cuda.mem_get_info(device)[0] if on_gpu else psutil.virtual_memory().available
    if worlds * per_world > free:
        raise InputError(
            f"--envs {worlds} needs about {worlds * per_world / 1e9:,.1f} GB of memory and "
            f"{free / 1e9:.1f} GB is free, which holds {int(free / per_world):,} worlds"
        )


def one_torch_thread() -> AbstractContextManager[None]:
    """Torch's idle threads spin, and would take the cores from the physics."""
    return torch_threads(1)


@contextmanager
def torch_threads(count: int | None) -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(count or threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For new networks' weights, without touching the caller's random numbers."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so that each update would fault all its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 512 * 1024**2)
        libc.mallopt(mmap_threshold, 32 * 1024**2)
