"""A multirotor as a rigid body, in a few dozen torch operations a step, on the CPU or a GPU.

Arrays here have one column a world, so that every operation runs along long rows. The step is the midpoint rule.
"""

import mujoco
import numpy as np
import torch
from torch import Tensor

from robotrl.engines.fields import LARGEST_SANE_VALUE
from robotrl.engines.limits import refusal
from robotrl.engines.protocol import Parameters, Pose, RayCaster, Rows, State
from robotrl.robots.description import craft_of
from robotrl.robots.scene import Scene
from robotrl.runtime.manifest import GRAVITY

SETTLING_SECONDS = 0.05  # in which a vehicle that touches the ground tilted comes level


class LightEngine:
    """Its controls are the thrusts asked of the rotors. On the ground a vehicle neither slides nor turns."""

    name = "light"

    def __init__(self, scene: Scene, worlds: int, substeps: int, device: torch.device) -> None:
        self.scene, self.worlds, self.substeps, self.device = scene, worlds, substeps, device
        self.sparse_rows = device.type == "cpu"
        self.dropped = torch.zeros((), dtype=torch.bool, device=device)
        self._craft = craft = craft_of(scene.robot)
        self._timestep = float(scene.model.opt.timestep)

        def constant(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self._motion = torch.zeros(13 + craft.rotors, worlds, device=device)
        self._pos, self._quat, self._vel, self._gyro, self._speed = self._motion.split([3, 4, 3, 3, craft.rotors])
        self._quat[0], self._pos[2] = 1, craft.standing_height
        # Per world, and over one step: what the rotors' squared speeds add to the speed along the body's z and to the
        # body rates; what gravity and wind add to the velocity; the share of it that drag leaves; and the rotors' lag.
        self._effect = torch.zeros(4, craft.rotors, worlds, device=device)
        self._settings = torch.zeros(5, worlds, device=device)
        self._pull, self._kept, self._half_lag = self._settings.split([3, 1, 1])

        inertia = np.array(craft.body.inertia)
        self._nominal_effect = constant(craft.effect * craft.propulsion.max_thrust * self._timestep)
        self._tipping = constant([[0, -1 / inertia[0], 0], [1 / inertia[1], 0, 0], [0, 0, 0]])
        self._gravity = constant([0, 0, -GRAVITY])
        self._gyroscopic, self._turning, self._up = (constant(table) for table in _tables(inertia))
        self._stays_on_ground = constant([1, *[np.exp(-self._timestep / SETTLING_SECONDS)] * 2, 1])[:, None]
        self._nothing = torch.zeros(worlds, 0, device=device)
        self._per_newton = constant(1 / craft.propulsion.max_thrust)
        self._body = self._motion[:13]
        self._views = {
            "base_pos": self._pos.T,
            "base_quat": self._quat.T,
            "base_vel": self._vel.T,
            "base_gyro": self._gyro.T,
            **dict.fromkeys(("joint_pos", "joint_vel", "joint_torque"), self._nothing),
            "foot_pos": self._nothing.view(worlds, 0, 3),
            "rotor_speed": self._speed.T,
        }
        self._largest = constant(LARGEST_SANE_VALUE)
        everywhere = Rows(torch.ones(worlds, dtype=torch.bool, device=device), sparse=False)
        self.set_parameters(everywhere, Parameters.of_multirotor(torch.ones(worlds, craft.rotors, device=device)))

    def step(self, rotor_thrusts: Tensor) -> State:
        for speed in self._speeds_for(rotor_thrusts).unbind():
            self._advance(speed)
        sane = self._body.abs().sum(dim=0) < self._largest  # false for NaN too
        return State(**self._views, diverged=sane.logical_not_())

    def _speeds_for(self, rotor_thrusts: Tensor) -> Tensor:
        thrusts = rotor_thrusts.permute(1, 2, 0)
        shares = torch.mul(thrusts, self._per_newton, out=thrusts.new_empty(thrusts.shape))
        return shares.clamp_(0, 1).sqrt_()

    def _advance(self, wanted: Tensor) -> None:
        pos, quat, vel, gyro, speed, dt = self._pos, self._quat, self._vel, self._gyro, self._speed, self._timestep
        kick = (self._effect * speed.lerp_(wanted, self._half_lag).square()).sum(dim=1)
        speed.lerp_(wanted, self._half_lag)
        halfway = torch.add(gyro, kick[1:], alpha=0.5)
        halfway.addmm_(self._gyroscopic, _outer(gyro, gyro), alpha=dt / 2)
        gyro.add_(kick[1:]).addmm_(self._gyroscopic, _outer(halfway, halfway), alpha=dt)
        turn = self._turning @ _outer(quat, halfway)
        middle = torch.add(quat, turn, alpha=dt / 2)
        quat.add_(turn, alpha=dt)
        pos.add_(vel, alpha=dt / 2)
        vel.mul_(self._kept).add_(self._pull).addcmul_(self._up @ _outer(middle, middle), kick[0])
        pos.add_(vel, alpha=dt / 2)

        floor = self._craft.standing_height
        if not self.sparse_rows or not pos[2].min() > floor:
            airborne = ((pos[2] > floor) | (vel[2] > 0)).float()
            pos[:2].addcmul_(vel[:2], airborne - 1, value=dt / 2)
            pos[2].clamp_(min=floor)
            self._motion[7:13].mul_(airborne)
            quat.lerp_(quat * self._stays_on_ground, 1 - airborne)
        quat.mul_(quat.square().sum(dim=0).rsqrt_())

    def reset(self, rows: Rows, pose: Pose) -> None:
        assert pose.rotor_speed is not None
        parts = [pose.base_pos, pose.base_quat, pose.base_vel, pose.base_gyro, pose.rotor_speed]
        rows.put(self._motion.T, torch.cat(parts, dim=1))

    def set_parameters(self, rows: Rows, parameters: Parameters) -> None:
        assert parameters.lag_scale is not None and parameters.drag_scale is not None and parameters.wind is not None
        craft, dt, scale = self._craft, self._timestep, parameters.mass_scale[:, None]
        mass = craft.body.mass * scale + parameters.payload[:, None]
        drag = craft.propulsion.drag * parameters.drag_scale[:, None] / mass
        span = dt / (1 + drag * dt / 2)  # the step, less what drag takes back within it
        effect = self._nominal_effect * parameters.motor_strength[:, None]
        effect[:, 1:] += (parameters.com_offset @ self._tipping.T)[..., None] * effect[:, :1]
        effect *= torch.cat([span / dt / mass, (1 / scale).expand(-1, 3)], dim=1)[..., None]
        half_lag = 1 - (-dt / 2 / craft.propulsion.lag / parameters.lag_scale[:, None]).exp()
        rows.put(self._effect.permute(2, 0, 1), effect)
        pull = (self._gravity + drag * parameters.wind) * span
        rows.put(self._settings.T, torch.cat([pull, 1 - drag * span, half_lag], dim=1))

    def shove(self, velocity_change: Tensor) -> None:
        self._vel += velocity_change.T

    def ray_caster(self) -> RayCaster:
        raise refusal(self.name, "rays")

    def contact_friction(self) -> Tensor:
        return self._nothing[0]

    def check(self) -> None:
        pass

    def tensors(self) -> dict[str, Tensor]:
        return {"motion": self._motion.T, "effect": self._effect.permute(2, 0, 1), "settings": self._settings.T}


def _outer(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, None] * b).flatten(0, 1)


def _tables(inertia: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From outer products: rates by rates to the gyroscopic acceleration, quaternion by rates to the quaternion's
    derivative, and quaternion by quaternion to the body's z axis.
    """

    def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        result = np.zeros(4)
        mujoco.mju_mulQuat(result, a, b)
        return result

    axes, units = np.eye(3), np.eye(4)
    gyroscopic = [-np.cross(a, inertia * b) / inertia for a in axes for b in axes]
    turning = [product(a, b) / 2 for a in units for b in units[1:]]
    up = [product(product(a, units[3]), b * (1, -1, -1, -1))[1:] for a in units for b in units]
    return np.transpose(gyroscopic), np.transpose(turning), np.transpose(up)
