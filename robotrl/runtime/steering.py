"""The velocity that the user asks for."""

import math
from collections.abc import Sequence

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.driver import Operator
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import Array

STICK_DEADBAND = 0.05


class Steering:
    """The velocity command, within what was trained. Sticks that are off centre overrule `ask`."""

    def __init__(self, policy: Policy, timeout: float) -> None:
        ranges = policy.manifest.command_ranges.get("velocity_command", ())
        if "velocity_command" in policy.inputs and len(ranges) != 3:
            raise InputError(f"{policy.path} does not say which three ranges of velocity_command it was trained on")
        self._low, self._high = np.array(ranges or [(0, 0)] * 3, float).T
        self._timeout = timeout
        self.still: Array = np.zeros(3)
        self._asked: tuple[Array, float] = (self.still, -math.inf)

    def ask(self, velocity: Sequence[float] | Array, now: float) -> bool:
        """Anything but three finite numbers asks for zero, and gives False."""
        wanted = np.array(velocity, float)
        usable = wanted.shape == (3,) and bool(np.isfinite(wanted).all())
        self._asked = (self._clip(wanted) if usable else self.still, now)
        return usable

    def velocity(self, now: float, operator: Operator | None) -> Array:
        if operator is not None and any(abs(stick) > STICK_DEADBAND for stick in operator.sticks):
            sticks = np.array([max(-1.0, min(s, 1.0)) if STICK_DEADBAND < abs(s) < 2 else 0.0 for s in operator.sticks])
            return self._clip(sticks * np.where(sticks > 0, self._high, -self._low))
        velocity, asked_at = self._asked
        return velocity if 0 <= now - asked_at <= self._timeout else self.still

    def _clip(self, velocity: Array) -> Array:
        return np.minimum(np.maximum(velocity, self._low), self._high)
