"""The ways in which a real drone of a swarm, and what it hears of the others, differ from their description."""

from dataclasses import dataclass

from robotrl.settings import NonNegative
from robotrl.tasks.flight.randomization import FlightRandomization
from robotrl.tasks.randomization import Delay


@dataclass(frozen=True)
class SwarmRandomization(FlightRandomization):
    """Each pair is a range, drawn from for each episode. A single number x means the range from -x to x."""

    neighbor_delay: Delay = (0.0, 0.12)
    """Seconds by which the others hear late of a drone."""
    neighbor_noise: NonNegative = 0.02
    """Metres, in the position that they hear."""
    neighbor_velocity_noise: NonNegative = 0.05
