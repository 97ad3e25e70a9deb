"""Moving the tool along straight lines, for scripted demonstrations."""

import torch
from torch import Tensor

from robotrl.networks.arm import LARGEST_LEAD
from robotrl.tasks.arm.world import ArmWorld
from robotrl.tasks.scaling import PACED_SPEED

GAIN = 4.0  # 1/s
TOOL_SPEED = 0.2  # m/s
POINTING_WEIGHT = 0.025  # metres that count as much as a radian away from straight down
POSTURE_WEIGHT = 0.006  # likewise, for a radian away from the default pose
LIMIT_WEIGHT, LIMIT_MARGIN = 0.2, 0.15
DAMPING = 0.01
NUDGE = 1e-2  # radians, for differencing


def steer(world: ArmWorld, gap: Tensor, joint_speed: float, grip: Tensor | None = None) -> dict[str, Tensor]:
    """A step of the targets that moves the tool along `gap`, pointing down, and the gripper towards `grip`."""
    pos, period, unit = world.state.joint_pos, 1 / world.control_hz, world.joint_unit
    joints = pos.shape[1]
    identity = torch.eye(joints, device=pos.device)
    nudged = world.kinematics((pos[:, None] + NUDGE * identity).flatten(0, 1))
    now = torch.cat([world.hand.pos, POINTING_WEIGHT * world.hand.axes[:, :2, 0]], dim=1)
    then = torch.cat([nudged.pos, POINTING_WEIGHT * nudged.axes[:, :2, 0]], dim=1).view(len(pos), joints, -1)
    slopes = (then - now[:, None]) / NUDGE  # [worlds, joints, 5]

    gap = gap * (TOOL_SPEED * PACED_SPEED.factor(world.size) / GAIN / gap.norm(dim=1, keepdim=True)).clamp(max=1)
    pull = (slopes @ torch.cat([gap, -now[:, 3:]], dim=1)[..., None])[..., 0]
    pull += POSTURE_WEIGHT**2 * (world.default_joint_pos - pos)
    # Near the end of its range a joint is pushed back, and the others take over.
    excess = pos - pos.clamp(world.joint_pos_min + LIMIT_MARGIN * unit, world.joint_pos_max - LIMIT_MARGIN * unit)
    stiffness = LIMIT_WEIGHT**2 * excess.abs() / LIMIT_MARGIN
    damping = torch.diag_embed(DAMPING**2 + POSTURE_WEIGHT**2 + stiffness)
    speed = GAIN * torch.linalg.solve(slopes @ slopes.mT + damping, pull - stiffness * excess)
    speed *= (joint_speed / (speed / unit).abs().amax(dim=1, keepdim=True)).clamp(max=1)
    last = world.target.clamp(pos - LARGEST_LEAD * unit, pos + LARGEST_LEAD * unit)
    if grip is not None:
        gripper, fastest = world.gripper, joint_speed * unit[world.gripper]
        speed[:, gripper] = (2 * GAIN * (grip - last[:, gripper])).clamp(-fastest, fastest)
    return {"joint_pos_target": (last + period * speed).clamp(world.joint_pos_min, world.joint_pos_max)}
