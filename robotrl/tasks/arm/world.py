"""The true state of every arm, as tasks read it."""

import numpy as np
import torch
from torch import Tensor

from robotrl.engines.protocol import State
from robotrl.networks.kinematics import Hand, Kinematics
from robotrl.robots.description import Robot
from robotrl.robots.size import size_of


class ArmWorld:
    """Tensors have one row a world. Those in `CARRIED` last from one step to the next; the rest are derived."""

    CARRIED = ("goal", "cube_size", "hidden", "age", "target", "target_change", "cube_pos", "steps_at_goal")

    state: State
    hand: Hand
    cube_vel: Tensor
    target_jerk: Tensor
    at_goal: Tensor

    def __init__(self, robot: Robot, worlds: int, control_hz: float, device: torch.device) -> None:
        def constant(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float32, device=device)

        self.robot, self.control_hz, self.size = robot, control_hz, size_of(robot)
        self.kinematics = Kinematics(robot).to(device)
        self.default_joint_pos, self.max_torque = constant(robot.default_joint_pos), constant(robot.max_torque)
        self.joint_pos_min, self.joint_pos_max = constant(robot.joint_pos_min), constant(robot.joint_pos_max)
        self.joint_unit = constant(robot.joint_unit)
        # The tool is on the fixed finger, unless a second finger mimics the gripper: then it is between the two.
        self.has_fixed_finger = not robot.linkage.slopes[np.isin(robot.joints, robot.gripper or ())].any()

        self.goal, self.cube_pos = torch.zeros(2, worlds, 3, device=device)
        self.target, self.target_change = torch.zeros(2, worlds, len(robot.joints), device=device)
        self.cube_size, self.age, self.steps_at_goal = torch.zeros(3, worlds, device=device)
        # Friction, the cube's mass and the command delay: what only a critic may know.
        self.hidden = torch.zeros(worlds, 3, device=device)

    def update(self, state: State, target: Tensor, fresh: Tensor) -> None:
        continuing = (~fresh).float()[:, None]
        self.state, self.hand = state, self.kinematics(state.joint_pos)
        self.age.add_(1).mul_(continuing[:, 0])
        change = (target - self.target) * continuing
        self.target_jerk = (change - self.target_change) * continuing
        self.target_change.copy_(change)
        self.target.copy_(target)
        if state.cube_pos is not None:
            self.cube_vel = (state.cube_pos - self.cube_pos) * continuing * self.control_hz
            self.cube_pos.copy_(state.cube_pos)

    @property
    def gripper(self) -> int:
        """Its column among the joints."""
        return self.robot.joints.index(str(self.robot.gripper))

    @property
    def grasp_pos(self) -> Tensor:
        """Where the cube's centre is when it lies against the fixed finger, or between two that move."""
        if not self.has_fixed_finger:
            return self.hand.pos
        return self.hand.pos + self.hand.axes[:, :, 2] * self.cube_size[:, None] / 2
