"""Where a goal goes: along each axis, a sum of sine waves."""

import math

import torch
from torch import Tensor

from robotrl.tasks.dice import Dice

WAVES = 2
FREQUENCIES = (0.4, 2.8)  # rad/s
VERTICAL_SHARE = 0.4  # of the horizontal motion
STILL_SHARE = 0.15  # of the paths
EIGHT_SIZE, EIGHT_SECONDS = (2.0, 1.0), 5.5

# Paths are tensors [rows, 3, WAVES, 3]: the amplitude, frequency and phase of each wave along each axis.


def still(dice: Dice, rows: int) -> Tensor:
    return torch.zeros(rows, 3, WAVES, 3, device=dice.device)


def wandering(dice: Dice, rows: int, speed: float, acceleration: float) -> Tensor:
    """No wave is faster than `speed`, or accelerates by more than `acceleration`."""
    frequency = dice.uniform(FREQUENCIES, rows, WAVES, 3)
    amplitude = (acceleration / frequency).clamp(max=speed) / frequency * dice.uniform((0, 1), rows, WAVES, 3)
    amplitude[:, 1] *= 0.5
    amplitude[..., 2] = (VERTICAL_SHARE * amplitude[..., 2]).clamp(max=VERTICAL_SHARE)
    amplitude *= ~dice.chance(STILL_SHARE, rows, 1, 1)
    return torch.stack([amplitude, frequency, dice.within(math.pi, rows, WAVES, 3)], dim=1)


def eight(dice: Dice, rows: int) -> Tensor:
    """It begins at its crossing, where it is fastest."""
    path = still(dice, rows)
    for axis, size in enumerate(EIGHT_SIZE):
        path[:, 0, 0, axis], path[:, 1, 0, axis] = size / 2, (axis + 1) * 2 * math.pi / EIGHT_SECONDS
    return path


def follow(path: Tensor, seconds: Tensor | float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The position, velocity, acceleration and jerk. `seconds` is a number or [rows, 1, 1]."""
    amplitude, frequency, phase = path.unbind(dim=1)
    angle, falling = frequency * seconds + phase, -frequency.square()
    position, velocity = amplitude * angle.sin(), amplitude * frequency * angle.cos()
    return position.sum(dim=1), velocity.sum(dim=1), (falling * position).sum(dim=1), (falling * velocity).sum(dim=1)
