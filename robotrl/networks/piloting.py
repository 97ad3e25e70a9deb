"""Flying by velocities: the network corrects the one that leads straight to the goal, and reflexes bring it about.

The network then spends no samples on learning to fly, and its exploration cannot overturn the vehicle.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.networks.act import Actuator
from robotrl.networks.flight import SPANS, FlightActuator, Modelled, cut
from robotrl.networks.observe import Signals
from robotrl.robots.symmetry import VECTOR
from robotrl.runtime.manifest import GRAVITY

# With these gains a linear model of the loop is stable for delays of 0 to 100 ms, on the Crazyflie and on the x500.
SPEED_RATE, TILT_RATE = 2.5, 6.0  # per second
RATE_LEAD, THRUST_LEAD = 0.75, 0.7  # of the body rates that are still on their way, and of the thrust yet to come
LARGEST_PULL, LARGEST_CLIMB = 0.55 * GRAVITY, 0.35 * GRAVITY  # m/s²
LARGEST_RATE = 0.36  # of the vehicle's; more would saturate slow rotors, and then the loop swings ever wider
CORRECTION = (1.5, 1.5, 0.5)  # what an action of 1 adds along the course, across it and upwards, in cruising speeds
FASTEST = 1.25  # cruising speeds


class Course(NamedTuple):
    """A horizontal direction, as the frame whose x lies along it and whose z is up. Each is [1, worlds]."""

    cos: Tensor
    sin: Tensor

    def seen(self, vectors: Tensor) -> Tensor:
        """From the world's frame. `vectors` is [any, 2 or 3, worlds], along which torch works fastest."""
        x, y, *z = vectors.split(1, dim=1)
        return torch.cat([self.cos * x + self.sin * y, self.cos * y - self.sin * x, *z], dim=1)


def situation(course: Course, say: Tensor, straight: Tensor, vel: Tensor, model: Modelled) -> Tensor:
    """All that a `Pilot` needs besides the action, which counts by the share `say`."""
    parts = [course.cos.T, course.sin.T, say, straight, vel, model.push, model.twist, model.effect[:, :1]]
    return torch.cat([*parts, model.turn.flatten(1)], dim=1)


class Pilot(Actuator):
    """From a correction of the velocity to body rates and a collective thrust, which are its `last_action`."""

    mirror = VECTOR
    correction: Tensor
    leaning: Tensor

    def __init__(self, controls: FlightActuator, max_rates: tuple[float, ...], drag: float, cruise: float) -> None:
        """`drag` is per second, and `cruise` in m/s."""
        super().__init__()
        self.controls, self.outputs, self.drag, self.cruise = controls, controls.outputs, drag, cruise
        roll, pitch = (TILT_RATE / GRAVITY / rate for rate in max_rates[:2])
        self.constant("correction", [cruise * share for share in CORRECTION])
        self.constant("leaning", [[0, pitch, 0], [-roll, 0, 0], [0, 0, 0]])

    @property
    def memory_size(self) -> int:
        return self.controls.memory_size

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        """`offset` is a `situation`."""
        assert isinstance(offset, Tensor)
        cos, sin, say, straight, vel, push, twist, lift, turn = offset.split([1, 1, 1, 3, 3, 3, 3, 1, 9], dim=1)
        along, across, up = (action.clamp(-1, 1) * self.correction * say).split(1, dim=1)
        correction = torch.cat([cos * along - sin * across, sin * along + cos * across, up], dim=1)
        wanted = cut(straight + correction, FASTEST * self.cruise)
        sideways, upwards = (SPEED_RATE * (wanted - vel) + self.drag * vel - push).split([2, 1], dim=1)
        pull = torch.cat([cut(sideways, LARGEST_PULL), upwards.clamp(-LARGEST_CLIMB, LARGEST_CLIMB) + GRAVITY], dim=1)
        pull = (pull[:, :, None] * turn.reshape(-1, 3, 3)).sum(dim=1)  # in the body's frame
        thrust = torch.lerp(lift, pull[:, 2:], 1 + THRUST_LEAD) / (GRAVITY * SPANS[0]) - 1 / SPANS[0]
        return self.controls(
            torch.cat([thrust, cut(pull @ self.leaning - RATE_LEAD * twist, LARGEST_RATE)], dim=1), 0.0
        )

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        raise InputError("a swarm's policy cannot learn from commands, since they do not tell the velocity it wanted")
