"""Joints without a motor, and how those that mimic another joint follow it."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.polynomial import Polynomial

from robotrl.runtime.signals import Array


class Linkage:
    """Where a model keeps the `motors` joints and the `passive` ones, which are at `offset + joint_pos @ slopes`.

    A coupling that is not linear is taken at its tangent in the pose `near`; the simulation enforces the rest.
    """

    def __init__(self, model: mujoco.MjModel, motors: Sequence[str], passive: Sequence[str], near: Array) -> None:
        motor_ids, ids = ([model.joint(name).id for name in names] for names in (motors, passive))
        self.motor_qpos, self.motor_dofs = (_at(column, motor_ids) for column in (model.jnt_qposadr, model.jnt_dofadr))
        self.qpos, self.dofs = _at(model.jnt_qposadr, ids), _at(model.jnt_dofadr, ids)

        zero = model.qpos0[model.jnt_qposadr]
        travel, slopes = np.zeros(model.njnt), np.zeros((model.njnt, len(motors)))  # an equality counts from `zero`
        travel[motor_ids], slopes[motor_ids] = near - zero[motor_ids], np.eye(len(motors))
        waiting, couplings = set(ids), _couplings(model)
        while ready := [
            (one, other, curve) for one, other, curve in couplings if one in waiting and other not in waiting
        ]:
            follower, leader, curve = ready[0]
            at = travel[leader] if leader >= 0 else 0.0
            travel[follower], slopes[follower] = curve(at), curve.deriv()(at) * slopes[leader] * (leader >= 0)
            waiting.remove(follower)
        self.slopes: Array = slopes[ids].T  # [motors, passive]
        self.offset: Array = (zero + travel)[ids] - near @ self.slopes

    def place(self, qpos: Array, joint_pos: Array) -> None:
        qpos[self.motor_qpos], qpos[self.qpos] = joint_pos, self.offset + joint_pos @ self.slopes

    def by_motor(self, jacobian: Array) -> Array:
        """From a column for each degree of freedom to one for each motor."""
        return jacobian[..., self.motor_dofs] + jacobian[..., self.dofs] @ self.slopes.T


def _at(column: np.ndarray, ids: list[int]) -> np.ndarray:
    return column[ids].astype(np.intp)


def _couplings(model: mujoco.MjModel) -> list[tuple[int, int, Polynomial]]:
    """A follower, its leader (-1 for none) and the curve between them. A straight line also holds backwards."""
    couplings = []
    for i in np.flatnonzero((model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & model.eq_active0):
        first, second, factors = int(model.eq_obj1id[i]), int(model.eq_obj2id[i]), model.eq_data[i, :5]
        couplings.append((first, second, Polynomial(factors)))
        if second >= 0 and factors[1] and not factors[2:].any():
            couplings.append((second, first, Polynomial([-factors[0] / factors[1], 1 / factors[1]])))
    return couplings
