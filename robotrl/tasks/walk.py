"""Follow a velocity command on legs."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from torch import Tensor
from typing_extensions import Self

from robotrl.networks.act import Actuator
from robotrl.networks.balance import Balance
from robotrl.networks.gait import (
    STRIDE_LEAD_SECONDS,
    CatchingCommand,
    CatchUp,
    Clock,
    Drift,
    EasedCommand,
    Skid,
    Stride,
    clock_hands,
    hands_later,
)
from robotrl.networks.held import MovingJoints, MovingTargets
from robotrl.networks.observe import Gravity, Gyro, Joints, Observer
from robotrl.networks.pace import LastActions, Paced, PacedClock
from robotrl.robots.description import Robot
from robotrl.robots.held import without_held
from robotrl.robots.size import is_biped, size_of
from robotrl.robots.symmetry import SCALAR, TWIST, Mirror, find_symmetry
from robotrl.settings import Bounds, Checked, Fraction, NonNegative, Positive
from robotrl.tasks.dice import Dice
from robotrl.tasks.legged import LeggedTask
from robotrl.tasks.scaling import LENGTH, PACED_RATE, PACED_SPEED, RATE, SPEED
from robotrl.tasks.world import HIDDEN_MIRROR, World

BRISKER = 1.2  # a large robot whose motors allow it steps this much faster than its size suggests, to answer shoves
BIPED_SHARE = 0.6  # of the speeds and the step height of a quadruped with its legs
NEAREST_FEET = 0.5  # of their distance in the default pose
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
    crossing: Annotated[NonNegative, LENGTH.per()] = 0.0


@dataclass(frozen=True)
class Walk(LeggedTask):
    """Follow a velocity command, and stand still on zero."""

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
    crouch: Annotated[float, Bounds(0, 0.4)] = 0.1
    """Share of its hips' height by which the robot should walk lower than it stands in its default pose."""
    held: tuple[str, ...] = ()
    """Names or patterns of the joints that stay in their default pose, such as a humanoid's waist and arms."""
    catch_speed: Positive | None = None
    """At a zero command the robot stands, and steps while it moves faster than this. Without it, a biped marks time."""
    clock_shift: Fraction = 0.0
    """The policy may hurry or hold back its gait clock by this share of its rate."""
    catch_up: CatchUp = CatchUp()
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

    def marks_time(self, robot: Robot) -> bool:
        """Whether it goes on stepping at a zero command."""
        return is_biped(robot) and self.catch_speed is None

    def prepare(self, world: World) -> None:
        world.marks_time, world.catch_up = self.marks_time(world.robot), self.catch_up

    def observe(self, robot: Robot) -> Observer:
        moving, hz = without_held(robot, self.held), self.control_hz
        joints, actions = MovingJoints(robot, moving) if self.held else Joints(robot), find_symmetry(moving).joints
        eased = CatchingCommand(hz, self.catch_speed) if self.catch_speed else EasedCommand(hz, self.marks_time(robot))
        clock, shift = Clock(self.gait_hz, hz, Skid(robot)), []
        if self.clock_shift:
            clock = PacedClock(self.gait_hz, hz, Skid(robot), self.clock_shift)
            shift = [LastActions(len(actions), SCALAR)]
        eased.reported = clock.reported = bool(self.catch_speed or self.clock_shift)
        stride = Stride(moving, self.gait_hz, 1.1 * self.step_height, self.catch_up)
        balance = [Balance(moving, self.catch_up)] if is_biped(robot) else []
        return Observer(
            remembered=[Gyro(), Gravity(), joints, LastActions(0, actions)],
            current=[eased, Drift(hz, self.catch_up), clock, stride, *balance, *shift],
            history=self.history,
            estimate=Mirror.signs(1, -1),
        )

    def act(self, robot: Robot) -> Actuator:
        targets = MovingTargets(robot, without_held(robot, self.held)) if self.held else super().act(robot)
        return Paced(targets) if self.clock_shift else targets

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
            "gait": self._stepping_error(world, wanted_lift).mean(dim=1),
            "slip": (grounded * world.foot_vel[..., :2].norm(dim=2)).sum(dim=1),
            "upright": self._lean_error(world).square().sum(dim=1),
            "height": (world.base_height - (world.robot.standing_height - self.crouch * world.hip_height)).square(),
            "bounce": self._bounce(world).square(),
            "wobble": state.base_gyro[:, :2].square().sum(dim=1),
            "pose": (world.joint_angle - world.default_joint_pos).square().sum(dim=1),
            "smoothness": world.target_change.square().sum(dim=1),
            "jitter": world.target_jerk.square().sum(dim=1),
            "effort": torque_share.square().sum(dim=1),
            "limits": near_limits.clamp(min=0).sum(dim=1),
            "crossing": self._crossing(world),
        }
        alive = torch.full_like(world.age, self.weights.alive)
        return {"alive": alive} | {name: -getattr(self.weights, name) * cost for name, cost in costs.items()}

    def _stepping_error(self, world: World, lift: Tensor) -> Tensor:
        return (world.foot_height / self.step_height - lift).abs()

    def _lean_error(self, world: World) -> Tensor:
        return world.up[:, :2]

    def _bounce(self, world: World) -> Tensor:
        return world.state.base_vel[:, 2]

    def _crossing(self, world: World) -> Tensor:
        """Of the first two feet. Nothing else keeps a biped's legs apart, since they do not collide in training."""
        if not self.weights.crossing or len(world.robot.feet) < 2:
            return torch.zeros_like(world.age)
        apart = ((world.state.foot_pos[:, 0] - world.state.foot_pos[:, 1]) * world.left).sum(dim=1)
        usual = world.foot_rest_left[0] - world.foot_rest_left[1]
        return torch.relu(NEAREST_FEET * usual.abs() - apart * usual.sign())

    def _clock(self, world: World) -> Tensor:
        if world.reported_clock is not None:
            return hands_later(world.reported_clock, self.gait_hz * (1 / self.control_hz - STRIDE_LEAD_SECONDS))
        hands = clock_hands(world.age[:, None] * (self.gait_hz / self.control_hz), world.eased)
        return world.skid(hands, world.eased)
