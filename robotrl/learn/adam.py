"""Torch's fused Adam without its `Optimizer` class, which takes seconds to import a compiler that is not used."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """For a few long vectors of weights, each with its own learning rate. Its state has the layout of torch's."""

    def __init__(self, vectors: list[Tensor]) -> None:
        self.vectors = vectors
        self.state = [
            {"step": vector.new_zeros(()), "exp_avg": torch.zeros_like(vector), "exp_avg_sq": torch.zeros_like(vector)}
            for vector in vectors
        ]
        # Tensors, so that a captured step follows the schedule. CUDA's kernel takes float32, and the CPU's doubles.
        self.rates = [vector.new_zeros((), dtype=torch.float64 if vector.is_cpu else None) for vector in vectors]

    def set_rates(self, rates: list[float]) -> None:
        for held, rate in zip(self.rates, rates, strict=True):
            held.fill_(rate)

    def step(self) -> None:
        for vector, state, rate in zip(self.vectors, self.state, self.rates, strict=True):
            assert vector.grad is not None
            moments = [state["exp_avg"]], [state["exp_avg_sq"]], list[Tensor](), [state["step"]]
            usual: dict[str, Any] = {"amsgrad": False, "weight_decay": 0, "eps": 1e-8, "maximize": False}
            adam([vector], [vector.grad], *moments, fused=True, beta1=0.9, beta2=0.99, lr=rate, **usual)

    def state_dict(self) -> dict[str, Any]:
        return {"state": dict(enumerate(self.state))}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for index, state in saved["state"].items():
            for name, values in state.items():
                self.state[index][name].copy_(values)
