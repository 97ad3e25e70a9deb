"""Quaternions (w, x, y, z) as one outer product and one matrix product, since each operation has a fixed cost."""

import mujoco
import numpy as np
import torch
from torch import Tensor, nn


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    result = np.zeros(4)
    mujoco.mju_mulQuat(result, a, b)
    return result


class Rotations(nn.Module):
    product_table: Tensor
    matrix_table: Tensor

    def __init__(self) -> None:
        super().__init__()
        units = np.eye(4)
        conjugate = np.array([1.0, -1, -1, -1])
        products = [_product(a, b) for a in units for b in units]
        # Column j of the matrix is q e_j q*.
        matrices = [
            np.stack([_product(_product(a, axis), b * conjugate)[1:] for axis in units[1:]], axis=1).ravel()
            for a in units
            for b in units
        ]
        self.register_buffer("product_table", torch.tensor(np.array(products)).float(), persistent=False)
        self.register_buffer("matrix_table", torch.tensor(np.array(matrices)).float(), persistent=False)

    def multiply(self, a: Tensor, b: Tensor) -> Tensor:
        return _outer(a, b) @ self.product_table

    def matrix(self, quat: Tensor) -> Tensor:
        """[N, 3, 3], body to world."""
        return (_outer(quat, quat) @ self.matrix_table).view(-1, 3, 3)

    def up(self, quat: Tensor) -> Tensor:
        """The world's z axis in the body frame."""
        return _outer(quat, quat) @ self.matrix_table[:, 6:]


def from_rotation_vector(vector: Tensor) -> Tensor:
    half_angle = vector.norm(dim=-1, keepdim=True) / 2
    return torch.cat([half_angle.cos(), vector * torch.sinc(half_angle / torch.pi) / 2], dim=-1)


def heading_features(quat: Tensor, direction: Tensor) -> Tensor:
    """How an upright cube is turned from a horizontal direction, the same for each of its four sides."""
    angle = 4 * (2 * torch.atan2(quat[:, 3], quat[:, 0]) - torch.atan2(direction[:, 1], direction[:, 0]))
    return torch.stack([angle.sin(), angle.cos()], dim=1)


def _outer(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, :, None] * b[:, None, :]).flatten(1)
