"""Flow models of a chunk of actions. Time runs from noise at 0 to actions at 1."""

from collections.abc import Sequence

import torch
from torch import Tensor

from robotrl.networks.mlp import Mlp
from robotrl.networks.observe import Part
from robotrl.robots.symmetry import SCALAR

USUAL_DEVIATION = 0.2  # of the actions that go with one observation
FREQUENCIES = (1.0, 2.0, 4.0, 8.0)
SHORTCUT_SHARE = 0.25  # of each batch
SHORTCUT_HALVINGS = 4  # steps from 1 down to 1/16 are learned


class Flow(Part):
    """Rectified flow; or a shortcut model, whose velocity is the mean over the coming step of a given size."""

    frequencies: Tensor

    def __init__(self, inputs: int, hidden: Sequence[int], size: int, steps: int, shortcut: bool = False) -> None:
        super().__init__()
        self.size, self.steps, self.shortcut = size, steps, shortcut
        self.constant("frequencies", [torch.pi / 2 * frequency for frequency in FREQUENCIES])
        clock = 2 * len(FREQUENCIES) * (1 + shortcut)
        self.mlp = Mlp(SCALAR * (inputs + size + clock), hidden, SCALAR * size, output_gain=0.1)

    def velocity(self, x: Tensor, point: Tensor, time: Tensor, step: Tensor | None = None) -> Tensor:
        """`time` and `step` are [N, 1]; by default the step is that of `plan`."""
        angles = time * self.frequencies
        if self.shortcut:
            step = torch.full_like(time, 1 / self.steps) if step is None else step
            angles = torch.cat([angles, step * self.frequencies], dim=1)
        centre = self.mlp(torch.cat([x, *(part.to(x.dtype) for part in (point, angles.sin(), angles.cos()))], dim=1))
        # The exact velocity towards a narrow Gaussian round `centre`. A small network would otherwise spend itself
        # on cancelling the noise, which takes a gain that depends on the time.
        gain = (time * USUAL_DEVIATION**2 - (1 - time)) / ((time * USUAL_DEVIATION) ** 2 + (1 - time) ** 2)
        return centre + gain * (point - time * centre)

    def plan(self, x: Tensor, noise: Tensor) -> Tensor:
        """Euler steps from `noise`."""
        point, start = noise, noise[:, :1] * 0
        for index in range(self.steps):
            point = point + self.velocity(x, point, start + index / self.steps) / self.steps
        return point

    def loss(self, x: Tensor, actions: Tensor, generator: torch.Generator) -> Tensor:
        rows, device = len(x), x.device
        noise = torch.randn(actions.shape, generator=generator, device=device)
        time, target = torch.rand(rows, 1, generator=generator, device=device), actions - noise
        step = torch.zeros_like(time)
        if self.shortcut and (jumps := int(rows * SHORTCUT_SHARE)):
            # One step must go where two of half the size go.
            step[:jumps] = 0.5 ** torch.randint(SHORTCUT_HALVINGS + 1, (jumps, 1), generator=generator, device=device)
            time[:jumps] = (time[:jumps] / step[:jumps]).floor() * step[:jumps]
            seen, now, half = x[:jumps], time[:jumps], step[:jumps] / 2
            asked = half * (half >= 0.5**SHORTCUT_HALVINGS)  # below the smallest step, the plain flow
            with torch.no_grad():
                point = torch.lerp(noise[:jumps], actions[:jumps], now)
                first = self.velocity(seen, point, now, asked)
                target[:jumps] = (first + self.velocity(seen, point + half * first, now + half, asked)) / 2
        return (self.velocity(x, torch.lerp(noise, actions, time), time, step) - target).square().mean()
