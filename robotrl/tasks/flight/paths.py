"""Where a goal goes: along each axis, a sum of sine waves.

Paths are tensors [rows, 3, WAVES, 3]: the amplitude, frequency and phase of each wave along each axis.
"""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from robotrl.settings import Checked, Fraction, NonNegative, Positive
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import Delay

WAVES = 2
FREQUENCIES = (0.4, 2.8)  # rad/s
VERTICAL_SHARE = 0.4  # of the horizontal motion
HIGHEST_WAVE = 0.4  # metres, so that a goal stays clear of the ground
STILL_SHARE = 0.15  # of random paths
EIGHT_SIZE, EIGHT_SECONDS = (2.0, 1.0), 5.5


@dataclass(frozen=True)
class Motion(Checked):
    path: Literal["random", "eight", "still"] = "random"
    """Random waves; the 2 m by 1 m figure-eight in 5.5 s, from its crossing; or none."""
    speed: Positive = 1.6
    """The most that the larger wave of a random path has along an axis, in m/s."""
    acceleration: Positive = 3.2
    """Likewise, in m/s²."""
    ramp_seconds: NonNegative = 0.0
    """In which the goal gathers speed at the start."""
    flying_start_share: Fraction = 0.6
    """Of starts, in which the vehicle already has the goal's velocity."""
    slow_share: Fraction = 0.25
    """Of episodes, in which the policy is told the goal's velocity only every `slow_interval` seconds."""
    slow_interval: Delay = (0.03, 0.11)

    def draw(self, dice: Dice, rows: int) -> Tensor:
        if self.path == "random":
            return self._random(dice, rows)
        path = torch.zeros(rows, 3, WAVES, 3, device=dice.device)
        for axis, size in enumerate(EIGHT_SIZE if self.path == "eight" else ()):
            path[:, 0, 0, axis], path[:, 1, 0, axis] = size / 2, (axis + 1) * 2 * math.pi / EIGHT_SECONDS
        return path

    def _random(self, dice: Dice, rows: int) -> Tensor:
        frequency = dice.uniform(FREQUENCIES, rows, WAVES, 3)
        largest = (self.acceleration / frequency).clamp(max=self.speed) / frequency
        amplitude = largest * dice.uniform((0, 1), rows, WAVES, 3) * ~dice.chance(STILL_SHARE, rows, 1, 1)
        amplitude[:, 1:] /= 2
        amplitude[..., 2] = (VERTICAL_SHARE * amplitude[..., 2]).clamp(max=HIGHEST_WAVE)
        return torch.stack([amplitude, frequency, dice.within(math.pi, rows, WAVES, 3)], dim=1)


def follow(path: Tensor, seconds: Tensor | float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The position, velocity, acceleration and jerk. `seconds` is a number or [rows, 1, 1]."""
    amplitude, frequency, phase = path.unbind(dim=1)
    angle, falling = frequency * seconds + phase, -frequency.square()
    position, velocity = amplitude * angle.sin(), amplitude * frequency * angle.cos()
    return position.sum(dim=1), velocity.sum(dim=1), (falling * position).sum(dim=1), (falling * velocity).sum(dim=1)
