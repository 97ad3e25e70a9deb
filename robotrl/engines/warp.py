"""MuJoCo Warp, on a GPU or, slowly, on the CPU. Torch and Warp work on the same memory."""

import copy
import sys

import mujoco
import mujoco_warp
import torch
import warp
from mujoco_warp._src.types import vec6
from torch import Tensor

from robotrl.engines.fields import FieldEngine, data_fields, model_fields
from robotrl.engines.graphs import outside_graphs
from robotrl.engines.limits import refusal
from robotrl.engines.protocol import RayCaster, State
from robotrl.engines.rays import GROUPS, show_to_rays
from robotrl.errors import InputError
from robotrl.robots.ground import TILES_PER_FOOT, Tiles
from robotrl.robots.scene import Scene

_OVERFLOW = mujoco_warp.OverflowType
DROPPED_CONTACTS = int(
    _OVERFLOW.NEFC | _OVERFLOW.NJMAX_NNZ | _OVERFLOW.BROADPHASE | _OVERFLOW.NARROWPHASE | _OVERFLOW.CCD
)


def _usual_contacts(scene: Scene) -> int:
    if scene.lean and scene.ground is None:
        return scene.foot_contacts
    return (1 + TILES_PER_FOOT) * scene.foot_contacts if isinstance(scene.ground, Tiles) else 32


class WarpEngine(FieldEngine):
    name = "warp"
    sparse_rows = False

    def __init__(
        self, scene: Scene, worlds: int, substeps: int, device: torch.device, max_contacts: int | None
    ) -> None:
        print("Starting MuJoCo Warp. The first time, it takes a minute or two to compile.", file=sys.stderr)
        warp.config.log_level = warp.LOG_WARNING
        warp.init()
        self._warp_device = warp.device_from_torch(device)
        model = copy.copy(scene.model)
        model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)  # a matter of speed on the CPU only
        show_to_rays(model, scene)
        if scene.lean:
            model.opt.solver, model.opt.iterations, model.opt.ls_iterations = mujoco.mjtSolver.mjSOL_NEWTON, 6, 10
        self._max_contacts = max_contacts or _usual_contacts(scene)
        rows_per_contact = max(1, 2 * (int(model.geom_condim.max()) - 1))
        with warp.ScopedDevice(self._warp_device):
            try:
                self.model = mujoco_warp.put_model(model, dict.fromkeys(model_fields(scene), worlds))
            except NotImplementedError as error:
                raise refusal(self.name, f"this model ({str(error).rstrip('.')})") from error
            self.model.opt.warn_overflow = False  # `check` raises instead
            self.data = mujoco_warp.make_data(
                model, worlds, nconmax=self._max_contacts, njmax=2 * model.nv + rows_per_contact * self._max_contacts
            )
            self._targets = warp.zeros((substeps, worlds, model.nu), dtype=float)
        arrays = {name: getattr(self.data, name) for name in (*data_fields(scene), "overflow")}
        arrays |= {name: getattr(self.model, name) for name in model_fields(scene)}
        arrays["targets"] = self._targets
        super().__init__(scene, substeps, {name: warp.to_torch(array) for name, array in arrays.items()})
        self._graph = self._capture()

    def step(self, joint_targets: Tensor) -> State:
        overflow = self.fields["overflow"].zero_()
        for part in joint_targets.split(self.substeps, dim=1):
            self.fields["targets"].copy_(part.transpose(0, 1))
            self._launch()
        state = self._state((overflow & int(_OVERFLOW.BADQACC)) != 0)
        self.dropped |= (overflow & DROPPED_CONTACTS).any() & ~state.diverged.any()
        return state

    def ray_caster(self) -> RayCaster:
        @outside_graphs
        def cast(origins: Tensor, directions: Tensor) -> Tensor:
            shape = origins.shape[:2]
            distances, normals = origins.new_empty(shape), origins.new_empty(*shape, 3)
            shapes, no_body = (origins.new_full(size, -1, dtype=torch.int32) for size in (shape, shape[1:]))
            starts, ways, normals = (warp.from_torch(v.contiguous(), warp.vec3) for v in (origins, directions, normals))
            with warp.ScopedDevice(self._warp_device), warp.ScopedStream(self._stream(), sync_enter=False):
                arrays = map(warp.from_torch, (no_body, distances, shapes))
                mujoco_warp.rays(self.model, self.data, starts, ways, vec6(*GROUPS), True, *arrays, normals)
            return distances.masked_fill_(distances < 0, torch.inf)

        return cast

    def contact_friction(self) -> Tensor:
        present = slice(int(warp.to_torch(self.data.nacon)[0]))
        sliding = warp.to_torch(self.data.contact.friction)[present, 0]
        return sliding[warp.to_torch(self.data.contact.dim)[present] > 1]

    def check(self) -> None:
        if self.dropped:
            raise InputError(f"MuJoCo Warp dropped contacts: raise --max-contacts above {self._max_contacts}")

    def _stream(self) -> warp.Stream | None:
        """Torch's, so that neither library has to wait for the other."""
        return warp.stream_from_torch(self.device) if self._warp_device.is_cuda else None

    @outside_graphs
    def _launch(self) -> None:
        warp.capture_launch(self._graph, stream=self._stream())

    def _advance(self) -> None:
        with warp.ScopedDevice(self._warp_device):
            for substep in range(self.substeps):
                warp.copy(self.data.ctrl, self._targets[substep])
                mujoco_warp.step(self.model, self.data)

    def _capture(self) -> warp.Graph:
        """A CUDA graph of one control step; on the CPU, Warp's own recording of the same calls."""
        if self._warp_device.is_cuda:
            torch.cuda.synchronize(self.device)
        self._advance()  # kernels must be compiled before they are captured
        with warp.ScopedCapture(self._warp_device) as capture:
            self._advance()
        warp.synchronize_device(self._warp_device)
        return capture.graph
