"""One turn of a lidar, as it came."""

from typing import NamedTuple

from robotrl.runtime.mobility import Mounting
from robotrl.runtime.signals import Array


class Laser(NamedTuple):
    """A range of +inf or 0 met nothing, one of -inf is too close to measure, and NaN was not measured."""

    angles: Array  # radians in the lidar's own frame, in any order and at any spacing
    ranges: Array  # metres
    nearest: float  # that it can measure
    farthest: float
    arrived: float  # by `Setup.clock`; it tells one scan from the next
    sweep: float = 0.0  # seconds that the turn took
    mounting: Mounting | str = Mounting()  # or why it is not known
