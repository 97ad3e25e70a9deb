"""A scene's actuators in Genesis. Each kind takes the worlds' gains once a step, and then a control each substep."""

from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from robotrl.engines.genesis.build import gs, shared
from robotrl.robots.scene import Scene


class JointMotors:
    """Genesis's own servos, which have MuJoCo's law: a gain on the control, and a bias in position and speed."""

    def __init__(self, solver: Any, scene: Scene, fields: dict[str, Tensor]) -> None:
        model, info, state = scene.model, solver.dyn_info.dofs, solver.dyn_state.dofs
        self._fields, device = fields, fields["qpos"].device
        self._dofs = torch.tensor(scene.joint_dofs, device=device)
        self._gain, self._bias, self._range = map(shared, (info.act_gain, info.act_bias, info.force_range))
        self._control, self._applied = shared(state.ctrl_pos), shared(state.qf_applied)
        shared(state.ctrl_mode)[:, self._dofs] = int(gs.CTRL_MODE.POSITION)
        joints = model.dof_jntid[scene.joint_dofs]
        bounds = np.where(model.jnt_actfrclimited[joints, None], model.jnt_actfrcrange[joints], [-np.inf, np.inf])
        self._bounds = torch.tensor(bounds).to(self._gain).split(1, dim=1)
        self._reference = torch.tensor(model.qpos0[scene.joint_qpos]).to(self._gain)  # Genesis measures from there
        self._damps_explicitly = model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER

    def take_gains(self) -> None:
        bias = self._fields["actuator_biasprm"].clone()
        self._offset = bias[..., 0].addcmul_(bias[..., 1], self._reference)
        if self._damps_explicitly:
            bias[..., 2] = 0
        self._bias[:, self._dofs] = bias
        self._gain[:, self._dofs] = self._fields["actuator_gainprm"][..., 0]
        self._range[:, self._dofs] = self._fields["actuator_forcerange"].clamp(*self._bounds)

    def drive(self, control: Tensor) -> None:
        self._control[:, self._dofs] = control
        if self._damps_explicitly:
            damping, speed = self._fields["actuator_biasprm"][..., 2], self._fields["qvel"][:, self._dofs]
            self._bias[:, self._dofs, 0] = self._offset.addcmul(damping, speed)

    def forces(self) -> Tensor:
        return self._applied[:, self._dofs]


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

    def take_gains(self) -> None:
        pass

    def drive(self, control: Tensor) -> None:
        self._pushes = control * self._fields["actuator_gainprm"][..., 0]
        thrusts, air = self._pushes.split([self._rotors, 3], dim=1)
        air.addcmul_(self._fields["actuator_biasprm"][:, self._rotors :, 2], self._vel)
        w, x, y, z = self._quat.unbind(dim=1)
        half_up = torch.stack([x * z + w * y, y * z - w * x, 0.5 - x * x - y * y], dim=1)
        self._force[:, :3] = air.addcmul(half_up, thrusts.sum(dim=1, keepdim=True), value=2)
        self._force[:, 3:] = thrusts @ self._torques

    def forces(self) -> Tensor:
        return self._pushes
