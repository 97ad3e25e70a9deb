"""What rough ground is made of."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated

from robotrl.errors import InputError
from robotrl.settings import Bounds, Checked, Fraction, NonNegative
from robotrl.tasks.scaling import LENGTH


@dataclass(frozen=True)
class Mix(Checked):
    """The worlds are shared among the kinds of ground in these proportions."""

    flat: NonNegative = 0.25
    soft: NonNegative = 0.05
    bumps: NonNegative = 0.1
    slopes: NonNegative = 0.1
    stairs: NonNegative = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(dataclasses.astuple(self)):
            raise InputError("terrain.mix must give a share to some kind of ground")


KINDS = tuple(field.name for field in dataclasses.fields(Mix))
FLAT, SOFT, BUMPS, SLOPES, STAIRS = range(len(KINDS))


@dataclass(frozen=True)
class Terrain(Checked):
    """Each size is the largest, which a world meets at level 1."""

    mix: Mix = Mix()
    soft: Annotated[float, Bounds(0, 0.5), LENGTH] = 0.02
    """Metres that the robot sinks in while it stands."""
    bumps: Annotated[float, Bounds(0, 2), LENGTH] = 0.1
    """Metres from the lowest to the highest."""
    slopes: Annotated[float, Bounds(0, 40)] = 27.0
    """Degrees."""
    stairs: Annotated[float, Bounds(0, 2), LENGTH] = 0.2
    """Metres that a step rises."""
    tread: Annotated[float, Bounds(0.02, 5), LENGTH] = 0.27
    """Metres from a step to the next, and across a bump."""
    first_level: Fraction = 0.7
    """Worlds start at levels from half of this up to it."""
    level_step: Fraction = 0.08
    """After an episode, a world goes up so far if it kept up with its commands, and down if it fell or stuck."""

    @property
    def largest(self) -> tuple[float, ...]:
        """For each of the `KINDS`."""
        return tuple(getattr(self, kind, 0.0) for kind in KINDS)
