"""How a flight begins."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from robotrl.engines.protocol import Pose
from robotrl.robots.multirotor import Craft
from robotrl.settings import Bounds, Checked, Fraction, NonNegative, Positive, Range
from robotrl.tasks.dice import Dice

LOWEST_START = 0.3  # metres above the ground, for a start in the air
GROUND_GOALS = (0.2, 0.7)  # metres above the ground


@dataclass(frozen=True)
class Starts(Checked):
    """Any heading. A single number x means the range from -x to x, along each axis."""

    height: Positive = 1.5
    """Of the goal, in metres."""
    distance: Annotated[Range, Bounds(0, 100)] = (0.0, 0.3)
    """From the goal, in any direction."""
    far_share: Fraction = 0.15
    """Of starts, which are `far_distance` farther away."""
    far_distance: NonNegative = 1.2
    tilt: Annotated[Range, Bounds(0, math.pi)] = (0.0, 0.65)
    speed: NonNegative = 0.5
    spin: NonNegative = 1.0
    """Radians per second."""
    ground_share: Fraction = 0.15
    """Of starts, which are on the ground, below the goal and with the rotors stopped."""

    def draw(self, dice: Dice, rows: int, craft: Craft, hover_speed: Tensor) -> tuple[Pose, Tensor, Tensor]:
        """The pose, the goal, and 1 for a start in the air."""
        aloft = (~dice.chance(self.ground_share, rows, 1)).float()
        goal = torch.zeros(rows, 3, device=dice.device)
        goal[:, 2:] = dice.uniform(GROUND_GOALS, rows, 1) * (1 - aloft) + self.height * aloft
        distance = dice.uniform(self.distance, rows, 1) + self.far_distance * dice.chance(self.far_share, rows, 1)
        pos = goal + torch.nn.functional.normalize(dice.within(1, rows, 3)) * distance
        pos[:, 2].clamp_(min=LOWEST_START)
        pos *= aloft
        pos[:, 2] += craft.standing_height
        goal[:, 2] += craft.standing_height

        # Turned by twice `heading`, and tilted towards any side.
        angles = torch.cat([dice.uniform(self.tilt, rows, 1) * aloft / 2, dice.within(math.pi, rows, 2)], dim=1)
        (upright, *cosines), (tilted, *sines) = angles.cos().T, angles.sin().T
        quat = torch.stack([upright * cosines[0], tilted * cosines[1], tilted * sines[1], upright * sines[0]], dim=1)
        vel, gyro = dice.within(self.speed, rows, 3) * aloft, dice.within(self.spin, rows, 3) * aloft
        return Pose(pos, quat, vel, gyro, pos[:, :0], pos[:, :0], rotor_speed=hover_speed * aloft), goal, aloft
