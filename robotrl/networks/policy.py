"""Observe, network, act: everything between a robot's signals and its commands."""

import torch
from torch import Tensor, nn

from robotrl.networks.act import Actuator
from robotrl.networks.observe import Observation, Observer, Signals
from robotrl.runtime.signals import INPUTS


class PolicyModule(nn.Module):
    """`network` gives an action and an estimate. The state holds the observer's memory and the last of each."""

    def __init__(self, observer: Observer, normalizer: nn.Module, network: nn.Module, actuator: Actuator) -> None:
        super().__init__()
        self.observer, self.normalizer, self.network, self.actuator = observer, normalizer, network, actuator
        self.inputs = tuple(name for name in INPUTS if name in observer.signals)
        self.outputs = actuator.outputs
        self._state_parts = [observer.memory_size, actuator.memory_size, len(observer.estimate)]
        self.state_size = sum(self._state_parts)

    def forward(self, signals: Signals, state: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        seen = self.observe(signals, state)
        return self.act(seen, *self.network(self.normalizer(seen.features)))

    def observe(self, signals: Signals, state: Tensor) -> Observation:
        memory, action, estimate = state.split(self._state_parts, dim=1)
        return self.observer({**signals, "last_action": action, "last_estimate": estimate}, memory)

    def act(
        self, seen: Observation, action: Tensor, estimate: Tensor | None = None
    ) -> tuple[dict[str, Tensor], Tensor]:
        """A network that estimates nothing leaves zeros."""
        commands, applied = self.actuator(action, seen.known.get("joint_offset", 0.0))
        if estimate is None or not estimate.shape[1]:
            return commands, nn.functional.pad(torch.cat([seen.memory, applied], dim=1), (0, self._state_parts[2]))
        return commands, torch.cat([seen.memory, applied, estimate], dim=1)

    def action_for(self, seen: Observation, commands: Signals) -> Tensor:
        return self.actuator.action_for(commands, seen.known.get("joint_offset", 0.0))
