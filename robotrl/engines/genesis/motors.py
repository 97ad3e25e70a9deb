"""A scene's actuators, as forces for Genesis. Each kind takes one substep's controls and returns what it applied."""

from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from robotrl.engines.genesis.build import shared
from robotrl.robots.scene import Scene


class JointMotors:
    """MuJoCo's servos. Genesis's own would damp implicitly under any integrator, and even at the limit of torque."""

    def __init__(self, solver: Any, scene: Scene, fields: dict[str, Tensor], qpos: Any, dofs: Any) -> None:
        """`qpos` and `dofs` select the joints' columns."""
        model, self._fields, self._qpos, self._dofs = scene.model, fields, qpos, dofs
        self._force, self._damping = shared(solver.dyn_state.dofs.ctrl_force), shared(solver.dyn_info.dofs.damping)
        self._joint_damping = self._damping[:1, dofs].clone()
        self._implicit = model.opt.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        joints = model.dof_jntid[scene.joint_dofs]
        bounds = np.where(model.jnt_actfrclimited[joints, None], model.jnt_actfrcrange[joints], [-np.inf, np.inf])
        self._joint_bounds = torch.tensor(bounds).to(self._force).unbind(dim=1)

    def __call__(self, control: Tensor) -> Tensor:
        fields, (_, by_pos, by_vel) = self._fields, self._fields["actuator_biasprm"].unbind(dim=2)
        pos, vel = fields["qpos"][:, self._qpos], fields["qvel"][:, self._dofs]
        wanted = (control * fields["actuator_gainprm"][..., 0]).addcmul_(by_pos, pos).addcmul_(by_vel, vel)
        torque = wanted.clamp(*fields["actuator_forcerange"].unbind(dim=2))
        applied = torque.clamp(*self._joint_bounds)
        if self._implicit:  # as joint damping, which is integrated implicitly, and whose force is given back
            slope = by_vel * (torque == wanted)
            self._damping[:, self._dofs] = self._joint_damping - slope
            applied.addcmul_(slope, vel, value=-1)
        self._force[:, self._dofs] = applied
        return torque


class Rotors:
    """The rotors' thrust and the air's drag, as a force on the base's free joint."""

    def __init__(self, solver: Any, scene: Scene, fields: dict[str, Tensor]) -> None:
        model, rotors = scene.model, scene.model.nu - 3
        self._fields, self._rotors = fields, rotors
        self._force = shared(solver.dyn_state.dofs.ctrl_force)[:, scene.base_dof : scene.base_dof + 6]
        self._quat = fields["qpos"][:, scene.base_qpos + 3 : scene.base_qpos + 7]
        self._vel = fields["qvel"][:, scene.base_dof : scene.base_dof + 3]
        places, gear = model.site_pos[model.actuator_trnid[:rotors, 0]], model.actuator_gear[:rotors]
        self._torques = torch.tensor(np.cross(places, gear[:, :3]) + gear[:, 3:]).to(self._force)

    def __call__(self, control: Tensor) -> Tensor:
        pushes = control * self._fields["actuator_gainprm"][..., 0]
        thrusts, air = pushes.split([self._rotors, 3], dim=1)
        air.addcmul_(self._fields["actuator_biasprm"][:, self._rotors :, 2], self._vel)
        w, x, y, z = self._quat.unbind(dim=1)
        half_up = torch.stack([x * z + w * y, y * z - w * x, 0.5 - x * x - y * y], dim=1)
        self._force[:, :3] = air.addcmul(half_up, thrusts.sum(dim=1, keepdim=True), value=2)
        self._force[:, 3:] = thrusts @ self._torques
        return pushes
