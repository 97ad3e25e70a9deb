"""Observe, network, act: everything between a robot's signals and its commands."""

import torch
from torch import Tensor, nn

from robotrl.networks.act import Actuator
from robotrl.networks.memory import Memory
from robotrl.networks.observe import Observation, Observer, Signals
from robotrl.robots.symmetry import Mirror
from robotrl.runtime.signals import INPUTS, PRIVILEGED, is_input


class PolicyModule(nn.Module):
    """`network` gives an action and an estimate. The state holds the observer's memory and the last of each.

    The state of a learned `memory` follows those. A teacher's features end with the `privileged` ones.
    """

    def __init__(
        self,
        observer: Observer,
        normalizer: nn.Module,
        network: nn.Module,
        actuator: Actuator,
        memory: Memory | None = None,
        privileged: Mirror | None = None,
    ) -> None:
        super().__init__()
        self.observer, self.normalizer, self.network, self.actuator = observer, normalizer, network, actuator
        self.memory, self.features = memory, observer.mirror + (privileged or Mirror())
        self.inputs = _in_order(observer.signals) + (PRIVILEGED,) * bool(privileged)
        self.outputs = actuator.outputs
        self._state_parts = [observer.memory_size, actuator.memory_size, len(observer.estimate)]
        self._state_parts += [memory.state_size] if memory else []
        self.state_size = sum(self._state_parts)

    def forward(self, signals: Signals, state: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        inputs, seen = self.recall(self.observe(signals, state), state)
        return self.act(seen, *self.network(inputs))

    def observe(self, signals: Signals, state: Tensor) -> Observation:
        memory, action, estimate, *_ = state.split(self._state_parts, dim=1)
        seen = self.observer({**signals, "last_action": action, "last_estimate": estimate}, memory)
        if PRIVILEGED in self.inputs:
            return seen._replace(features=torch.cat([seen.features, signals[PRIVILEGED]], dim=1))
        return seen

    def recall(
        self, seen: Observation, state: Tensor, number_type: torch.dtype = torch.float32
    ) -> tuple[Tensor, Observation]:
        """The network's input, and `seen` with what a learned memory keeps of it."""
        inputs = self.normalizer(seen.features)
        if inputs.dtype != number_type:
            inputs = inputs.to(number_type)
        if self.memory is None:
            return inputs, seen
        inputs, learned = self.memory(inputs, self.learned(state))
        return inputs, seen._replace(known={**seen.known, "learned": learned})

    def learned(self, state: Tensor) -> Tensor:
        """The part of `state` that is a learned memory's."""
        return state[:, sum(self._state_parts[:3]) :]

    def act(
        self, seen: Observation, action: Tensor, estimate: Tensor | None = None
    ) -> tuple[dict[str, Tensor], Tensor]:
        """A network that estimates nothing leaves zeros."""
        commands, applied = self.actuator(action, seen.known.get("joint_offset", 0.0))
        commands |= {t.provides: seen.known[t.provides] for t in self.observer.terms if t.reported and t.provides}
        learned = [seen.known["learned"]] if self.memory else []
        if estimate is not None and estimate.shape[1]:
            return commands, torch.cat([seen.memory, applied, estimate, *learned], dim=1)
        state = nn.functional.pad(torch.cat([seen.memory, applied], dim=1), (0, self._state_parts[2]))
        return commands, torch.cat([state, *learned], dim=1) if learned else state

    def action_for(self, seen: Observation, commands: Signals) -> Tensor:
        return self.actuator.action_for(commands, seen.known.get("joint_offset", 0.0))


def _in_order(signals: set[str]) -> tuple[str, ...]:
    """That of the policy format, where cameras with names follow `image`."""
    return tuple(sorted(filter(is_input, signals), key=lambda x: (INPUTS.index(x if x in INPUTS else "image"), x)))
