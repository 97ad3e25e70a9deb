"""The ways in which a real robot differs from its description."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated

from torch import Tensor

from robotrl.engines.protocol import Parameters
from robotrl.robots.description import Robot
from robotrl.robots.size import size_of
from robotrl.settings import Bounds, Checked, NonNegative, Positive, Range
from robotrl.tasks.dice import Dice
from robotrl.tasks.scaling import LENGTH, MASS, SPEED, scaled

Scale = Annotated[Range, Bounds(0, 100)]
PositiveScale = Annotated[Range, Bounds(0, 100, low_excluded=True)]
Delay = Annotated[Range, Bounds(0, 0.5)]


@dataclass(frozen=True)
class Variation(Checked):
    """Each kind of robot has its own randomisation, which derives from this."""

    def harmless(self) -> "Variation":
        """Without what only some robots can bear."""
        return self

    def scaled_to(self, robot: Robot) -> "Variation":
        return scaled(self, size_of(robot))


def draw_scales(settings: Variation, dice: Dice, rows: int, joints: int) -> dict[str, Tensor]:
    """The `Parameters` of each joint, from the settings of the same names."""
    names = ("kp_scale", "kd_scale", "motor_strength", "joint_friction_scale", "armature_scale")
    return {name: dice.uniform(getattr(settings, name), rows, joints) for name in names}


@dataclass(frozen=True)
class Randomization(Variation):
    """Each pair is a range, drawn from for each episode. A single number x means the range from -x to x."""

    friction: PositiveScale = (0.3, 1.0)
    """Between the feet and the floor."""
    payload: Annotated[Range, Bounds(-1000, 1000), MASS] = (-0.5, 2.5)
    """Kilograms added to the base."""
    mass_scale: PositiveScale = (0.95, 1.05)
    """Multiplies every link's mass and inertia."""
    com_offset: Annotated[NonNegative, LENGTH] = 0.02
    """Metres by which the base's centre of mass moves along each axis."""
    kp_scale: Scale = (0.9, 1.1)
    kd_scale: Scale = (0.8, 1.2)
    motor_strength: PositiveScale = (0.9, 1.1)
    """Multiplies each motor's torque and torque limit."""
    joint_friction_scale: Scale = (0.25, 2.0)
    armature_scale: PositiveScale = (0.7, 2.0)
    command_delay: Delay = (0.0, 0.022)
    """Seconds from the policy to the motors."""
    sensor_delay: Delay = (0.0, 0.005)
    """Seconds from the sensors to the policy."""
    joint_pos_noise: NonNegative = 0.005
    """Radians; noise is drawn at every step."""
    joint_vel_noise: NonNegative = 0.5
    gyro_noise: NonNegative = 0.1
    tilt_noise: NonNegative = 0.02
    joint_pos_bias: NonNegative = 0.015
    gyro_bias: NonNegative = 0.02
    tilt_bias: NonNegative = 0.02
    shove_speed: Annotated[Scale, SPEED] = (0.3, 0.65)
    """Metres per second added to the base, in any horizontal direction."""
    shove_seconds: Positive = 1.2
    """Mean time between shoves."""

    def harmless(self) -> "Randomization":
        return dataclasses.replace(self, payload=(0, 0))

    def scaled_to(self, robot: Robot) -> "Randomization":
        """The base itself may be light, with the trunk's mass in links that are fixed to it."""
        sized, base_mass = scaled(self, size_of(robot)), float(robot.model.body_mass[robot.model.jnt_bodyid[0]])
        lightest = max(sized.payload[0], -float(f"{base_mass / 2:.2g}"))
        return dataclasses.replace(sized, payload=(lightest, max(lightest, sized.payload[1])))

    def draw(self, dice: Dice, rows: int, joints: int) -> Parameters:
        return Parameters(
            friction=dice.uniform(self.friction, rows),
            payload=dice.uniform(self.payload, rows),
            mass_scale=dice.uniform(self.mass_scale, rows),
            com_offset=dice.within(self.com_offset, rows, 3),
            **draw_scales(self, dice, rows, joints),
        )


NO_RANDOMIZATION = Randomization(
    friction=(1, 1),
    payload=(0, 0),
    mass_scale=(1, 1),
    com_offset=0,
    kp_scale=(1, 1),
    kd_scale=(1, 1),
    motor_strength=(1, 1),
    joint_friction_scale=(1, 1),
    armature_scale=(1, 1),
    command_delay=(0, 0),
    sensor_delay=(0, 0),
    joint_pos_noise=0,
    joint_vel_noise=0,
    gyro_noise=0,
    tilt_noise=0,
    joint_pos_bias=0,
    gyro_bias=0,
    tilt_bias=0,
    shove_speed=(0, 0),
)
