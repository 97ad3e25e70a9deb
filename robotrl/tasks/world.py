"""The true state of every world, as tasks read it."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from robotrl.engines.protocol import State
from robotrl.networks.gait import USUAL_CATCH_UP, Skid, add_drift, ease, swing_signs, unwound, wanted_twist
from robotrl.networks.rotations import Rotations
from robotrl.robots.description import Robot
from robotrl.robots.size import hip_height, is_biped, size_of, wheeled_feet
from robotrl.robots.symmetry import SCALAR, VECTOR, find_symmetry

HIDDEN_MIRROR = SCALAR * 3 + VECTOR
WHEEL_ACTION_RADIANS = 0.25  # what a unit of action on a wheel counts as, in the changes of the targets


class World:
    """Tensors have one row a world. Those in `CARRIED` last from one step to the next; the rest are derived."""

    CARRIED: tuple[str, ...] = ("command", "hidden", "age", "target", "target_change", "foot_pos", "eased", "drift")

    state: State
    up: Tensor  # the world's z axis in the body frame
    left: Tensor  # the body's y axis in the world frame
    body_vel: Tensor
    base_twist: Tensor  # forward, left, yaw rate
    twist_error: Tensor  # from the eased command, with what makes up for drift
    foot_vel: Tensor  # [worlds, feet, 3], world frame
    base_height: Tensor
    foot_height: Tensor  # of each sole
    joint_angle: Tensor  # `state.joint_pos`, with zeros for wheels
    target_jerk: Tensor
    catch_up = USUAL_CATCH_UP
    reported_clock: Tensor | None = None  # the policy's own at its last step, where it keeps its own time

    def __init__(self, robot: Robot, worlds: int, control_hz: float, device: torch.device) -> None:
        def constant(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self.robot, self.control_hz = robot, control_hz
        self.symmetry = find_symmetry(robot)
        self.default_joint_pos = constant(robot.default_joint_pos)
        self.joint_pos_middle = constant((robot.joint_pos_max + robot.joint_pos_min) / 2)
        self.joint_pos_reach = constant((robot.joint_pos_max - robot.joint_pos_min) / 2)
        self.max_torque, self.max_speed = constant(robot.max_torque), constant(robot.max_speed)
        self.foot_radius = constant(robot.foot_radius)
        self.foot_rest_left = constant(robot.foot_rest_pos[:, 1])
        self.swing_sign = constant(swing_signs(robot))
        self.size, self.hip_height, self.marks_time = size_of(robot), hip_height(robot), is_biped(robot)
        self.is_wheel, self.foot_grips = constant(robot.is_wheel), constant(~wheeled_feet(robot))
        self.skid, self.joint_unit = Skid(robot).to(device), constant(robot.joint_unit)
        self._target_unit = constant(np.where(robot.is_wheel, WHEEL_ACTION_RADIANS / robot.action_scale, 1))
        self._rotations = Rotations().to(device)

        joints, feet = len(robot.joints), len(robot.feet)
        self.command = torch.zeros(worlds, 3, device=device)
        self.drift = torch.zeros(worlds, 3, device=device)  # the truth of the policy's `Drift`
        self.eased = torch.zeros(worlds, 4, device=device)  # as the policy's `EasedCommand` had it
        # Friction, payload, command delay and centre of mass: what only a critic may know.
        self.hidden = torch.zeros(worlds, len(HIDDEN_MIRROR), device=device)
        self.age = torch.zeros(worlds, device=device)  # control steps since the episode's first observation
        self.target = torch.zeros(worlds, joints, device=device)
        self.target_change = torch.zeros(worlds, joints, device=device)
        self.foot_pos = torch.zeros(worlds, feet, 3, device=device)

    def update(self, state: State, target: Tensor, fresh: Tensor, reported: Mapping[str, Tensor] | None = None) -> None:
        """`reported` is what a policy in training tells of its gait, where that does not follow from the commands."""
        continuing, reported = (~fresh).float(), reported or {}
        self.state = state
        self.age.add_(1).mul_(continuing)
        self.joint_angle, change = state.joint_pos, (target - self.target) * continuing[:, None]
        if self.robot.wheels:
            self.joint_angle, change = state.joint_pos * (1 - self.is_wheel), change * self._target_unit
        self.target_jerk = (change - self.target_change) * continuing[:, None]
        self.target_change.copy_(change)
        self.target.copy_(target)
        self.foot_vel = (state.foot_pos - self.foot_pos) * (continuing * self.control_hz)[:, None, None]
        self.foot_pos.copy_(state.foot_pos)
        self.base_height, self.foot_height = state.base_pos[:, 2], state.foot_pos[..., 2] - self.foot_radius
        rotation = self._rotations.matrix(state.base_quat)
        self.left, self.up = rotation[:, :, 1], rotation[:, 2]
        self.body_vel = (state.base_vel[:, :, None] * rotation).sum(dim=1)
        self.base_twist = torch.cat([self.body_vel[:, :2], state.base_gyro[:, 2:]], dim=1)
        if "clock" in reported:
            eased, self.reported_clock = reported["eased"], reported["clock"] * continuing[:, None]
        else:
            eased, self.reported_clock = ease(self.eased, self.command, 1 / self.control_hz, self.marks_time), None
        self.eased.copy_(eased * continuing[:, None])
        kept = unwound(self.drift, self.command, self.eased, 1 / self.control_hz, self.catch_up)
        self.drift.copy_(add_drift(kept, self.eased, self.base_twist, 1 / self.control_hz, self.catch_up))
        self.twist_error = wanted_twist(self.eased, self.drift, self.catch_up) - self.base_twist
