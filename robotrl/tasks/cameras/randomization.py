"""The ways in which a real camera, and what it sees, differ from their description."""

from dataclasses import dataclass
from typing import Annotated

from robotrl.settings import Bounds, Checked, Fraction, NonNegative, Range
from robotrl.tasks.randomization import Delay, PositiveScale
from robotrl.tasks.scaling import LENGTH

Shares = Annotated[Range, Bounds(0, 1)]


@dataclass(frozen=True)
class CameraRandomization(Checked):
    """For a policy that reads pictures. The settings are read as the others are."""

    pos: Annotated[NonNegative, LENGTH] = 0.01
    """Metres along each axis."""
    turn_deg: Annotated[float, Bounds(0, 45)] = 1.5
    """About each axis."""
    zoom: PositiveScale = (0.97, 1.03)
    delay: Delay = (0.0, 0.06)
    """Seconds from the scene to the policy."""
    colour: Fraction = 0.15
    """Added to the red, green and blue of the arm and of the cube."""
    table_grey: Shares = (0.2, 0.9)
    table_colour: Fraction = 0.12
    """Added to the red, green and blue of that grey."""
    light_slant: NonNegative = 1.0
    """How far the lamp moves to each side, for a height of 1."""
    ambient: Shares = (0.3, 0.8)
    """The share of the light that comes from everywhere."""
    exposure: PositiveScale = (0.7, 1.2)
    tint: Fraction = 0.08
    """Of the exposure, for each of red, green and blue."""
    blotches: Fraction = 0.15
    """Of the exposure, in smooth patches across the picture."""
    noise: Shares = (0.0, 0.04)
    """The most that is added to a pixel's red, green or blue, at every step."""
    depth_noise: NonNegative = 0.005
    """Of a pixel's depth, at every step."""
    depth_holes: Fraction = 0.01
    """The share of pixels that have no depth, at every step."""
