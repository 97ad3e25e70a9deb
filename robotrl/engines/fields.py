"""What MuJoCo and MuJoCo Warp share: the same named arrays, here seen as torch tensors without a copy."""

import numpy as np
import torch
from torch import Tensor

from robotrl.engines.protocol import Parameters, Pose, Rows, State
from robotrl.engines.softness import Softness, is_soft
from robotrl.robots.ground import Tiles
from robotrl.robots.scene import Scene
from robotrl.robots.shapes import Indices

STATE_FIELDS = ("qpos", "qvel", "qacc_warmstart")
OUTPUT_FIELDS = ("actuator_force", "geom_xpos")
TILE_FIELDS = ("mocap_pos", "mocap_quat")
MODEL_FIELDS = (
    "geom_friction",
    "body_mass",
    "body_subtreemass",
    "body_inertia",
    "body_ipos",
    "actuator_gainprm",
    "actuator_biasprm",
    "actuator_forcerange",
    "dof_frictionloss",
    "dof_armature",
)
LARGEST_SANE_VALUE = 1e5


def model_fields(scene: Scene) -> tuple[str, ...]:
    """Those that differ between worlds."""
    return MODEL_FIELDS + ("geom_size",) * bool(scene.cube) + ("geom_solref",) * is_soft(scene)


def data_fields(scene: Scene) -> tuple[str, ...]:
    return STATE_FIELDS + OUTPUT_FIELDS + TILE_FIELDS * isinstance(scene.ground, Tiles)


class FieldEngine:
    def __init__(self, scene: Scene, substeps: int, fields: dict[str, Tensor]) -> None:
        self.scene, self.substeps, self.fields = scene, substeps, fields
        self.worlds, self.device = len(fields["qpos"]), fields["qpos"].device
        self.dropped = torch.zeros((), dtype=torch.bool, device=self.device)
        self._nominal = {name: fields[name][:1].clone() for name in (*model_fields(scene), "qpos")}
        self._fixed_base = torch.eye(13, device=self.device)[3].expand(self.worlds, -1).split([3, 4, 3, 3], dim=1)
        self._joint_qpos, self._joint_dofs = self._columns(scene.joint_qpos), self._columns(scene.joint_dofs)
        self._feet, linkage = self._columns(scene.foot_geoms), scene.linkage
        self._passive_qpos, self._passive_dofs = self._columns(linkage.qpos), self._columns(linkage.dofs)
        self._passive_offset, self._passive_slopes = (
            torch.tensor(values, dtype=torch.float32, device=self.device) for values in (linkage.offset, linkage.slopes)
        )
        self._is_wheel = torch.tensor(scene.robot.is_wheel, device=self.device)
        self._pos, self._quat = (
            slice(scene.base_qpos, scene.base_qpos + 3),
            slice(scene.base_qpos + 3, scene.base_qpos + 7),
        )
        self._vel, self._gyro = slice(scene.base_dof, scene.base_dof + 3), slice(scene.base_dof + 3, scene.base_dof + 6)
        descends_from = np.eye(scene.model.nbody)
        for body in range(1, scene.model.nbody):
            descends_from[body] += descends_from[scene.model.body_parentid[body]]
        self._descends_from = torch.tensor(descends_from).to(fields["body_mass"])
        self._softness = Softness(scene) if is_soft(scene) else None

    def reset(self, rows: Rows, pose: Pose) -> None:
        qpos = self._nominal["qpos"].float().repeat(rows.count, 1)
        qvel = qpos.new_zeros(rows.count, self.scene.model.nv)
        qpos[:, self._joint_qpos], qvel[:, self._joint_dofs] = pose.joint_pos, pose.joint_vel
        if self.scene.robot.passive:
            qpos[:, self._passive_qpos] = self._passive_offset + pose.joint_pos @ self._passive_slopes
            qvel[:, self._passive_dofs] = pose.joint_vel @ self._passive_slopes
        if self.scene.robot.floating:
            qpos[:, self._pos], qpos[:, self._quat] = pose.base_pos, pose.base_quat
            qvel[:, self._vel], qvel[:, self._gyro] = pose.base_vel, pose.base_gyro
        if (cube := self.scene.cube) and pose.cube_pos is not None and pose.cube_quat is not None:
            qpos[:, cube.qpos : cube.qpos + 7] = torch.cat([pose.cube_pos, pose.cube_quat], dim=1)
        rows.put(self.fields["qpos"], qpos)
        rows.put(self.fields["qvel"], qvel)
        rows.put(self.fields["qacc_warmstart"], 0.0)

    def set_parameters(self, rows: Rows, parameters: Parameters) -> None:
        # mj_setConst is left out on both engines: Warp cannot run it for some worlds only, and what it would change
        # beyond the subtree masses is the scale of the constraints' softness.
        new = {name: self._nominal[name].repeat_interleave(rows.count, dim=0) for name in model_fields(self.scene)}
        base, strength = self.scene.base_body, parameters.motor_strength
        new["geom_friction"][..., 0] = parameters.friction[:, None]  # on both sides, whichever has priority
        if self._softness and parameters.sink is not None:
            new["geom_solref"] = self._softness.solref(new["geom_solref"], parameters.sink, parameters.friction)
        new["body_mass"] *= parameters.mass_scale[:, None]
        new["body_mass"][:, base] += parameters.payload
        new["body_inertia"] *= parameters.mass_scale[:, None, None]
        if (cube := self.scene.cube) and parameters.cube_size is not None and parameters.cube_mass is not None:
            new["geom_size"][:, cube.geom] = parameters.cube_size[:, None] / 2
            new["body_mass"][:, cube.body] = parameters.cube_mass
            new["body_inertia"][:, cube.body] = (parameters.cube_mass * parameters.cube_size**2 / 6)[:, None]
        new["body_subtreemass"] = new["body_mass"] @ self._descends_from
        new["body_ipos"][:, base] += parameters.com_offset
        gain_scale = parameters.kp_scale
        if self.scene.robot.wheels:  # whose targets are speeds
            gain_scale = torch.where(self._is_wheel, parameters.kd_scale, gain_scale)
        new["actuator_gainprm"][..., 0] *= gain_scale * strength
        new["actuator_biasprm"][..., 1] *= parameters.kp_scale * strength
        new["actuator_biasprm"][..., 2] *= parameters.kd_scale * strength
        new["actuator_forcerange"] *= strength[..., None]
        new["dof_frictionloss"][:, self._joint_dofs] *= parameters.joint_friction_scale
        new["dof_armature"][:, self._joint_dofs] *= parameters.armature_scale
        for name, values in new.items():
            rows.put(self.fields[name], values)

    def shove(self, velocity_change: Tensor) -> None:
        self.fields["qvel"][:, self._vel] += velocity_change

    def place_tiles(self, pos: Tensor, quat: Tensor) -> None:
        """The middles and turns of the scene's `Tiles`, [worlds, tiles, 3 or 4]."""
        for name, values in zip(TILE_FIELDS, (pos, quat), strict=True):
            self.fields[name][:, -values.shape[1] :] = values

    def tensors(self) -> dict[str, Tensor]:
        return {name: self.fields[name] for name in (*STATE_FIELDS, *model_fields(self.scene))}

    def _state(self, flagged: Tensor) -> State:
        qpos, qvel = self.fields["qpos"].float(), self.fields["qvel"].float()
        sane = qpos.abs().sum(dim=1) + qvel.abs().sum(dim=1) < LARGEST_SANE_VALUE  # false for NaN too
        pos, quat, vel, gyro = self._fixed_base
        if self.scene.robot.floating:
            pos, quat, vel, gyro = qpos[:, self._pos], qpos[:, self._quat], qvel[:, self._vel], qvel[:, self._gyro]
        cube = self.scene.cube
        return State(
            base_pos=pos,
            base_quat=quat,
            base_vel=vel,
            base_gyro=gyro,
            joint_pos=qpos[:, self._joint_qpos],
            joint_vel=qvel[:, self._joint_dofs],
            joint_torque=self.fields["actuator_force"].float(),
            foot_pos=self.fields["geom_xpos"][:, self._feet].float(),
            diverged=flagged | ~sane,
            cube_pos=qpos[:, cube.qpos : cube.qpos + 3] if cube else None,
            cube_quat=qpos[:, cube.qpos + 3 : cube.qpos + 7] if cube else None,
        )

    def _columns(self, indices: Indices) -> slice | Tensor:
        """A slice where one will do, since that selects without copying."""
        if not len(indices):
            return slice(0)
        if (np.diff(indices) == 1).all():
            return slice(int(indices[0]), int(indices[-1]) + 1)
        return torch.tensor(indices, device=self.device)
