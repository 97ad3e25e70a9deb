"""The ways in which a real wheeled robot, its odometry and its lidar differ from their description."""

from dataclasses import dataclass
from typing import Annotated

import torch

from robotrl.engines.protocol import Parameters
from robotrl.settings import Bounds, Fraction, NonNegative
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import Delay, PositiveScale, Variation


@dataclass(frozen=True)
class DriveRandomization(Variation):
    """Each pair is a range, drawn from for each episode. A single number x means the range from -x to x."""

    friction: PositiveScale = (0.5, 1.0)
    """Between the wheels and the floor. With less, they slip more."""
    kd_scale: PositiveScale = (0.6, 1.6)
    """Multiplies each wheel's gain, and so divides its lag."""
    command_delay: Delay = (0.0, 0.15)
    """Seconds from the policy to the wheels."""
    distance_error: Annotated[float, Bounds(0, 0.5)] = 0.01
    """The share by which odometry misjudges what the wheels roll."""
    heading_drift: NonNegative = 0.001
    """Radians per second by which odometry's heading, which is the IMU's, drifts."""
    origin: Annotated[float, Bounds(0, 1000)] = 100.0
    """Metres along each axis by which odometry starts from its origin, at any heading."""
    range_noise: NonNegative = 0.015
    """Metres; noise is drawn at every step."""
    dropped_beams: Fraction = 0.02
    """The share of beams whose whole sector gives no return."""
    speed_noise: NonNegative = 0.01
    gyro_noise: NonNegative = 0.02
    neighbor_noise: NonNegative = 0.03
    """Metres, and metres per second."""

    def draw(self, dice: Dice, rows: int, joints: int) -> Parameters:
        gains = dice.uniform(self.kd_scale, rows, joints)
        ones, zeros = torch.ones_like(gains), gains.new_zeros(rows, 3)
        same = dict.fromkeys(("kp_scale", "motor_strength", "joint_friction_scale", "armature_scale"), ones)
        friction = dice.uniform(self.friction, rows)
        return Parameters(
            friction, payload=zeros[:, 0], mass_scale=ones[:, 0], com_offset=zeros, kd_scale=gains, **same
        )
