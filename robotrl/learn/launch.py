"""Being one of torchrun's workers: finding the others, telling of a failure once, and remembering over a restart."""

import functools
import ipaddress
import os
import socket
import time
import uuid
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import psutil
import torch
import torch.distributed as dist

from robotrl.errors import InputError
from robotrl.learn.ranks import ALONE, Ranks

JOINING_SECONDS = 600


class Launch:
    """`store` is torchrun's, which outlives its workers. `attempt` is the part of it that is these workers' own."""

    def __init__(
        self, ranks: Ranks = ALONE, store: "dist.Store | None" = None, attempt: "dist.Store | None" = None
    ) -> None:
        self.ranks, self.by_torchrun = ranks, store is not None
        self._store, self._attempt = store or dist.HashStore(), attempt or dist.HashStore()
        self._runs = 0  # a script may train several in turn

    def begun(self) -> Path | None:
        """The folder in which the workers before a restart had begun the next run."""
        key = f"run/{self._runs}"
        return Path(os.fsdecode(self._store.get(key))) if self._store.check([key]) else None

    def begin(self, folder: Path) -> None:
        if self.ranks.writes:
            self._store.set(f"run/{self._runs}", os.fsencode(folder))  # type: ignore[arg-type]
        self._runs += 1

    def account_of(self, problem: str, lost_touch: bool) -> tuple[str | None, int]:
        """What to say as this rank fails, which is said once on each machine; and the exit status."""
        message, status = problem, 1 if lost_touch else 2
        with suppress(RuntimeError):  # the store ends with the first machine's torchrun
            if not lost_touch:
                self._attempt.set("failure", f"rank {self.ranks.rank}: {message}".encode(errors="replace").decode())
            elif self._attempt.check(["failure"]):
                message, status = self._attempt.get("failure").decode(), 2
            if self._attempt.add(f"told/{os.environ.get('GROUP_RANK')}", 1) > 1:
                return None, status
        return message, status

    def leave(self) -> None:
        """Only when all is well: after a failure, NCCL could wait here for ranks that wait for this one."""
        if dist.is_initialized():
            dist.destroy_process_group()


@functools.cache
def this_launch() -> Launch:
    """The first call joins the other ranks, if torchrun started this process."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return Launch()
    ranks = Ranks(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")))
    share_cores(ranks)
    if interface := _interface(ranks):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
        if ranks.size == ranks.local_size:  # between machines, NCCL knows better
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
    # NCCL starts at the first tensor on a GPU, and so never for --device cpu.
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and dist.is_nccl_available() else "gloo"
    try:
        shared, _, _ = next(dist.rendezvous("env://", timeout=timedelta(seconds=JOINING_SECONDS)))
        store = dist.PrefixStore("robotrl", shared)
        attempt = dist.PrefixStore(name_attempt(store, ranks), store)
        if ranks.size > 1:
            dist.init_process_group(backend, store=attempt, rank=ranks.rank, world_size=ranks.size)
    except RuntimeError as error:
        advice = "check that the machines reach each other, and name the network with GLOO_SOCKET_IFNAME"
        raise InputError(f"rank {ranks.rank} cannot join the others: {advice} ({error})") from error
    return Launch(ranks, store, attempt)


def name_attempt(store: "dist.Store", ranks: Ranks) -> str:
    """A new name that all present ranks agree on, so that none reads the address of a worker that has died.

    torchrun's count of restarts will not do: it differs between machines.
    """
    own = uuid.uuid4().hex
    if not ranks.writes:
        store.set(f"asks/{ranks.rank}", own)
        name = store.get(f"answer/{own}").decode()
        store.set(f"{name}/heard/{ranks.rank}", "")
        return name
    waiting, deadline = set(range(1, ranks.size)), time.monotonic() + JOINING_SECONDS
    while waiting := {rank for rank in waiting if not store.check([f"{own}/heard/{rank}"])}:
        if time.monotonic() > deadline:
            raise RuntimeError(f"rank {min(waiting)} has not started in {JOINING_SECONDS} s")
        for key in (f"asks/{rank}" for rank in waiting):
            if store.check([key]):
                store.set(f"answer/{store.get(key).decode()}", own)
        time.sleep(0.02)
    return own


def share_cores(ranks: Ranks) -> None:
    """torchrun gives each rank one thread unless it was started with OMP_NUM_THREADS, which would leave cores idle."""
    with suppress(psutil.Error):
        launcher = psutil.Process(os.getppid())
        if ranks.local_size > 1 and "OMP_NUM_THREADS" not in launcher.environ():
            cores = psutil.cpu_count(logical=False) or 1
            allowed = len(launcher.cpu_affinity()) if hasattr(launcher, "cpu_affinity") else cores
            torch.set_num_threads(max(min(cores, allowed) // ranks.local_size, 1))


def _interface(ranks: Ranks) -> str | None:
    """Loopback on one machine, and else the way to the first. Gloo would listen wherever the host's name points."""
    own = "127.0.0.1"
    if ranks.size > ranks.local_size:
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.connect((os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))  # this sends nothing
            own = probe.getsockname()[0]
        if ipaddress.ip_address(own).is_loopback:
            return None
    return next((name for name, held in psutil.net_if_addrs().items() if own in {a.address for a in held}), None)
