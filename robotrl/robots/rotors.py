"""What lies between a multirotor's commands and its thrust. It works on numpy arrays and on torch tensors alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from robotrl.robots.multirotor import Craft

LONGEST_RATE_PERIOD = 0.005  # seconds; a slower rate loop rings
INTEGRAL_SHARE, YAW_SHARE = 0.2, 0.4  # of a rotor's thrust at hover, the most that either may take


def spin(speed: Any, thrust: Any, max_thrust: float, decay: Any) -> Any:
    """The speeds, as shares of full speed, once they have been asked for `thrust` for a while.

    `decay` is exp(-seconds / lag). A rotor gives `max_thrust * speed**2`.
    """
    wanted = (thrust / max_thrust).clip(0, 1) ** 0.5
    return wanted + (speed - wanted) * decay


class RateLoop:
    """An autopilot's body-rate PID and its mixer, called every `period` seconds.

    `array` makes the kind of array to work on, and `shape` is that of a batch of vehicles.
    """

    def __init__(
        self, craft: Craft, period: float, array: Callable[[Any], Any] = np.array, shape: tuple[int, ...] = ()
    ) -> None:
        gains, self._max_thrust = craft.propulsion.rate_loop, craft.propulsion.max_thrust
        self._kp, self._ki, self._kd = array(gains.kp), array(gains.ki) * period, array(gains.kd) / period
        self._share, self._mixer = array(craft.mixer[:, 0]), array(craft.mixer[:, 1:].T)
        authority = craft.hover_thrusts.mean() / np.abs(craft.mixer[:, 1:]).max(axis=0)
        self._integral_range = array(-INTEGRAL_SHARE * authority), array(INTEGRAL_SHARE * authority)
        self._range = array(-authority * (1, 1, YAW_SHARE)), array(authority * (1, 1, YAW_SHARE))
        self.integral, self.last_gyro = (array(np.zeros((3, *shape)).T) for _ in range(2))

    def __call__(self, body_rates: Any, thrust: Any, gyro: Any, gain: Any = 1.0) -> Any:
        """Each rotor's thrust. `thrust` is a number or [..., 1]; at zero the rotors stop, and the integral is lost."""
        error, running = body_rates - gyro, thrust > 0
        self.integral[...] = (self.integral + self._ki * error).clip(*self._integral_range) * running
        wanted = (self._kp * error + self._kd * (self.last_gyro - gyro) + self.integral) * gain
        self.last_gyro[...] = gyro
        return (thrust * self._share + wanted.clip(*self._range) @ self._mixer).clip(0, self._max_thrust) * running
