"""Follow a velocity command on legs."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from torch import Tensor
from typing_extensions import Self

from robotrl.networks.balance import Balance
from robotrl.networks.gait import Clock, Drift, EasedCommand, Skid, Stride, clock_hands
from robotrl.networks.observe import Gravity, Gyro, Joints, LastAction, Observer
from robotrl.robots.description import Robot
from robotrl.robots.size import is_biped, size_of
from robotrl.robots.symmetry import TWIST, Mirror
from robotrl.settings import Bounds, Checked, Fraction, NonNegative, Positive
from robotrl.tasks.dice import Dice
from robotrl.tasks.legged import LeggedTask
from robotrl.tasks.scaling import LENGTH, PACED_RATE, PACED_SPEED, RATE, SPEED
from robotrl.tasks.world import HIDDEN_MIRROR, World

BRISKER = 1.2  # a large robot whose motors allow it steps this much faster than its size suggests, to answer shoves
BIPED_SHARE = 0.6  # of the speeds and the step height of a quadruped with its legs
BIPED_ALIVE = 1.5  # times the usual pay: its costs are higher, and a fall must still lose much


@dataclass(frozen=True)
class WalkWeights(Checked):
    """`alive` is paid at every step, and the rest are costs."""

    alive: NonNegative = 9.0
    velocity: Annotated[NonNegative, SPEED.per()] = 4.0
    yaw_rate: Annotated[NonNegative, RATE.per()] = 1.0
    drift: Annotated[NonNegative, SPEED.per()] = 8.0
    gait: NonNegative = 3.0
    slip: Annotated[NonNegative, SPEED.per()] = 0.3
    upright: NonNegative = 10.0
    height: Annotated[NonNegative, LENGTH.per(2)] = 50.0
    bounce: Annotated[NonNegative, SPEED.per(2)] = 1.0
    wobble: Annotated[NonNegative, RATE.per(2)] = 0.05
    pose: NonNegative = 0.1
    smoothness: NonNegative = 0.1
    jitter: NonNegative = 1.0
    effort: NonNegative = 0.1
    limits: NonNegative = 4.0


@dataclass(frozen=True)
class Walk(LeggedTask):
    """Follow a velocity command, and stand still on zero; a biped marks time, ready to catch itself."""

    name: ClassVar[str] = "walk"

    forward_speed: Annotated[NonNegative, PACED_SPEED] = 1.0
    """Commands reach this many metres per second, forwards and backwards."""
    sideways_speed: Annotated[NonNegative, PACED_SPEED] = 0.5
    yaw_rate: Annotated[NonNegative, PACED_RATE] = 1.0
    """Radians per second."""
    standing_share: Fraction = 0.1
    """Of commands that are zero."""
    corner_share: Fraction = 0.15
    """Of commands that are at, or up to a tenth past, a corner of the range."""
    gait_hz: Annotated[Positive, Bounds(high=10), PACED_RATE] = 3.0
    step_height: Annotated[Positive, LENGTH] = 0.065
    """Metres."""
    history: Annotated[int, Bounds(1, 100)] = 2
    """Control steps of sensor readings that the policy sees."""
    weights: WalkWeights = WalkWeights()

    def scaled_to(self, robot: Robot) -> Self:
        sized = super().scaled_to(robot)
        if is_biped(robot):
            names = ("forward_speed", "sideways_speed", "yaw_rate", "step_height")
            gentler = {name: round(BIPED_SHARE * getattr(sized, name), 4) for name in names}
            weights = dataclasses.replace(sized.weights, alive=BIPED_ALIVE * sized.weights.alive)
            return dataclasses.replace(sized, weights=weights, **gentler)
        if len(robot.feet) == 2:
            return dataclasses.replace(sized, sideways_speed=0.0)
        if (size := size_of(robot)).length > 1 and size.pace == 1:
            return dataclasses.replace(sized, gait_hz=min(self.gait_hz, round(BRISKER * sized.gait_hz, 2)))
        return sized

    def observe(self, robot: Robot) -> Observer:
        eased = EasedCommand(self.control_hz, marks_time=is_biped(robot))
        clock = Clock(self.gait_hz, self.control_hz, Skid(robot))
        stride = Stride(robot, self.gait_hz, 1.1 * self.step_height)
        return Observer(
            remembered=[Gyro(), Gravity(), Joints(robot), LastAction(robot)],
            current=[eased, Drift(self.control_hz), clock, stride, *([Balance(robot)] if is_biped(robot) else [])],
            history=self.history,
            estimate=Mirror.signs(1, -1),
        )

    def estimated(self, world: World) -> Tensor:
        return world.body_vel[:, :2]

    def privileged(self, world: World) -> list[tuple[Tensor, Mirror]]:
        return [
            *super().privileged(world),
            (world.foot_vel[..., 2], world.symmetry.feet),
            (world.command, TWIST),
            (world.twist_error, TWIST),
            (world.drift, TWIST),
            (self._clock(world), Clock.mirror),
            (world.eased, EasedCommand.mirror),
            (world.hidden, HIDDEN_MIRROR),
        ]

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
        grounded = (1 - world.foot_height / (0.02 * world.size.length)).clamp(0, 1) * world.foot_grips
        torque_share, speed_share = state.joint_torque / world.max_torque, state.joint_vel / world.max_speed
        range_share = (state.joint_pos - world.joint_pos_middle) / world.joint_pos_reach
        near_limits = torch.cat([torque_share.abs() - 0.7, speed_share.abs() - 0.6, range_share.abs() - 0.9], dim=1)
        # Tracking costs are linear: a bell-shaped reward is flat where the error is large, and again where it is small.
        costs = {
            "velocity": world.twist_error[:, :2].norm(dim=1),
            "yaw_rate": world.twist_error[:, 2].abs(),
            "drift": world.drift[:, :2].norm(dim=1) + 0.6 * world.size.length * world.drift[:, 2].abs(),
            "gait": (world.foot_height / self.step_height - wanted_lift).abs().mean(dim=1),
            "slip": (grounded * world.foot_vel[..., :2].norm(dim=2)).sum(dim=1),
            "upright": world.up[:, :2].square().sum(dim=1),
            "height": (state.base_pos[:, 2] - (world.robot.standing_height - 0.1 * world.hip_height)).square(),
            "bounce": state.base_vel[:, 2].square(),
            "wobble": state.base_gyro[:, :2].square().sum(dim=1),
            "pose": (world.joint_angle - world.default_joint_pos).square().sum(dim=1),
            "smoothness": world.target_change.square().sum(dim=1),
            "jitter": world.target_jerk.square().sum(dim=1),
            "effort": torque_share.square().sum(dim=1),
            "limits": near_limits.clamp(min=0).sum(dim=1),
        }
        alive = torch.full_like(world.age, self.weights.alive)
        return {"alive": alive} | {name: -getattr(self.weights, name) * cost for name, cost in costs.items()}

    def _clock(self, world: World) -> Tensor:
        hands = clock_hands(world.age[:, None] * (self.gait_hz / self.control_hz), world.eased)
        return world.skid(hands, world.eased)
