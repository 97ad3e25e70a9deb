"""Terms for walking: a clock, the ground lost against the command, and a rough stride for the network to correct."""

import math
from dataclasses import dataclass
from typing import Annotated

import mujoco
import numpy as np
import torch
from torch import Tensor

from robotrl.networks.observe import Part, Signals, Term
from robotrl.robots.description import Robot
from robotrl.robots.shapes import most_contacts
from robotrl.robots.size import hip_height, leg_joints, wheeled_feet
from robotrl.robots.symmetry import SCALAR, TWIST, Mirror, find_symmetry
from robotrl.runtime.signals import Array
from robotrl.settings import Bounds, Checked, NonNegative

STANDING_COMMAND = 0.05  # a velocity command shorter than this means "stand still"
COMMAND_SECONDS = 0.2  # time constant with which a new command is taken up
FADE_IN_SECONDS = 0.15  # of the steps
FADE_OUT_SECONDS = 0.35  # after as long again of full steps, with which the robot catches itself
DRIFT_SECONDS, LARGEST_DRIFT, DRIFT_GAIN = 1.2, 0.13, 1.2
FASTEST_UNWINDING = 10.0  # 1/s
CATCH_SECONDS = 0.06  # in which a standing robot that has been pushed gets to full steps
SIDEWAYS_SHARE = 0.5  # of its sideways speed counts towards that: its feet are apart, and it sways as it steps
STRIDE_LEAD_SECONDS = 0.05  # joints follow their targets about this late
FULL_STEP_SKID = 0.1  # m/s across its wheels, from which a robot on wheels takes full steps
LEVEL_WEIGHT = 0.4  # hip heights of a sole's travel that count as much as a radian of its tilt


@dataclass(frozen=True)
class CatchUp(Checked):
    """How a robot makes up the ground that it has lost against its command."""

    seconds: Annotated[float, Bounds(0.1, 100)] = DRIFT_SECONDS
    """Old drift is forgotten with this time constant."""
    largest: NonNegative = LARGEST_DRIFT
    """Metres or radians that are remembered at most: a robot that is held back must not wind up."""
    gain: NonNegative = DRIFT_GAIN
    """Per second: the rate at which it is made up."""
    unwind: NonNegative = 0.0
    """Per second, for each m/s or rad/s of a new command not yet taken up: gathering speed is no lost ground."""


USUAL_CATCH_UP = CatchUp()


def ease(eased: Tensor, command: Tensor, seconds: float, marks_time: bool = False) -> Tensor:
    """The next [N, 4]: the command, smoothed, and a charge that fills while moving and drains while standing.

    A robot that `marks_time` goes on stepping at a zero command.
    """
    twist = torch.lerp(eased[:, :3], command, min(1.0, seconds / COMMAND_SECONDS))
    moving = (command * command).sum(dim=1, keepdim=True) > (-1 if marks_time else STANDING_COMMAND**2)
    charge = eased[:, 3:] + torch.where(moving, seconds / FADE_IN_SECONDS, -seconds / FADE_OUT_SECONDS)
    return torch.cat([twist, charge.clamp(0, 2)], dim=1)


def stepping(eased: Tensor) -> Tensor:
    """[N, 1], from 0 for standing to 1 for full steps."""
    return eased[:, 3:].clamp(max=1)


def clock_hands(phase: Tensor, eased: Tensor) -> Tensor:
    angle = 2 * torch.pi * phase
    return torch.cat([angle.sin(), angle.cos()], dim=1) * stepping(eased)


def hands_later(hands: Tensor, cycles: float) -> Tensor:
    sine, cosine = math.sin(2 * math.pi * cycles), math.cos(2 * math.pi * cycles)
    return torch.stack([hands[:, 0] * cosine + hands[:, 1] * sine, hands[:, 1] * cosine - hands[:, 0] * sine], dim=1)


def add_drift(
    drift: Tensor, eased: Tensor, twist: Tensor, seconds: float, catch_up: CatchUp = USUAL_CATCH_UP
) -> Tensor:
    kept = drift * (1 - seconds / catch_up.seconds)
    return (kept + seconds * (eased[:, :3] - twist)).clamp(-catch_up.largest, catch_up.largest) * stepping(eased)


def unwound(drift: Tensor, command: Tensor, eased: Tensor, seconds: float, catch_up: CatchUp) -> Tensor:
    if not catch_up.unwind:
        return drift
    rate = (catch_up.unwind * (command - eased[:, :3]).abs()).clamp(max=min(FASTEST_UNWINDING, 1 / seconds))
    return drift * (1 - seconds * rate)


def wanted_twist(eased: Tensor, drift: Tensor, catch_up: CatchUp = USUAL_CATCH_UP) -> Tensor:
    return eased[:, :3] + catch_up.gain * drift


def swing_signs(robot: Robot) -> Array:
    """A foot swings while its sign times the clock's sine is positive.

    Neighbouring feet alternate, which is a trot on four legs, a walk on two and a tripod gait on six.
    """
    forward, left = robot.foot_rest_pos[:, 0], robot.foot_rest_pos[:, 1] > 0
    feet_ahead = ((left[:, None] == left) & (forward[:, None] < forward)).sum(axis=1)
    return (-1.0) ** (feet_ahead + left)


class Skid(Part):
    """Shortens the clock's hands: on wheels, a robot steps only as far as they would have to skid."""

    across: Tensor  # [3, feet]: each wheel's speed along its axle, for each unit of command

    def __init__(self, robot: Robot) -> None:
        super().__init__()
        self.rolls = bool(wheeled_feet(robot).all())
        ahead = robot.foot_rest_pos[:, 0] - robot.foot_rest_pos[:, 0].mean()
        across = np.array([0 * ahead, 0 * ahead + 1, ahead]) / (FULL_STEP_SKID * len(ahead))
        self.constant("across", across * (len(ahead) > 2))  # two wheels balance, and neither can be lifted

    def forward(self, hands: Tensor, eased: Tensor) -> Tensor:
        if not self.rolls:
            return hands
        return hands * (eased[:, :3] @ self.across).abs().sum(dim=1, keepdim=True).clamp(max=1)


class EasedCommand(Term):
    """The velocity command without its jumps, which would jolt the motors or topple a robot told to stop at speed."""

    signals = ("velocity_command",)
    provides = "eased"
    memory_size = 4
    mirror = TWIST + SCALAR

    def __init__(self, control_hz: float, marks_time: bool = False) -> None:
        super().__init__()
        self.period, self.marks_time = 1 / control_hz, marks_time

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return ease(memory, signals["velocity_command"], self.period, self.marks_time)

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        return signals["eased"]


class CatchingCommand(EasedCommand):
    """A standing robot also steps while, by its own estimate, it moves faster than `catch_speed`."""

    axes: Tensor
    refill: Tensor

    def __init__(self, control_hz: float, catch_speed: float) -> None:
        super().__init__(control_hz)
        self.constant("axes", np.array([1, SIDEWAYS_SHARE]) / catch_speed)
        self.constant("refill", [0, 0, 0, self.period / CATCH_SECONDS + self.period / FADE_OUT_SECONDS])

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        speed = signals["last_estimate"] * self.axes
        pushed = (speed * speed).sum(dim=1, keepdim=True) > 1
        return super().forward(signals, memory + pushed.float() * self.refill)


class Clock(Term):
    """Sine and cosine of the gait's phase, a little ahead; zeros while the robot stands."""

    provides = "clock"
    memory_size = 1
    mirror = Mirror.signs(-1, -1)  # the mirror image is half a cycle on

    def __init__(self, gait_hz: float, control_hz: float, skid: Skid | None = None) -> None:
        super().__init__()
        self.skid = skid
        self.cycles_per_step, self.lead = gait_hz / control_hz, gait_hz * STRIDE_LEAD_SECONDS

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        hands = clock_hands(memory + self.lead, signals["eased"])
        return hands if self.skid is None else self.skid(hands, signals["eased"])

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        phase = memory + self.cycles_per_step
        return phase - phase.floor()


class Drift(Term):
    """How far the robot has lately fallen behind its command, by its gyro and its own estimate of its speed.

    It lets the policy correct steady errors that it never met in training, as an integral term does.
    """

    signals = ("imu_gyro", "velocity_command")
    provides = "drift"
    memory_size = 3
    mirror = TWIST

    def __init__(self, control_hz: float, catch_up: CatchUp = USUAL_CATCH_UP) -> None:
        super().__init__()
        self.period, self.catch_up = 1 / control_hz, catch_up

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        return memory

    def remember(self, signals: Signals, memory: Tensor) -> Tensor:
        twist = torch.cat([signals["last_estimate"], signals["imu_gyro"][:, 2:]], dim=1)
        memory = unwound(memory, signals["velocity_command"], signals["eased"], self.period, self.catch_up)
        return add_drift(memory, signals["eased"], twist, self.period, self.catch_up)


class Stride(Term):
    """Joint offsets that lift, swing and load the feet in time with the clock, from the robot's own kinematics.

    They are far from a gait, but without them PPO spends its first millions of samples standing still.
    """

    provides = "joint_offset"
    swing_sign: Tensor  # [feet]
    lift: Tensor  # [feet, joints]
    reach: Tensor  # [3, joints], for each unit of command
    press: Tensor  # [joints]
    press_shift: Tensor  # [joints]
    roll: Tensor  # [3, joints]: the wheels' speeds, for each unit of command

    def __init__(self, robot: Robot, gait_hz: float, step_height: float, catch_up: CatchUp = USUAL_CATCH_UP) -> None:
        super().__init__()
        self.mirror, self.catch_up = find_symmetry(robot).joints, catch_up
        signs, jacobian, inverse = swing_signs(robot), _foot_jacobian(robot), foot_motions(robot)[..., :3]
        place_speed = np.zeros((3, len(signs), 3))  # of each foot's place under the body, for each unit of command
        place_speed[0, :, 0] = place_speed[1, :, 1] = 1
        place_speed[2, :, 0], place_speed[2, :, 1] = -robot.foot_rest_pos[:, 1], robot.foot_rest_pos[:, 0]
        roll = np.zeros((3, len(robot.joints)))
        for foot in np.flatnonzero(wheeled_feet(robot)):  # a wheel rolls as far as it can, and steps the rest
            axle = leg_joints(robot)[foot][-1]
            wheel, ahead = robot.joint_ids.tolist().index(axle), np.cross(robot.rest.xaxis[axle], (0, 0, 1))
            roll[:, wheel] = place_speed[:, foot] @ ahead / robot.wheel_radius[wheel]
            place_speed[:, foot] -= np.outer(place_speed[:, foot] @ ahead, ahead)
        # A foot is down for half a cycle, so it goes a quarter of a cycle's travel to either side of its place.
        reach = -signs[:, None] * place_speed / (4 * gait_hz)
        # Half of what would hold the body up: with all of it, the untrained robot hops and tips.
        load = 0.5 * robot.model.body_mass.sum() * np.linalg.norm(robot.model.opt.gravity) / len(signs)
        press = -load * jacobian[:, 2] / np.where(robot.kp > 0, robot.kp, np.inf)
        self.constant("swing_sign", signs)
        self.constant("lift", step_height * inverse[:, :, 2].T)
        self.constant("reach", np.einsum("jfx,cfx->cj", inverse, reach))
        self.constant("press", press.sum(axis=0))
        self.constant("press_shift", -signs @ press)
        self.constant("roll", roll)
        self.rolls = bool(roll.any())

    def forward(self, signals: Signals, memory: Tensor) -> Tensor:
        sine, cosine = signals["clock"][:, :1], signals["clock"][:, 1:]
        twist = wanted_twist(signals["eased"], signals["drift"], self.catch_up)
        lifting = torch.relu(sine * self.swing_sign) @ self.lift
        offset = lifting + (cosine * twist) @ self.reach + self.press + (2 * sine).clamp(-1, 1) * self.press_shift
        return offset + twist @ self.roll if self.rolls else offset


def foot_motions(robot: Robot) -> Array:
    """[joints, feet, 6]: the joints' travel for a metre of each foot along x, y and z, and for a radian about them."""
    inverse = np.linalg.pinv(_foot_jacobian(robot).reshape(-1, len(robot.joints)), rcond=0.05)
    return inverse.reshape(len(robot.joints), -1, 6) * np.repeat([1, LEVEL_WEIGHT * hip_height(robot)], 3)


def _foot_jacobian(robot: Robot) -> Array:
    """[feet, 6, joints], in the default pose: how each foot moves and, if it has a flat sole, how it tilts."""
    model, jacobian = robot.model, np.zeros((len(robot.feet), 6, robot.model.nv))
    for rows, geoms, centre, rolls in zip(
        jacobian, robot.foot_geoms, robot.foot_rest_pos, wheeled_feet(robot), strict=True
    ):
        mujoco.mj_jac(model, robot.rest, rows[:3], rows[3:], centre, model.geom_bodyid[geoms[0]])
        rows[3:] *= LEVEL_WEIGHT * hip_height(robot) * (most_contacts(model, geoms) > 2 and not rolls)
    return robot.linkage.by_motor(jacobian) * ~robot.is_wheel
