"""A gait clock that the policy hurries and holds back, by one more action."""

import torch
from torch import Tensor

from robotrl.networks.act import Actuator
from robotrl.networks.gait import Clock, Skid
from robotrl.networks.observe import Signals, Term
from robotrl.robots.symmetry import SCALAR, Mirror

# An action of 1 / this asks for the whole shift. Noise on a rate averages out, so exploring needs much of it.
SHIFT_GAIN = 2.0


class Paced(Actuator):
    """Another actuator's actions, and then the clock's shift, which goes to no motor."""

    def __init__(self, actuator: Actuator) -> None:
        super().__init__()
        self.actuator, self.outputs, self.mirror = actuator, actuator.outputs, actuator.mirror + SCALAR

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        commands, applied = self.actuator(action[:, :-1], offset)
        return commands, torch.cat([applied, (SHIFT_GAIN * action[:, -1:]).clamp(-1, 1)], dim=1)

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        return torch.nn.functional.pad(self.actuator.action_for(commands, offset), (0, 1))


class PacedClock(Clock):
    """Its rate departs from `gait_hz` by up to the share `most_shift`."""

    def __init__(self, gait_hz: float, control_hz: float, skid: Skid, most_shift: float) -> None:
        super().__init__(gait_hz, control_hz, skid)
        self.most_shift = most_shift

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        shift = self.most_shift * self.cycles_per_step * signals["last_action"][:, -1:]
        return super().remember(signals, memory + shift)


class LastActions(Term):
    """Some of the last step's actions, from the one numbered `first`."""

    def __init__(self, first: int, mirror: Mirror) -> None:
        super().__init__()
        self.first, self.mirror = first, mirror

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return signals["last_action"][:, self.first : self.first + len(self.mirror)]
