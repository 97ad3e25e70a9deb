import pytest
import torch

from robotrl.learn.adam import Adam
from robotrl.learn.muon import ADAM_STEP, Muon, orthogonalized


@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
@pytest.mark.parametrize("shape", [(8, 20), (20, 8), (8, 8)])
def test_singular_values_come_near_one_and_the_vectors_stay(shape, scale):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.Generator().manual_seed(0)), False)
    found = left.T @ orthogonalized(left * torch.logspace(0, -1.9, 8) * scale @ right) @ right.T
    assert (found.diag() - 1).abs().max() < 0.35
    torch.testing.assert_close(found, found.diag().diag(), atol=1e-3, rtol=0)


def test_no_gradient_is_no_direction():
    assert not orthogonalized(torch.zeros(3, 5)).any()


def test_matrices_step_evenly_downhill_and_the_rest_as_under_adam():
    gradient = torch.randn(40, generator=torch.Generator().manual_seed(0))
    ours, adams = torch.zeros(40), torch.zeros(40)
    matrix = ours[4:36].view(4, 8)
    ours.grad, adams.grad, matrix.grad = gradient, gradient, gradient[4:36].view(4, 8)
    for optimizer in (Muon([ours], [matrix]), Adam([adams])):
        optimizer.set_rates([0.01])
        optimizer.step()
    assert torch.equal(ours[:4], adams[:4]) and torch.equal(ours[36:], adams[36:])
    left, _, right = torch.linalg.svd(matrix.grad, False)
    exact = -0.01 * ADAM_STEP * 8**0.5 * left @ right
    assert (matrix - exact).norm() < 0.35 * exact.norm()
