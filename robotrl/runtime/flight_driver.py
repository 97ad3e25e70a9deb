"""What the driver of a multirotor gives the control loop, and takes from it.

Body axes are forward, left, up; the world's z is up, and `imu_quat` agrees with `base_pos` in heading. The driver
turns its vehicle's frames and units into these, and judges nothing.
"""

from abc import abstractmethod
from typing import Literal, NamedTuple

from robotrl.runtime.driver import Link
from robotrl.runtime.signals import Array

Action = Literal["rates", "rotors"]


class RateCommand(NamedTuple):
    body_rates: Array  # rad/s
    thrust: float  # newtons, of all rotors together; zero on the ground
    throttle: float  # the same from 0 to 1, by the profile's hover calibration; NaN if it has none


class RotorCommand(NamedTuple):
    thrusts: Array  # newtons, in the order of the manifest's rotors


FlightCommand = RateCommand | RotorCommand


class FlightDriver(Link[FlightCommand]):
    """`read` gives `imu_quat`, `imu_gyro`, `base_pos`, `base_vel`, `battery` and `vehicle`.

    A flight is `take_control` (the first time), `arm`, a `write` every step, and then `disarm` or `land`. All but
    `take_control` are called on the loop's thread, and must not block.
    """

    accepts: tuple[Action, ...] = ("rates",)
    takes_throttle = True  # rather than newtons. The profile must then have a hover calibration
    lands_itself = False  # `land` works, and is the safe stop
    takes_pose = False  # `send_pose` works

    @abstractmethod
    def arm(self) -> None:
        """Begin to arm, and forget the last refusal. Called once a flight.

        Commands of zero thrust follow every step, so `write` can drive the rest: the stream, the mode, the request.
        The outcome shows as `Vehicle.obeying` or `Vehicle.refusal`.
        """

    @abstractmethod
    def disarm(self) -> None:
        """Stop the rotors now, even in the air, and give up arming. Repeated every step until `armed` is false."""

    def land(self) -> None:
        """Ask for the autopilot's own landing. Repeated every step until it is `landing`, or the pilot has it."""
        raise NotImplementedError

    def send_pose(self, position: Array, quat: Array) -> None:
        """Hand a fresh motion-capture pose to the estimator. At most once a step, from before `take_control` on."""
        raise NotImplementedError
