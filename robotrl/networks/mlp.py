"""Multi-layer perceptrons that can be held to left-right symmetry."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from robotrl.robots.symmetry import Mirror


def twins(size: int) -> Mirror:
    """Of hidden units: each has a twin that sees the mirror image."""
    return Mirror(tuple(reversed(range(size))), (1.0,) * size)


class Mlp(nn.Module):
    """Hidden layers compute in the number type of the input; the weights and the last layer stay float32."""

    def __init__(self, inputs: Mirror, hidden: Sequence[int], outputs: Mirror, output_gain: float) -> None:
        super().__init__()
        self.mirrors = [inputs, *map(twins, hidden), outputs]
        self.layers = [nn.Linear(len(before), len(after)) for before, after in pairwise(self.mirrors)]
        self.registered_layers = nn.ModuleList(self.layers)
        for layer in self.layers:
            nn.init.orthogonal_(layer.weight, output_gain if layer is self.layers[-1] else 2**0.5)
            nn.init.zeros_(layer.bias)

    def forward(self, x: Tensor) -> Tensor:
        in_place = torch.is_inference_mode_enabled()  # where many worlds' activations would overflow the cache
        for layer in self.layers[:-1]:
            x = nn.functional.linear(x, layer.weight.to(x.dtype), layer.bias.to(x.dtype))
            x = nn.functional.hardswish(x, inplace=in_place)
        return self.layers[-1](x.float())

    def mirrored_parameters(self) -> list[tuple[Tensor, Mirror]]:
        """If each of these equals its own mirror image, a mirrored input gives the mirrored output exactly."""
        return [
            pair
            for layer, (before, after) in zip(self.layers, pairwise(self.mirrors), strict=True)
            for pair in ((layer.weight, after.of_each(before)), (layer.bias, after))
        ]


class Reflection(nn.Module):
    """A `Mirror` applied to the last axis of tensors."""

    source: Tensor
    sign: Tensor

    def __init__(self, mirror: Mirror) -> None:
        super().__init__()
        self.register_buffer("source", torch.tensor(mirror.source), persistent=False)
        self.register_buffer("sign", torch.tensor(mirror.sign).float(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x.index_select(-1, self.source) * self.sign
