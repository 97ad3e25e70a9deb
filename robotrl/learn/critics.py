"""What a robot's own episodes teach besides actions: where a chunk of them leads, and how good it is to be there."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from robotrl.learn.experience import Experience
from robotrl.networks.mlp import Mlp
from robotrl.networks.normalizer import CLIP
from robotrl.robots.symmetry import SCALAR

BATCH, LEARNING_RATE, WEIGHT_DECAY = 256, 5e-3, 0.05
VALUE_NOISE = 0.4  # on its inputs: with one mark an episode, it would otherwise learn the episodes by heart
# On its inputs. A policy's actions follow from those, so clean ones would take the credit for what the actions do.
DYNAMICS_NOISE = 0.5
TARGET_REFRESHES = 5
ACTION_GAIN = 3.0  # brings actions to about the size of normalised inputs


class Value(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.mlp = Mlp(SCALAR * inputs, (128, 64), SCALAR, output_gain=0.1)

    def forward(self, x: Tensor) -> Tensor:
        return self.mlp(x)[:, 0]

    def fit(self, lived: Experience, penalty: float, updates: int, generator: torch.Generator) -> None:
        returns = lived.returns(None, penalty)

        def loss(update: int) -> Tensor:
            if update and update % max(updates // TARGET_REFRESHES, 1) == 0:
                with torch.no_grad():
                    returns.copy_(lived.returns(self(lived.inputs), penalty))
            frames = torch.randint(len(returns), (BATCH,), generator=generator, device=returns.device)
            x = lived.inputs[frames]
            noise = torch.randn(x.shape, generator=generator, device=x.device)
            return nn.functional.mse_loss(self(x + VALUE_NOISE * noise), returns[frames])

        _descend(self.parameters(), loss, updates)


class Dynamics(nn.Module):
    """The policy's inputs after a chunk of actions. Failures teach it as much as successes do."""

    scale: Tensor  # of each input's change

    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        self.mlp = Mlp(SCALAR * (inputs + actions), (128, 128), SCALAR * inputs, output_gain=0.1)
        self.linear = nn.Linear(inputs + actions, inputs)
        nn.init.zeros_(self.linear.weight)
        self.register_buffer("scale", torch.ones(inputs))

    def forward(self, x: Tensor, actions: Tensor) -> Tensor:
        return (x + self.scale * self._change(x, actions)).clamp(-CLIP, CLIP)

    def fit(self, lived: Experience, updates: int, generator: torch.Generator) -> None:
        later = torch.minimum(lived.frames + lived.chunk, lived.stop - 1)
        whole = (later - lived.frames == lived.chunk).float()
        self.scale.copy_((lived.inputs[later] - lived.inputs).std(dim=0) + 0.01)

        def loss(_: int) -> Tensor:
            frames = torch.randint(len(later), (BATCH,), generator=generator, device=later.device)
            x = lived.inputs[frames]
            noise = DYNAMICS_NOISE * torch.randn(x.shape, generator=generator, device=x.device)
            predicted = self._change(x + noise, lived.chunks(frames))
            change = (lived.inputs[later[frames]] - x) / self.scale
            # Not squared, since contacts are outliers.
            errors = nn.functional.smooth_l1_loss(predicted, change, reduction="none", beta=0.3)
            return (errors * whole[frames, None]).mean()

        _descend(self.parameters(), loss, updates)

    def _change(self, x: Tensor, actions: Tensor) -> Tensor:
        both = torch.cat([x, ACTION_GAIN * actions], dim=1)
        return self.mlp(both) + self.linear(both)


def _descend(weights: Iterable[Tensor], loss: Callable[[int], Tensor], updates: int) -> None:
    optimizer = torch.optim.AdamW(weights, weight_decay=WEIGHT_DECAY, fused=True)
    for update in range(updates):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / updates)
        optimizer.zero_grad()
        loss(update).backward()
        optimizer.step()
