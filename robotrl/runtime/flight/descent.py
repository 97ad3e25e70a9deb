"""The controller that brings a multirotor down. It does without the policy, which may be what failed."""

import math

import numpy as np

from robotrl.runtime.flight.airframe import Airframe
from robotrl.runtime.flight_driver import FlightCommand
from robotrl.runtime.manifest import GRAVITY
from robotrl.runtime.rotations import rotation_matrix, turned
from robotrl.runtime.signals import Array

# Gains, in 1/s or 1/s². They are low, to bear a radio's delay and slow rotors.
POSITION_GAIN, SPEED_GAIN = 1.0, 1.8
CLIMB_GAIN, CLIMB_INTEGRAL_GAIN = 3.0, 3.0
TILT_GAIN = 4.0
RATE_GAINS = np.array([12.0, 12.0, 3.0])
MAX_LEAN = 0.45  # as a tangent
LEVEL_BELOW = 0.15  # metres; a vehicle that leans as it touches down tips over
MAX_ACCELERATION = 4.0  # m/s², up or down
QUICKENED_LAG = 0.05  # seconds; rotors are overdriven so that their torque answers in this time
TRIM_TIME = 0.15  # seconds in which an imbalance of the rotors is learnt
TRIM_SHARE, YAW_SHARE = 0.15, 0.15  # of a rotor's thrust at hover, the most that either may take
UP = np.array([0.0, 0.0, 1.0])


class Descent:
    """Call `see` or `reckon`, and then `guided` or `blind`, once every step."""

    def __init__(self, airframe: Airframe, period: float, hover: float, quat: Array) -> None:
        self._airframe, self._period, self._hover, self._quat = airframe, period, hover, quat
        self._gyro: Array | None = None
        self._spin_up: Array | None = None  # the measured angular acceleration
        self._climb_integral = 0.0
        self._rates: Array = np.zeros(3)  # asked for last
        # Angular accelerations: that which the rotors should be giving by now, and that which nothing explains.
        self._expected, self._trim = np.zeros(3), np.zeros(3)
        self._authority = np.abs(airframe.effect[1:]).sum(axis=1) * hover / len(airframe.max_thrusts)
        self.share = 1.0  # of the hover thrust, in the last command

    @property
    def up(self) -> float:
        """The cosine of the tilt."""
        return float(1 - 2 * (self._quat[1] ** 2 + self._quat[2] ** 2))

    def see(self, quat: Array, gyro: Array) -> None:
        self._spin_up = None if self._gyro is None else (gyro - self._gyro) / self._period
        self._quat, self._gyro = quat, gyro

    def reckon(self, gyro: Array | None) -> None:
        """With no new attitude, take it that the vehicle has turned as it was told to."""
        self._quat, self._gyro, self._spin_up = turned(self._quat, self._rates * self._period), gyro, None

    def guided(self, position: Array, velocity: Array, spot: Array, speed: float) -> FlightCommand:
        """Sink at `speed` over `spot`."""
        lean = (POSITION_GAIN * (spot - position)[:2] - SPEED_GAIN * velocity[:2]) / GRAVITY
        allowed = MAX_LEAN * min(max(position[2] / LEVEL_BELOW, 0.0), 1.0)
        lean *= min(allowed / max(math.hypot(*lean), 1e-9), 1.0)
        error = -speed - float(velocity[2])
        if abs(error) <= 2 * speed:  # braking from a fast climb or fall says nothing of the thrust that hovers
            self._climb_integral = _within(self._climb_integral + CLIMB_INTEGRAL_GAIN * error * self._period)
        share = 1 + _within(CLIMB_GAIN * error + self._climb_integral) / GRAVITY
        return self._steer(np.array([*lean, 1.0]), share, 1 / max(self.up, 0.7))

    def blind(self, share: float) -> FlightCommand:
        """Level, on this share of the thrust that hovers."""
        return self._steer(UP, share, 1.0)

    def _steer(self, up: Array, share: float, boost: float) -> FlightCommand:
        x, y, z = up @ rotation_matrix(self._quat)
        sine = math.hypot(x, y)
        axis = np.array([-y, x, 0.0]) / sine if sine > 1e-9 else np.array([1.0, 0.0, 0.0])
        self.share = share
        # Upside down, thrust only speeds the fall; some is kept, since the rotors turn the vehicle with it.
        thrust = self._hover * (share * boost if self.up > 0 else min(share, 0.5))
        command = self._airframe.rates(TILT_GAIN * math.atan2(sine, z) * axis, thrust)
        self._rates = command.body_rates
        return self._mix(thrust) if self._airframe.commands_rotors else command

    def _mix(self, thrust: float) -> FlightCommand:
        """The rate loop that an autopilot would close."""
        airframe, lag = self._airframe, max(self._airframe.body.rotor_lag, 1e-6)
        if self._spin_up is not None:
            self._trim += (self._spin_up - self._expected - self._trim) * min(self._period / TRIM_TIME, 1.0)
            self._trim = np.clip(self._trim, -TRIM_SHARE * self._authority, TRIM_SHARE * self._authority)
        wanted = -self._trim if self._gyro is None else RATE_GAINS * (self._rates - self._gyro) - self._trim
        asked = self._expected + (wanted - self._expected) * max(lag / QUICKENED_LAG, 1.0)
        asked[2] = _within(asked[2], YAW_SHARE * self._authority[2])
        command = airframe.rotors(airframe.mixer @ [thrust, *asked])
        given = airframe.effect[1:] @ command.thrusts
        self._expected += (given - self._expected) * (1 - math.exp(-self._period / lag))
        return command


def _within(value: float, limit: float = MAX_ACCELERATION) -> float:
    return min(max(value, -limit), limit)
