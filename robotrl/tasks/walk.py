"""Follow a velocity command on legs."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from torch import Tensor

from robotrl.engines.protocol import Pose
from robotrl.networks.gait import Clock, Drift, EasedCommand, Stride, clock_hands
from robotrl.networks.observe import Gravity, Gyro, Joints, LastAction, Observer
from robotrl.networks.rotations import from_rotation_vector
from robotrl.robots.description import Robot
from robotrl.robots.symmetry import ROTATION, SCALAR, TWIST, VECTOR, Mirror
from robotrl.settings import Bounds, Checked, Fraction, NonNegative, Positive
from robotrl.tasks.dice import Dice
from robotrl.tasks.legged import LeggedTask
from robotrl.tasks.world import HIDDEN_MIRROR, World


@dataclass(frozen=True)
class WalkWeights(Checked):
    """`alive` is paid at every step, and the rest are costs."""

    alive: NonNegative = 9.0
    velocity: NonNegative = 4.0
    yaw_rate: NonNegative = 1.0
    drift: NonNegative = 8.0
    gait: NonNegative = 3.0
    slip: NonNegative = 0.3
    upright: NonNegative = 10.0
    height: NonNegative = 50.0
    bounce: NonNegative = 1.0
    wobble: NonNegative = 0.05
    pose: NonNegative = 0.1
    smoothness: NonNegative = 0.1
    jitter: NonNegative = 1.0
    effort: NonNegative = 0.1
    limits: NonNegative = 4.0


@dataclass(frozen=True)
class Walk(LeggedTask):
    """Follow a velocity command, and stand still on zero."""

    name: ClassVar[str] = "walk"

    forward_speed: NonNegative = 1.0
    """Commands reach this many metres per second, forwards and backwards."""
    sideways_speed: NonNegative = 0.5
    yaw_rate: NonNegative = 1.0
    """Radians per second."""
    standing_share: Fraction = 0.1
    """Of commands that are zero."""
    corner_share: Fraction = 0.15
    """Of commands that are at, or up to a tenth past, a corner of the range."""
    gait_hz: Annotated[Positive, Bounds(high=10)] = 3.0
    step_height: Positive = 0.065
    """Metres."""
    history: Annotated[int, Bounds(1, 100)] = 2
    """Control steps of sensor readings that the policy sees."""
    weights: WalkWeights = WalkWeights()

    def observe(self, robot: Robot) -> Observer:
        clock, stride = Clock(self.gait_hz, self.control_hz), Stride(robot, self.gait_hz, 1.1 * self.step_height)
        return Observer(
            remembered=[Gyro(), Gravity(), Joints(robot), LastAction(robot)],
            current=[EasedCommand(self.control_hz), Drift(self.control_hz), clock, stride],
            history=self.history,
            estimate=Mirror.signs(1, -1),
        )

    def estimated(self, world: World) -> Tensor:
        return world.body_vel[:, :2]

    def privileged(self, world: World) -> list[tuple[Tensor, Mirror]]:
        state, joints, feet = world.state, world.symmetry.joints, world.symmetry.feet
        return [
            (world.body_vel, VECTOR),
            (state.base_gyro, ROTATION),
            (world.up, VECTOR),
            (state.base_pos[:, 2:], SCALAR),
            (state.joint_pos - world.default_joint_pos, joints),
            (state.joint_vel, joints),
            (world.target - state.joint_pos, joints),
            (world.foot_height, feet),
            (world.foot_vel[..., 2], feet),
            (world.command, TWIST),
            (world.twist_error, TWIST),
            (world.drift, TWIST),
            (self._clock(world), Clock.mirror),
            (world.eased, EasedCommand.mirror),
            (world.hidden, HIDDEN_MIRROR),
        ]

    def start(self, world: World, dice: Dice, rows: int) -> Pose:
        joints = len(world.robot.joints)
        height = world.robot.standing_height * dice.uniform((1.0, 1.05), rows, 1)
        heading = torch.nn.functional.pad(dice.within(torch.pi, rows, 1), (2, 0))
        return Pose(
            base_pos=torch.nn.functional.pad(height, (2, 0)),
            base_quat=from_rotation_vector(heading + dice.within(0.05, rows, 3)),
            base_vel=dice.within(0.2, rows, 3),
            base_gyro=dice.within(0.2, rows, 3),
            joint_pos=world.default_joint_pos + dice.within(0.1, rows, joints),
            joint_vel=dice.within(0.5, rows, joints),
        )

    def command_ranges(self) -> tuple[tuple[float, float], ...]:
        return tuple((-reach, reach) for reach in (self.forward_speed, self.sideways_speed, self.yaw_rate))

    def commands(self, dice: Dice, rows: int) -> Tensor:
        # The corners of the range are its hardest part, and an even draw would hardly ever reach them.
        shares = dice.within(1, rows, 3)
        shares = torch.where(dice.chance(self.corner_share, rows, 1), shares.sign() * (1 + 0.1 * shares.abs()), shares)
        shares = shares * ~dice.chance(self.standing_share, rows, 1)
        return torch.stack([shares[:, axis] * reach for axis, (_, reach) in enumerate(self.command_ranges())], dim=1)

    def rewards(self, world: World) -> dict[str, Tensor]:
        state = world.state
        wanted_lift = torch.relu(self._clock(world)[:, :1] * world.swing_sign)
        grounded = (1 - world.foot_height / 0.02).clamp(0, 1)
        torque_share, speed_share = state.joint_torque / world.max_torque, state.joint_vel / world.max_speed
        range_share = (state.joint_pos - world.joint_pos_middle) / world.joint_pos_reach
        near_limits = torch.cat([torque_share.abs() - 0.7, speed_share.abs() - 0.6, range_share.abs() - 0.9], dim=1)
        # Tracking costs are linear: a bell-shaped reward is flat where the error is large, and again where it is small.
        costs = {
            "velocity": world.twist_error[:, :2].norm(dim=1),
            "yaw_rate": world.twist_error[:, 2].abs(),
            "drift": world.drift[:, :2].norm(dim=1) + 0.6 * world.drift[:, 2].abs(),
            "gait": (world.foot_height / self.step_height - wanted_lift).abs().mean(dim=1),
            "slip": (grounded * world.foot_vel[..., :2].norm(dim=2)).sum(dim=1),
            "upright": world.up[:, :2].square().sum(dim=1),
            "height": (state.base_pos[:, 2] - 0.9 * world.robot.standing_height).square(),
            "bounce": state.base_vel[:, 2].square(),
            "wobble": state.base_gyro[:, :2].square().sum(dim=1),
            "pose": (state.joint_pos - world.default_joint_pos).square().sum(dim=1),
            "smoothness": world.target_change.square().sum(dim=1),
            "jitter": world.target_jerk.square().sum(dim=1),
            "effort": torque_share.square().sum(dim=1),
            "limits": near_limits.clamp(min=0).sum(dim=1),
        }
        alive = torch.full_like(world.age, self.weights.alive)
        return {"alive": alive} | {name: -getattr(self.weights, name) * cost for name, cost in costs.items()}

    def failures(self, world: World) -> dict[str, Tensor]:
        return {
            "tilted": world.up[:, 2] < 0.7,
            "collapsed": world.state.base_pos[:, 2] < 0.5 * world.robot.standing_height,
        }

    def _clock(self, world: World) -> Tensor:
        return clock_hands(world.age[:, None] * (self.gait_hz / self.control_hz), world.eased)
