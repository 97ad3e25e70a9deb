"""The ways in which a real multirotor, its link and its air differ from their description."""

from dataclasses import dataclass
from typing import Annotated

from robotrl.engines.protocol import Parameters
from robotrl.robots.multirotor import Craft
from robotrl.settings import Bounds, NonNegative, Range
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import Delay, PositiveScale, Scale, Variation


@dataclass(frozen=True)
class FlightRandomization(Variation):
    """Each pair is a range, drawn from for each episode. A single number x means the range from -x to x."""

    mass_scale: PositiveScale = (0.94, 1.06)
    """Multiplies the mass and the inertia."""
    lag_scale: PositiveScale = (0.69, 1.231)
    """Multiplies the rotors' time constant: 0.09 to 0.16 s on the Crazyflie."""
    rotor_strength: PositiveScale = (0.97, 1.03)
    """Multiplies each rotor's thrust."""
    com_offset: Annotated[float, Bounds(0, 0.5)] = 0.01
    """By which the centre of mass moves along each axis, as a share of the arm."""
    drag_scale: Scale = (0.7, 1.3)
    wind: NonNegative = 0.5
    """Metres per second along each axis, steady."""
    command_delay: Delay = (0.0, 0.01)
    """Seconds from the policy to the rotors."""
    link_delay: Delay = (0.0, 0.09)
    """For body rates: further seconds, to the policy and back, of a radio or MAVLink. Leave a margin."""
    rate_gain_scale: Annotated[Range, Bounds(0, 2, low_excluded=True)] = (0.6, 1.3)
    """For body rates: multiplies the gains of the autopilot's rate loop."""
    flow_drift: NonNegative = 0.0
    """Metres per second by which an optical-flow estimate is wrong along x and y, so that its position drifts."""
    position_noise: NonNegative = 0.002
    """Metres; noise is drawn at every step."""
    velocity_noise: NonNegative = 0.02
    tilt_noise: NonNegative = 0.005
    gyro_noise: NonNegative = 0.03

    def draw(self, dice: Dice, rows: int, craft: Craft) -> Parameters:
        return Parameters.of_multirotor(
            dice.uniform(self.rotor_strength, rows, craft.rotors),
            com_offset=dice.within(self.com_offset * craft.arm, rows, 3),
            wind=dice.within(self.wind, rows, 3),
            **{name: dice.uniform(getattr(self, name), rows) for name in ("mass_scale", "lag_scale", "drag_scale")},
        )
