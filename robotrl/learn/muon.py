"""Muon: a hidden layer steps along its gradient's momentum with all singular values made alike.

The method is that of Jordan et al. (2024).
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from robotrl.learn.adam import Adam

# Odd quintics, each the minimax fit to 1 on the range that the last leaves. They take 0.01 to 1 into 0.7 to 1.3.
QUINTICS = ((7.9424, -22.2873, 15.8239), (3.6167, -2.6553, 0.5126), (2.6691, -1.9521, 0.4366))
ADAM_STEP = 0.2  # the root mean square of one, as a share of the rate; with it, both suit the same rates


def orthogonalized(matrix: Tensor) -> Tensor:
    """Roughly: the same singular vectors, with singular values near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    gram = matrix @ matrix.T
    bound = gram.norm() + 1e-20  # on the largest singular value's square
    matrix, gram = matrix * bound.rsqrt(), gram.div_(bound)
    for index, (first, third, fifth) in enumerate(QUINTICS):
        gram = matrix @ matrix.T if index else gram
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix


class Muon(Adam):
    """For `matrices`, which are views of the vectors. The other weights take Adam's steps. The state is Adam's."""

    def __init__(self, vectors: list[Tensor], matrices: Sequence[Tensor]) -> None:
        super().__init__(vectors)
        self._layers = []
        for vector, state, rate in zip(vectors, self.state, self.rates, strict=True):
            for matrix in matrices:
                start = matrix.storage_offset() - vector.storage_offset()
                if 0 <= start < len(vector):
                    assert matrix.grad is not None
                    momentum = state["exp_avg"][start : start + matrix.numel()].view_as(matrix)
                    self._layers.append((matrix.data, matrix.grad, momentum, rate))

    def step(self) -> None:
        before = [matrix.clone() for matrix, *_ in self._layers]
        super().step()
        for old, (matrix, gradient, momentum, rate) in zip(before, self._layers, strict=True):
            direction = orthogonalized(torch.lerp(momentum, gradient, 0.1))
            torch.addcmul(old, direction, rate, value=-ADAM_STEP * max(matrix.shape) ** 0.5, out=matrix)
