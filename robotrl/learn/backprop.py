"""An `Mlp`'s forward and backward passes without autograd, in memory that is used again."""

import torch
from torch import Tensor

from robotrl.networks.mlp import Mlp


def with_ones(inputs: Tensor) -> Tensor:
    """A last column of ones, so that a bias and its gradient are part of a matrix product."""
    return torch.cat([inputs, inputs.new_ones(len(inputs), 1)], dim=1)


class Backprop:
    """For `rows` samples at a time. As in `Mlp`, the hidden layers compute in `number_type`, and the last in float32.

    Outputs and their slopes are [outputs, rows]: they are narrow, and torch is quick only along a long last axis.
    """

    def __init__(self, mlp: Mlp, rows: int, number_type: torch.dtype) -> None:
        def room(*shape: int, hidden: bool) -> Tensor:
            return torch.ones(shape, dtype=number_type if hidden else torch.float32)

        layers = [(layer.in_features, layer.out_features, layer is not mlp.layers[-1]) for layer in mlp.layers]
        self._inputs = [room(rows, before + 1, hidden=hidden) for before, _, hidden in layers]
        self._weights = [room(after, before + 1, hidden=hidden) for before, after, hidden in layers]
        self._gradients = [torch.empty_like(weight) for weight in self._weights]
        self._sums = [room(rows, after, hidden=True) for _, after, hidden in layers if hidden]
        self._activations = [inputs[:, :-1] for inputs in self._inputs[1:]]
        self._parameters = [part for layer in mlp.layers for part in (layer.weight, layer.bias)]
        self._own_weights, self._own_gradients = (
            [part for whole in matrices for part in (whole[:, :-1], whole[:, -1])]
            for matrices in (self._weights, self._gradients)
        )
        self._transposed = [weight.T for weight in self._weights]

    def forward(self, table: Tensor, chosen: Tensor) -> Tensor:
        """Of the `chosen` rows of a `table` of inputs `with_ones`."""
        torch._foreach_copy_(self._own_weights, self._parameters)
        torch.index_select(table.to(self._inputs[0].dtype), 0, chosen, out=self._inputs[0])
        for inputs, weight, sums, result in zip(self._inputs, self._transposed, self._sums, self._activations):  # noqa: B905
            torch.mm(inputs, weight, out=sums)
            if result.dtype == sums.dtype:
                torch.ops.aten.hardswish.out(sums, out=result)
            else:
                result.copy_(torch.nn.functional.hardswish(sums))
        return self._weights[-1] @ self._inputs[-1].T

    def backward(self, output_slopes: Tensor) -> None:
        """Overwrite the parameters' gradients, from the loss's slopes in the last `forward`'s outputs."""
        slopes = output_slopes.T
        for layer in reversed(range(len(self._weights))):
            torch.mm(slopes.T, self._inputs[layer], out=self._gradients[layer])
            if layer:
                sums = self._sums[layer - 1]
                before = (slopes @ self._own_weights[2 * layer]).to(sums.dtype)
                slopes = torch.ops.aten.hardswish_backward.default(before, sums)
        gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
        torch._foreach_copy_(gradients, self._own_gradients)
