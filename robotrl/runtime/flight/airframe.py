"""The policy's vehicle on one link: what it may be asked, and in which form."""

import math

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.flight_driver import FlightCommand, FlightDriver, RateCommand, RotorCommand
from robotrl.runtime.manifest import Multirotor
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import Array, Signals

LEAST_THRUST_TO_WEIGHT = 1.1
ACTIONS = {frozenset({"rotor_thrust"}): "rotors", frozenset({"body_rate_target", "collective_thrust"}): "rates"}
WORDS = {"rotors": "rotor thrusts", "rates": "body rates and a collective thrust"}


class Airframe:
    """A manifest, a profile and a driver put together. It refuses those that cannot fly."""

    def __init__(self, policy: Policy, driver: FlightDriver) -> None:
        if (body := policy.manifest.multirotor) is None:
            raise InputError(f"{policy.path} does not describe a multirotor, so it cannot be flown")
        self.body, flight = body, driver.setup.profile.flight
        if (action := ACTIONS.get(frozenset(policy.outputs))) is None:
            raise InputError(f"{policy.path} gives {', '.join(policy.outputs)}, which no multirotor takes")
        if action not in driver.accepts:
            takes = " or ".join(WORDS[name] for name in driver.accepts)
            link = driver.setup.profile.driver
            raise InputError(f"the policy gives {WORDS[action]}, and the link {link!r} carries only {takes}")
        self.commands_rotors = action == "rotors"
        self.max_thrusts, self._max_rates = np.array(body.max_rotor_thrust), np.array(body.max_body_rate)
        self._max_thrust = float(self.max_thrusts.sum())
        if self.commands_rotors and policy.outputs["rotor_thrust"] != self.max_thrusts.shape:
            raise InputError(f"{policy.path}: rotor_thrust should have {len(self.max_thrusts)} values, one a rotor")
        require_airworthy(body, "the policy's vehicle")
        self.effect = rotor_effect(body)
        self.mixer = np.linalg.pinv(self.effect)

        if flight.hover_throttle is None and driver.takes_throttle and not self.commands_rotors:
            raise InputError("this link takes a throttle: measure the one that hovers, and set flight.hover_throttle")
        if flight.uses_mocap and not driver.takes_pose:
            raise InputError("this driver cannot forward motion capture: set flight.position to onboard")
        hover, self._curve = flight.hover_throttle or math.nan, flight.thrust_curve
        self._share_per_newton = (self._curve * hover**2 + (1 - self._curve) * hover) / body.weight
        self.idle: FlightCommand = (
            self.rotors(0 * self.max_thrusts) if self.commands_rotors else self.rates(np.zeros(3), 0.0)
        )

    def command(self, outputs: Signals) -> FlightCommand:
        """From the policy's outputs, within the vehicle's limits."""
        if self.commands_rotors:
            return self.rotors(outputs["rotor_thrust"][0].astype(float))
        return self.rates(outputs["body_rate_target"][0].astype(float), float(outputs["collective_thrust"][0, 0]))

    def rotors(self, thrusts: Array) -> RotorCommand:
        return RotorCommand(np.minimum(np.maximum(thrusts, 0.0), self.max_thrusts))

    def rates(self, body_rates: Array, thrust: float) -> RateCommand:
        thrust = min(max(thrust, 0.0), self._max_thrust)
        body_rates = np.minimum(np.maximum(body_rates, -self._max_rates), self._max_rates)
        return RateCommand(body_rates, thrust, self._throttle(thrust))

    def _throttle(self, thrust: float) -> float:
        """The root of the thrust curve, in a form that holds for a straight one too."""
        share, slope = thrust * self._share_per_newton, 1 - self._curve
        if not share > 0:
            return share
        return min(2 * share / (slope + math.sqrt(slope * slope + 4 * self._curve * share)), 1.0)


def rotor_effect(body: Multirotor) -> np.ndarray:
    """From each rotor's thrust to the collective thrust and the three angular accelerations."""
    x, y, _ = np.array(body.rotor_pos).T
    return np.vstack([np.ones_like(x), np.array([y, -x, body.rotor_yaw]) / np.array(body.inertia)[:, None]])


def require_airworthy(body: Multirotor, whose: str) -> None:
    if (lift := sum(body.max_rotor_thrust)) < LEAST_THRUST_TO_WEIGHT * body.weight:
        raise InputError(f"{whose} cannot lift itself: its rotors give {lift:.3g} N, and it weighs {body.weight:.3g} N")
    for rows, label in enumerate(("roll", "pitch", "yaw"), 2):
        if np.linalg.matrix_rank(rotor_effect(body)[:rows]) < rows:
            raise InputError(f"the rotors of {whose} cannot control {label}")


def collective_thrust(command: FlightCommand) -> float:
    return command.thrust if isinstance(command, RateCommand) else float(command.thrusts.sum())
