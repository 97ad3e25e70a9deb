"""A multirotor in a general engine. That moves the body; the rotors' lag, which it cannot model, is added."""

import dataclasses

import torch
from torch import Tensor

from robotrl.engines.protocol import Engine, Parameters, Pose, Rows, State
from robotrl.robots.description import craft_of
from robotrl.robots.rotors import spin


class RotorEngine:
    """Its controls are the thrusts asked of the rotors. `physics` is made with one substep."""

    def __init__(self, physics: Engine, substeps: int) -> None:
        self.physics, self.substeps, self._craft = physics, substeps, craft_of(physics.scene.robot)
        self.name, self.scene, self.sparse_rows = physics.name, physics.scene, physics.sparse_rows
        self.worlds, self.device = physics.worlds, physics.device
        self.shove, self.contact_friction, self.check = physics.shove, physics.contact_friction, physics.check
        self.ray_caster, self.dropped = physics.ray_caster, physics.dropped
        self._speed = torch.zeros(self.worlds, self._craft.rotors, device=self.device)
        self._wind = torch.zeros(self.worlds, 3, device=self.device)
        self._lag = torch.full((self.worlds, 1), self._craft.propulsion.lag, device=self.device)

    def step(self, rotor_thrusts: Tensor) -> State:
        most, decay = self._craft.propulsion.max_thrust, (-self.scene.model.opt.timestep / 2 / self._lag).exp()
        halfway = []
        for asked in rotor_thrusts.unbind(dim=1):
            halfway.append(spin(self._speed, asked, most, decay))
            self._speed.copy_(spin(halfway[-1], asked, most, decay))
        wind = self._wind[:, None].expand(-1, len(halfway), -1)
        state = self.physics.step(torch.cat([most * torch.stack(halfway, dim=1).square(), wind], dim=2))
        return dataclasses.replace(state, joint_torque=state.joint_vel, rotor_speed=self._speed)

    def reset(self, rows: Rows, pose: Pose) -> None:
        assert pose.rotor_speed is not None
        self.physics.reset(rows, pose)
        rows.put(self._speed, pose.rotor_speed)

    def set_parameters(self, rows: Rows, parameters: Parameters) -> None:
        assert parameters.lag_scale is not None and parameters.drag_scale is not None and parameters.wind is not None
        strength = torch.cat([parameters.motor_strength, parameters.drag_scale[:, None].expand(-1, 3)], dim=1)
        same = torch.ones_like(strength)
        changes = {"motor_strength": strength, "kp_scale": same, "kd_scale": same}
        self.physics.set_parameters(rows, dataclasses.replace(parameters, **changes))
        rows.put(self._wind, parameters.wind)
        rows.put(self._lag, self._craft.propulsion.lag * parameters.lag_scale[:, None])

    def tensors(self) -> dict[str, Tensor]:
        return self.physics.tensors() | {"rotor_speed": self._speed, "wind": self._wind, "lag": self._lag}
