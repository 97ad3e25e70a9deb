"""MuJoCo's rules for which shapes touch and how, put in the place of Genesis's own."""

from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from robotrl.engines.genesis.build import shared

LEAST_FRICTION = 0.01  # Genesis allows no less


class Contacts:
    """`sources` gives, for each of Genesis's shapes, its number in `model`, or -1."""

    def __init__(self, solver: Any, model: mujoco.MjModel, sources: np.ndarray) -> None:
        collider, state = solver.collider, solver.collider.collider_state
        self._count, data = shared(state.n_contacts), state.contact_data
        self._first, self._second, self._friction = (
            shared(array).T for array in (data.geom_a, data.geom_b, data.friction)
        )
        self._softness = shared(data.sol_params).transpose(0, 1)
        self._twisting = shared(data.friction_torsional).T, shared(data.friction_rolling).T
        self._shapes = len(sources)

        a, b = np.meshgrid(sources, sources, indexing="ij")
        numbers = collider.collider_info.collision_pair_idx.to_numpy()
        touching = (numbers >= 0) & (a >= 0) & (b >= 0) & _may_touch(model, a, b)
        collider.collider_info.collision_pair_idx.from_numpy(np.where(touching, numbers, -1).astype(numbers.dtype))

        table, own = _properties(model, a, b), solver.dyn_info.geoms.sol_params.to_numpy()
        plain = np.concatenate([(own[:, None] + own) / 2, np.broadcast_to([1, 0, 0], (*a.shape, 3))], axis=-1)
        plain[..., 0] = np.maximum(plain[..., 0], 2 * model.opt.timestep)
        self._table = torch.tensor(table).flatten(0, 1).to(self._friction)
        if not np.allclose(table[touching], plain[touching]):
            detect = collider.detection

            def detect_and_correct() -> None:
                detect()
                self._correct()

            collider.detection = detect_and_correct

    def friction(self) -> Tensor:
        present = torch.arange(len(self._first), device=self._count.device)[:, None] < self._count
        return self._friction[present & (self._found(slice(None))[..., 7] > 0)]

    def _correct(self) -> None:
        used = slice(int(self._count.max()) if self._count.is_cpu else None)
        softness, slides, torsional, rolling = self._found(used).split([7, 1, 1, 1], dim=-1)
        self._softness[used] = softness
        self._friction[used].mul_(slides[..., 0]).clamp_(min=LEAST_FRICTION)
        self._twisting[0][used], self._twisting[1][used] = torsional[..., 0], rolling[..., 0]

    def _found(self, used: slice) -> Tensor:
        """The table's row for each place in the list of contacts. An empty place names the shapes -1."""
        pairs = torch.add(self._second[used], self._first[used], alpha=self._shapes).clamp_(min=0)
        return torch.nn.functional.embedding(pairs, self._table)


def _may_touch(model: mujoco.MjModel, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    masks = (model.geom_contype[a] & model.geom_conaffinity[b]) | (model.geom_contype[b] & model.geom_conaffinity[a])
    body_a, body_b = model.geom_bodyid[a], model.geom_bodyid[b]
    excluded = np.isin((np.minimum(body_a, body_b) << 16) + np.maximum(body_a, body_b), model.exclude_signature)
    weld_a, weld_b = model.body_weldid[body_a], model.body_weldid[body_b]
    parent = model.body_weldid[model.body_parentid]
    jointed = ((parent[weld_a] == weld_b) | (parent[weld_b] == weld_a)) & (weld_a != 0) & (weld_b != 0)
    return (masks != 0) & ~excluded & (weld_a != weld_b) & ~jointed


def _properties(model: mujoco.MjModel, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each pair: solref and solimp, whether it has sliding friction, and its torsional and rolling friction."""
    share = (np.sign(model.geom_priority[a] - model.geom_priority[b])[..., None] + 1) / 2
    own = np.concatenate([model.geom_solref, model.geom_solimp], axis=1)
    softness = share * own[a] + (1 - share) * own[b]
    softness[..., 0] = np.maximum(softness[..., 0], 2 * model.opt.timestep)
    own = np.column_stack([model.geom_condim, model.geom_friction[:, 1:]])
    condim, torsional, rolling = np.moveaxis(np.maximum(own[a] * (share > 0), own[b] * (share < 1)), -1, 0)
    return np.dstack([softness, condim > 1, torsional * (condim > 3), rolling * (condim > 4)])
