"""Settings that grow with the robot: `step_height: Annotated[Positive, LENGTH]`.

Under one gravity, motions are alike when times and speeds go as the square root of length (equal Froude numbers).
"""

import dataclasses
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from robotrl.robots.size import Size
from robotrl.settings import Bounds

T = TypeVar("T")


@dataclass(frozen=True)
class Dimension:
    """The powers of the robot's `Size` that a setting goes by."""

    length: float = 0
    mass: float = 0
    pace: float = 0

    def factor(self, size: Size) -> float:
        return size.length**self.length * size.mass**self.mass * size.pace**self.pace

    def per(self, power: float = 1) -> "Dimension":
        """That of the weight on a cost which is this quantity to that power."""
        return Dimension(-power * self.length, -power * self.mass, -power * self.pace)


LENGTH, MASS, SPEED, RATE = Dimension(length=1), Dimension(mass=1), Dimension(length=0.5), Dimension(length=-0.5)
# For what the robot's own motors must keep up with.
PACED_SPEED, PACED_RATE = Dimension(length=0.5, pace=1), Dimension(length=-0.5, pace=1)
PACED_TIME = PACED_RATE.per()


def scaled(settings: T, size: Size, usual: float = 1) -> T:
    """A dataclass of settings for a robot of that size, to three digits and within each setting's bounds.

    A dimension on a group of settings is the `usual` factor of all in it that are not counts.
    """
    given: Any = settings
    hints, changes = get_type_hints(type(settings), include_extras=True), {}
    for field in dataclasses.fields(given):
        value, marks = getattr(settings, field.name), getattr(hints[field.name], "__metadata__", ())
        factor = next((mark.factor(size) for mark in marks if isinstance(mark, Dimension)), usual)
        if dataclasses.is_dataclass(value):
            changes[field.name] = scaled(value, size, factor)
        elif factor != 1 and not (usual != 1 and type(value) in (int, bool)):
            changes[field.name] = _times(value, factor, [mark for mark in marks if isinstance(mark, Bounds)])
    return dataclasses.replace(given, **changes)


def _times(value: Any, factor: float, bounds: list[Bounds]) -> Any:
    if isinstance(value, tuple):
        return tuple(_times(end, factor, bounds) for end in value)
    value = float(f"{value * factor:.3g}")
    for bound in bounds:
        value = float(min(max(value, bound.low), bound.high))
    return value
