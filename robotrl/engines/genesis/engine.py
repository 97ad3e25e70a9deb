"""Genesis behind MuJoCo's names for things. Torch and Genesis work on the same memory."""

from typing import Any

import numpy as np
import torch
from genesis.utils.array_class import ErrorCode
from torch import Tensor

from robotrl.engines.fields import STATE_FIELDS, FieldEngine, model_fields
from robotrl.engines.genesis.build import build, shared, start
from robotrl.engines.genesis.contacts import Contacts
from robotrl.engines.genesis.mjcf import CUBE_SIZES, CUBE_STEP
from robotrl.engines.genesis.motors import JointMotors, Rotors
from robotrl.engines.graphs import outside_graphs
from robotrl.engines.protocol import RayCaster, State
from robotrl.engines.rays import surroundings
from robotrl.errors import InputError
from robotrl.robots.ground import Tiles
from robotrl.robots.scene import Scene

BLOW_UPS = int(ErrorCode.INVALID_CONTACT_NAN | ErrorCode.INVALID_FORCE_NAN | ErrorCode.INVALID_ACC_NAN)
DEFAULT_MAX_CONTACTS = 64


class GenesisEngine(FieldEngine):
    name = "genesis"

    def __init__(
        self, scene: Scene, worlds: int, substeps: int, device: torch.device, max_contacts: int | None
    ) -> None:
        start(device)
        self.sparse_rows = device.type == "cpu"
        self._max_contacts = max_contacts or DEFAULT_MAX_CONTACTS
        self.built, sources = build(scene, worlds, self._max_contacts)
        self.solver = solver = self.built.rigid_solver
        fields, links = _fields(solver, scene, sources), solver.dyn_info.links
        super().__init__(scene, substeps, fields)
        self._feet = self._columns(np.array([list(sources).index(foot) for foot in scene.foot_geoms]))
        self._drive = (
            Rotors(solver, scene, fields)
            if scene.robot.craft
            else JointMotors(solver, scene, fields, self._joint_qpos, self._joint_dofs)
        )
        self._contacts = Contacts(solver, scene.model, sources)
        self._errors = shared(solver._errno)
        self._visible = surroundings(scene)[sources] & (sources >= 0)
        bodies = solver.dyn_state.links
        self._body_poses = [shared(values)[:, : scene.model.nbody] for values in (bodies.pos, bodies.quat)]
        if scene.cube:
            self._smallest_cube = list(sources).index(scene.cube.geom)
            self._cube_shapes = [shared(ends)[:, scene.cube.body] for ends in (links.geom_start, links.geom_end)]
        self._compile()

    def step(self, joint_targets: Tensor) -> State:
        self._errors.zero_()
        if self.scene.cube:
            self._choose_cubes(2 * self.fields["geom_size"][:, self.scene.cube.geom, 0])
        for control in joint_targets.unbind(dim=1):
            self.fields["actuator_force"] = self._drive(control)
            self._substep()
        state = self._state((self._errors & BLOW_UPS) != 0)
        self.dropped |= (self._errors * ~state.diverged).any()
        return state

    def place_tiles(self, pos: Tensor, quat: Tensor) -> None:
        super().place_tiles(pos, quat)
        for kept, values in zip(self._body_poses, (pos, quat), strict=True):  # the broad phase goes by these
            kept[:, -values.shape[1] :] = values

    def ray_caster(self) -> RayCaster:
        from robotrl.engines.genesis.rays import ray_caster  # it can be imported only once Genesis has started

        return ray_caster(self.solver, self._visible)

    def contact_friction(self) -> Tensor:
        return self._contacts.friction()

    def check(self) -> None:
        if self.dropped:
            raise InputError(f"Genesis dropped contacts: raise --max-contacts above {self._max_contacts}")

    def _compile(self) -> None:
        """Take a step and undo it, so that the wait is at the start."""
        before = {name: self.fields[name].clone() for name in STATE_FIELDS}
        self.step(self.fields["qpos"].new_zeros(self.worlds, 1, self.scene.model.nu))
        for name, values in before.items():
            self.fields[name].copy_(values)
        self.dropped.zero_()

    @outside_graphs
    def _substep(self) -> None:
        self.solver.substep(0)  # the scene's own `step` reads the errors back, and raises if any world has one

    def _choose_cubes(self, sizes: Tensor) -> None:
        nearest = (sizes / CUBE_STEP).round_().clamp_(1, len(CUBE_SIZES)) + (self._smallest_cube - 1)
        self._cube_shapes[0].copy_(nearest)
        self._cube_shapes[1].copy_(nearest + 1)


def _fields(solver: Any, scene: Scene, sources: np.ndarray) -> dict[str, Tensor]:
    """Views of Genesis's arrays, and tensors of our own for what it has no array for."""
    model = scene.model
    links, dofs, geoms = solver.dyn_info.links, solver.dyn_info.dofs, solver.dyn_state.geoms
    bodies = slice(model.nbody)  # the terrain comes after them
    fields = {
        "qpos": shared(solver.rigid_info.qpos),
        "qvel": shared(solver.dyn_state.dofs.vel),
        "qacc_warmstart": shared(solver.constraint_solver.constraint_state.qacc_ws),
        "geom_xpos": shared(geoms.pos),
        "geom_friction": shared(geoms.friction_ratio)[..., None],  # of a coefficient of 1
        "body_mass": shared(links.inertial_mass)[:, bodies],
        "body_inertia": shared(links.inertial_i)[:, bodies].diagonal(dim1=2, dim2=3),
        "body_ipos": shared(links.inertial_pos)[:, bodies],
        "dof_frictionloss": shared(dofs.frictionloss),
        "dof_armature": shared(dofs.armature),
    }
    if isinstance(scene.ground, Tiles):  # it leaves fixed shapes where they are put; the terrain's comes last
        fields |= {"mocap_pos": shared(geoms.pos)[:, :-1], "mocap_quat": shared(geoms.quat)[:, :-1]}
    # Genesis makes up the inertia of a body that has none, and then all the weights of the constraints.
    shared(links.inertial_i).zero_()
    for target, values in (
        *((fields[name], getattr(model, name)) for name in ("body_mass", "body_inertia", "body_ipos")),
        (shared(links.inertial_quat)[:, bodies], model.body_iquat),
        (shared(links.invweight)[:, bodies], model.body_invweight0),
        (shared(dofs.invweight), model.dof_invweight0),
        (fields["geom_friction"], model.geom_friction[sources, :1]),
    ):
        target.copy_(torch.tensor(values))
    solver.dyn_info.geoms.friction.fill(1)
    for name in ("body_subtreemass", "actuator_gainprm", "actuator_biasprm", "actuator_forcerange", "geom_size"):
        if name in model_fields(scene):
            values = torch.tensor(getattr(model, name)).to(fields["qpos"])
            values = values[..., :3] if name.endswith("prm") else values
            fields[name] = values.expand(len(fields["qpos"]), *values.shape).clone()
    return fields
