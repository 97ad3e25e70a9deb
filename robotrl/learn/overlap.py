"""Simulating the next rollout while the update learns from the last, which is then one update behind."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import torch
from torch import Tensor

from robotrl.learn.ppo import Batch, Ppo
from robotrl.learn.rollout import Collector, Rollout

Figures = dict[str, Tensor]


class Overlap:
    """`collector` acts on the CPU with a twin of `ppo`'s agent. Between two iterations, nothing runs.

    Its rollout waits there with the likelihoods that the twin gave, and the agent's normalisers are still those
    that the twin had.
    """

    def __init__(self, collector: Collector, ppo: Ppo) -> None:
        self.collector, self.ppo, self.device = collector, ppo, ppo.agent.weights.device
        self.has_rollout = False
        # The update gets the new thread, since engines and users' tasks may be tied to the one that made them.
        threads = max(torch.get_num_threads() // 2, 1)
        self._learner = ThreadPoolExecutor(1, "update", _settle, (self.device, threads))

    def iterate(self, collect: Callable[[], tuple[Rollout, Figures]], progress: float, critic_only: bool) -> Figures:
        """Learn from the waiting rollout while `collect` makes the next. The figures are of that newer one."""
        rollout = Rollout(**{name: column.to(self.device) for name, column in vars(self.collector.rollout).items()})
        batch = self.ppo.take_in(rollout)
        if self.device == self.collector.device:  # some columns are the collector's own memory
            batch = Batch(*(column.clone() for column in batch))
        self.collector.agent.follow(self.ppo.agent)
        learned = self._learner.submit(self.ppo.learn, batch, progress, critic_only)
        try:
            _, figures = collect()
        finally:
            wait([learned])
        self.has_rollout = True
        return {name: figure.to(self.device) for name, figure in figures.items()} | learned.result()

    def state_dict(self) -> dict[str, Any]:
        columns = vars(self.collector.rollout) if self.has_rollout else {}
        return {"shuffling": self.ppo.generator.get_state(), "rollout": {k: v.clone() for k, v in columns.items()}}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.ppo.generator.set_state(saved["shuffling"])
        self.has_rollout = bool(saved["rollout"])
        for name, column in saved["rollout"].items():
            getattr(self.collector.rollout, name).copy_(column)


def _settle(device: torch.device, threads: int) -> None:
    """Both settings belong to a thread."""
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    if device.type == "cuda":
        torch.cuda.set_device(device)
