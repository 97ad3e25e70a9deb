"""MuJoCo on the CPU, many worlds on a pool of threads."""

import copy
import warnings

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from torch import Tensor

from robotrl.engines.fields import FieldEngine, data_fields, model_fields
from robotrl.engines.protocol import RayCaster, State
from robotrl.engines.rays import GROUPS, show_to_rays
from robotrl.errors import InputError
from robotrl.robots.scene import Scene

_WARNING = mujoco.mjtWarning
BLOW_UPS = [
    int(kind)
    for kind in (_WARNING.mjWARN_BADQPOS, _WARNING.mjWARN_BADQVEL, _WARNING.mjWARN_BADQACC, _WARNING.mjWARN_BADCTRL)
]
OVERFLOWS = [int(_WARNING.mjWARN_CONTACTFULL), int(_WARNING.mjWARN_CNSTRFULL)]


def solver_model(scene: Scene) -> mujoco.MjModel:
    model = copy.copy(scene.model)
    show_to_rays(model, scene)
    if scene.lean:
        model.opt.solver, model.opt.iterations = mujoco.mjtSolver.mjSOL_PGS, 6
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # one robot is one island
    return model


class MujocoEngine(FieldEngine):
    name = "mujoco"
    sparse_rows = True

    def __init__(self, scene: Scene, worlds: int, substeps: int) -> None:
        self.batch = Batch(solver_model(scene), worlds, torch.get_num_threads())
        arrays = {name: self.batch.bind(name) for name in data_fields(scene)}
        arrays |= {name: self.batch.expand(name) for name in model_fields(scene)}
        with warnings.catch_warnings():  # the outputs are read-only, and are only read
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            super().__init__(scene, substeps, {name: torch.from_numpy(array) for name, array in arrays.items()})

    def step(self, joint_targets: Tensor) -> State:
        self.batch.rollout(joint_targets.shape[1], joint_targets.numpy(), record=())
        return self._stepped()

    def _stepped(self) -> State:
        # MuJoCo quietly restarts a world that blows up; only its counters tell.
        counts = self.batch.warning[..., 1]
        blew_up = counts[:, BLOW_UPS].any(axis=1)
        if counts[:, OVERFLOWS].any():
            self.dropped.fill_(True)
        counts[:] = 0
        return self._state(torch.from_numpy(blew_up))

    def ray_caster(self) -> RayCaster:
        def cast(origins: Tensor, directions: Tensor) -> Tensor:
            distances = torch.from_numpy(self.batch.ray(origins.numpy(), directions.numpy(), GROUPS)[0]).float()
            return distances.masked_fill_(distances < 0, torch.inf)

        return cast

    def contact_friction(self) -> Tensor:
        model, data = self.batch.get_model(0), self.batch.get_data(0)
        found = []
        for world in range(self.worlds):
            mujoco.mj_fwdPosition(self.batch.get_model(world, model), self.batch.get_data(world, data))
            found.append(data.contact.friction[data.contact.dim > 1, 0])
        return torch.from_numpy(np.concatenate(found)).float()

    def check(self) -> None:
        if self.dropped:
            raise InputError('MuJoCo ran out of room for contacts: raise <size memory="..."> in the MJCF')
