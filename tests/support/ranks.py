"""Ranks for tests: as threads, as forked workers, and as the script that torchrun runs. All listen on loopback or in
a network namespace of their own."""

import copy
import dataclasses
import multiprocessing
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from unittest import mock

import torch
import torch.distributed as dist

from robotrl.cli import main
from robotrl.learn.launch import this_launch
from robotrl.learn.machine import one_torch_thread
from robotrl.learn.ranks import Ranks
from robotrl.learn.rollout import Rollout
from robotrl.learn.trainer import Trainer
from tests.support.learners import tiny_learner

PATIENCE = 300
LAST_ITERATION_BEFORE_DEATH = 3


def together(work, items):
    """`work` on each of `items`, in a thread each."""
    with one_torch_thread(), ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(work, items))


def threaded_ranks(size=2):
    store = dist.HashStore()

    def join(rank):
        options = dist.ProcessGroupGloo._Options()
        options._devices = [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
        options._timeout = timedelta(seconds=60)
        return Ranks(rank, size, rank, size, group=dist.ProcessGroupGloo(store, rank, size, options))

    return together(join, range(size))


def learned(trainer):
    moments = [values for state in trainer.ppo.optimizer.state for values in state.values()]
    return torch.cat([values.flatten() for values in (*trainer.agent.state_dict().values(), *moments)])


def uneven_learner(name, ranks, **recipe):
    """Two ranks get 5 and 4 worlds, or 8 and 4 in GRPO's groups."""
    return tiny_learner(name, envs=12 if name == "grpo" else 9, ranks=ranks, **recipe)


def one_step(trainer, rollout):
    """The gradient over all of `rollout`, before it is clipped; and the statistics after it."""
    ppo, found = copy.copy(trainer.ppo), []
    ppo.settings = dataclasses.replace(ppo.settings, epochs=1, minibatches=1)
    ppo._apply_gradient = lambda: found.append(trainer.agent.gradient.clone())
    ppo.update(rollout, progress=0)
    return {"gradient": found[0]} | {k: x for k, x in trainer.agent.state_dict().items() if "normalizer" in k}


def evidence_of(trainer):
    """What one rank found, for `assert_like_one_process`."""
    rows = [trainer.iterate() for _ in range(3)]
    evidence = {"learned": learned(trainer), "row": {k: x for k, x in rows[-1].items() if "second" not in k}}
    rollout, _ = trainer._collect()
    rollout.reward += trainer.ranks.rank  # so that scaling each rank's advantages by itself would show
    evidence |= {"agent": copy.deepcopy(trainer.agent.state_dict()), "rollout": vars(rollout), "steps": trainer.steps}
    return evidence | {"step": one_step(trainer, rollout)}


def assert_like_one_process(name, first, second):
    assert torch.equal(first["learned"], second["learned"]) and first["row"] == second["row"]
    torch.testing.assert_close(first["step"], second["step"], atol=0, rtol=0)
    ours, theirs = first["rollout"], second["rollout"]
    for column in ("privileged", "action"):
        assert not torch.allclose(ours[column][:, :4], theirs[column], atol=1e-3)
    alone = uneven_learner(name, Ranks())
    alone.start_from(first)
    alone.steps = first["steps"]
    alone._collect()  # which sets a flow's noise for these steps
    expected = one_step(alone, Rollout(**{column: torch.cat([ours[column], theirs[column]], dim=1) for column in ours}))
    gradient, found = expected.pop("gradient"), dict(first["step"])
    assert (found.pop("gradient") - gradient).norm() < 1e-3 * gradient.norm()
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


class Workers:
    """Stands in for torchrun, whose store listens on every network. Forking them saves importing torch for each."""

    def __init__(self, folder):
        self.folder, self.running = folder, []
        listener = socket.create_server(("127.0.0.1", 0))
        port, descriptor = listener.getsockname()[1], listener.detach()
        self.store = dist.TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=descriptor)

    def start(self, *lines):
        """One rank for each command line."""
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, "robotrl.commands.train", "robotrl.commands.finetune"])
        common = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": self.store.port, "TORCHELASTIC_USE_AGENT_STORE": True}
        common |= {"TORCHELASTIC_RUN_ID": "test", "WORLD_SIZE": len(lines), "LOCAL_WORLD_SIZE": len(lines)}
        for rank, line in enumerate(lines):
            variables = common | {"RANK": rank, "LOCAL_RANK": rank}
            self.running.append(context.Process(target=_work, args=(list(map(str, line)), variables, self.folder)))
            self.running[-1].start()
        return self

    def ended(self):
        """The ranks' statuses, and all that they printed and complained of."""
        for worker in self.running:
            worker.join(PATIENCE)
        statuses, printed = [worker.exitcode for worker in self.running], []
        self.kill()
        for path in (self.folder / "stdout", self.folder / "stderr"):
            printed.append(path.read_text())
            path.unlink()
        return statuses, *printed

    def kill(self):
        while self.running:
            self.running.pop().kill()


def _without_report(line):
    """Its plots take seconds, and have nothing to do with ranks."""
    with mock.patch("robotrl.commands.learning.write_report"):
        return main(line)


def _work(line, variables, folder):
    os.chdir(folder)
    os.environ.update({name: str(value) for name, value in variables.items()})
    for descriptor, name in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    torch.set_num_threads(1)
    sys.exit(_without_report(line))


def _under_torchrun():
    """The command line, after leaving evidence. The first time, rank 1 is killed in the middle of an update."""
    ranks, iterate = this_launch().ranks, Trainer.iterate
    evidence, lived = Path(f"evidence-{ranks.rank}.pt"), []
    if first_life := not evidence.exists():
        torch.save({name: evidence_of(uneven_learner(name, ranks)) for name in ("walk", "reinflow")}, evidence)

    def watched(trainer):
        if first_life and ranks.rank == 1 and len(lived) == LAST_ITERATION_BEFORE_DEATH:
            trainer.ppo._apply_gradient = lambda: os.kill(os.getpid(), signal.SIGKILL)
        lived.append(iterate(trainer))
        torch.save({"steps": [row["steps"] for row in lived], "learned": learned(trainer)}, f"end-{ranks.rank}.pt")
        return lived[-1]

    Trainer.iterate = watched
    return _without_report(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(_under_torchrun())
