"""The ways in which a real arm, its table and its cube differ from their description."""

from dataclasses import dataclass
from typing import Annotated

import torch

from robotrl.engines.protocol import Parameters
from robotrl.robots.scene import LARGEST_CUBE
from robotrl.settings import Bounds, NonNegative, Range
from robotrl.tasks.cameras.randomization import CameraRandomization
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import Delay, PositiveScale, Scale, Variation, draw_scales


@dataclass(frozen=True)
class ArmRandomization(Variation):
    """Each pair is a range, drawn from for each episode. A single number x means the range from -x to x."""

    cube_size: Annotated[Range, Bounds(0.005, LARGEST_CUBE)] = (0.022, 0.03)
    """Metres along an edge."""
    cube_mass: Annotated[Range, Bounds(0.001, 10)] = (0.01, 0.06)
    friction: PositiveScale = (0.4, 1.0)
    """Of the cube, the table and the fingers."""
    mass_scale: PositiveScale = (0.9, 1.1)
    """Multiplies every link's mass and inertia."""
    kp_scale: Scale = (0.4, 1.6)
    """Wide, since a servo's stiffness is known only roughly."""
    kd_scale: Scale = (0.5, 1.5)
    motor_strength: PositiveScale = (0.7, 1.1)
    """Multiplies each motor's torque and torque limit."""
    joint_friction_scale: Scale = (0.5, 2.0)
    armature_scale: PositiveScale = (0.8, 1.3)
    speed_scale: PositiveScale = (0.6, 1.0)
    """Multiplies each servo's top speed."""
    backlash_scale: Scale = (0.0, 1.2)
    command_delay: Delay = (0.0, 0.04)
    """Seconds from the policy to the servos."""
    object_delay: Delay = (0.0, 0.04)
    """Seconds from the cube to `object_pos`."""
    joint_pos_noise: NonNegative = 0.0015
    """Radians; noise is drawn at every step."""
    joint_pos_bias: NonNegative = 0.008
    object_noise: NonNegative = 0.002
    """Metres."""
    object_bias: NonNegative = 0.002
    camera: CameraRandomization = CameraRandomization()

    def draw(self, dice: Dice, rows: int, joints: int) -> Parameters:
        return Parameters(
            friction=dice.uniform(self.friction, rows),
            payload=torch.zeros(rows, device=dice.device),
            mass_scale=dice.uniform(self.mass_scale, rows),
            com_offset=torch.zeros(rows, 3, device=dice.device),
            cube_size=dice.uniform(self.cube_size, rows),
            cube_mass=dice.uniform(self.cube_mass, rows),
            **draw_scales(self, dice, rows, joints),
        )
