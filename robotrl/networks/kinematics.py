"""Where an arm's tool is, as a product of one screw motion for each joint."""

from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from robotrl.networks.observe import Part
from robotrl.robots.description import Robot
from robotrl.runtime.signals import Array


class Hand(NamedTuple):
    pos: Tensor  # [N, 3] of the tool
    axes: Tensor  # [N, 3, 3], tool to world
    turn: Tensor  # [N, 3, 3]: how the first joint has turned the whole arm

    def seen(self, vector: Tensor) -> Tensor:
        """In axes that turn with the arm, where a motion looks the same on the left as on the right."""
        return (vector[:, :, None] * self.turn).sum(dim=1)


class Kinematics(Part):
    default_pos: Tensor
    motions: Tensor  # from each joint's sine, cosine and travel to the 4 x 4 motion of each joint of the chain
    still: Tensor
    tool: Tensor
    followed: Tensor

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        self.chain = robot.chain(robot.model.site(robot.tool).bodyid[0])
        # Where a passive joint carries the tool, it gets a column after the motors', from those that it follows.
        passive = [robot.model.joint(name).id for name in robot.passive]
        self.is_linked = not set(passive).isdisjoint(self.chain)
        columns = [*robot.joint_ids.tolist(), *passive * self.is_linked]
        motions = np.zeros((3, len(columns), len(self.chain), 4, 4))
        still = np.tile(np.eye(4), (len(self.chain), 1, 1))
        for link, joint_id in enumerate(self.chain):
            joint, screw = columns.index(joint_id), screw_of(robot, joint_id)
            if robot.model.jnt_type[joint_id] == mujoco.mjtJoint.mjJNT_HINGE:
                motions[0, joint, link], motions[1, joint, link] = screw, -screw @ screw
                still[link] += screw @ screw
            else:
                motions[2, joint, link] = screw
        self.constant("default_pos", robot.default_joint_pos)
        self.constant("motions", motions.reshape(3 * len(columns), -1))
        self.constant("still", still.ravel())
        self.constant("tool", tool_frame(robot))
        self.constant("followed", robot.linkage.slopes)

    def forward(self, joint_pos: Tensor) -> Hand:
        travel = joint_pos - self.default_pos
        if self.is_linked:
            travel = torch.cat([travel, travel @ self.followed], dim=1)
        links = torch.addmm(self.still, torch.cat([travel.sin(), travel.cos(), travel], dim=1), self.motions)
        first, *rest = links.view(-1, len(self.chain), 4, 4).unbind(dim=1)
        frame = first
        for link in rest:
            frame = frame @ link
        frame = frame @ self.tool
        return Hand(frame[:, :3, 3], frame[:, :3, :3], first[:, :3, :3])


def tool_frame(robot: Robot) -> Array:
    """In the default pose."""
    site, frame = robot.rest.site(robot.tool), np.eye(4)
    frame[:3, :3], frame[:3, 3] = site.xmat.reshape(3, 3), site.xpos
    return frame


def screw_of(robot: Robot, joint_id: int) -> Array:
    """[4, 4]: how the joint moves what it carries, for a unit of travel from the default pose."""
    rest, screw = robot.rest.joint(joint_id), np.zeros((4, 4))
    if robot.model.jnt_type[joint_id] == mujoco.mjtJoint.mjJNT_HINGE:
        screw[:3, :3], screw[:3, 3] = np.cross(np.eye(3), rest.xaxis), np.cross(rest.xanchor, rest.xaxis)
    else:
        screw[:3, 3] = rest.xaxis
    return screw
