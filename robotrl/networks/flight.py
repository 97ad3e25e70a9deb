"""What a multirotor's policy sees, and what it commands.

It sees everything in the body's frame, and positions only as the way to the goal. So neither the origin nor the
heading matters, and the quaternion enters only by products of two of its parts, so that its sign does not.
"""

import math

import numpy as np
import torch
from torch import Tensor

from robotrl.networks.act import Actuator
from robotrl.networks.observe import Observation, Observer, Signals, Term
from robotrl.networks.rotations import Rotations
from robotrl.robots.multirotor import Craft
from robotrl.robots.symmetry import ROTATION, SCALAR, VECTOR, Mirror
from robotrl.runtime.manifest import GRAVITY

ACTION = SCALAR + ROTATION  # thrust, roll, pitch and yaw
SPANS = (0.8, 0.7, 0.7, 0.5)  # the share of a rotor's thrust at hover that an action of 1 adds to it
PUSH_SECONDS, TWIST_SECONDS = 0.4, 0.4  # over which accelerations that the model does not explain are averaged
LARGEST_PUSH = 3.0  # m/s² along each axis; it bounds what standing on the ground can add up to
LARGEST_TWIST = 0.3  # as an action
GOAL_SECONDS = (0.04, 0.16)  # over which the goal's acceleration is averaged; the two together tell of its jerk
LARGEST_GOAL_ACCELERATION = 8.0  # m/s² along each axis


class FlightActuator(Actuator):
    """An action of zero hovers the vehicle as it is described."""

    mirror = ACTION
    hover: Tensor
    spread: Tensor  # [actions, rotors]

    def __init__(self, craft: Craft, spans: tuple[float, ...], lowest: float) -> None:
        super().__init__()
        self.lowest, self.highest = lowest, craft.propulsion.max_thrust
        self.constant("hover", craft.hover_thrusts)
        self.constant("spread", _spread(craft, spans))

    def thrusts(self, action: Tensor) -> Tensor:
        """What the rotors are asked for, as far as the policy decides it."""
        return (self.hover + action @ self.spread).clamp(self.lowest, self.highest)


class RotorThrusts(FlightActuator):
    """The four actions are mixed here, since a change of one rotor alone would explore all four at once."""

    outputs = ("rotor_thrust",)
    unspread: Tensor

    def __init__(self, craft: Craft) -> None:
        super().__init__(craft, SPANS, craft.propulsion.min_thrust)
        self.constant("unspread", np.linalg.pinv(_spread(craft, SPANS)))

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        action = action.clamp(-1, 1)
        return {"rotor_thrust": self.thrusts(action)}, action

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        return (commands["rotor_thrust"] - self.hover) @ self.unspread


class RatesAndThrust(FlightActuator):
    outputs = ("body_rate_target", "collective_thrust")
    max_rates: Tensor

    def __init__(self, craft: Craft) -> None:
        super().__init__(craft, (SPANS[0], 0, 0, 0), 0.0)
        self.weight, self.most = craft.body.weight, sum(craft.body.max_rotor_thrust)
        self.constant("max_rates", craft.body.max_body_rate)

    def forward(self, action: Tensor, offset: Tensor | float) -> tuple[dict[str, Tensor], Tensor]:
        action = action.clamp(-1, 1)
        thrust = (self.weight * SPANS[0] * action[:, :1] + self.weight).clamp(max=self.most)
        return {"body_rate_target": action[:, 1:] * self.max_rates, "collective_thrust": thrust}, action

    def action_for(self, commands: Signals, offset: Tensor | float) -> Tensor:
        thrust = (commands["collective_thrust"] / self.weight - 1) / SPANS[0]
        return torch.cat([thrust, commands["body_rate_target"] / self.max_rates], dim=1)


class Flying(Term):
    """The way to the goal, cut to `reach`; the motion; and what a model of the vehicle makes of the past.

    The model gives the rotors' speeds, which no sensor does, and the push and twist that they leave unexplained:
    wind, a payload, a weak rotor. That takes the place of a long history, and of an integral.
    """

    # Memory: 1 once started, the rotors' speeds less those at hover, the last velocity and body rates, the push and
    # the twist; and for a moving goal, two lagging copies of its velocity.
    hover_speed: Tensor
    effect: Tensor
    spin_up: Tensor
    gravity: Tensor
    goal_rates: Tensor
    goal_blends: Tensor

    def __init__(self, craft: Craft, actuator: FlightActuator, control_hz: float, reach: float, moving: bool) -> None:
        super().__init__()
        self.actuator, self.rotations, self.reach, self.moving, self.hz = (
            actuator,
            Rotations(),
            reach,
            moving,
            control_hz,
        )
        self.commands_rotors = isinstance(actuator, RotorThrusts)
        self.signals = ("imu_quat", "imu_gyro", "base_pos", "base_vel", "goal_pos", *("goal_vel",) * moving)
        self.mirror = VECTOR * (7 if moving else 4) + ROTATION + ACTION
        self.mirror += ACTION + ROTATION if self.commands_rotors else SCALAR
        self._parts = [1, craft.rotors, 3, 3, *(3, 3) * self.commands_rotors, *(6,) * moving]
        self.memory_size = sum(self._parts)

        most, mass = craft.propulsion.max_thrust, craft.body.mass
        self.half_lag = 1 - math.exp(-0.5 / control_hz / craft.propulsion.lag)
        self.drag = craft.propulsion.drag / mass
        units = (craft.effect @ _spread(craft, SPANS).T).diagonal()[1:]
        self.constant("hover_speed", np.sqrt(craft.hover_thrusts / most))
        # From squared speeds to the acceleration along the body's z, and to the angular ones as actions.
        self.constant("effect", most * craft.effect.T / (mass, *units))
        self.constant("spin_up", control_hz / units)
        self.constant("gravity", (0, 0, GRAVITY))
        blends = 1 - np.exp(-1 / control_hz / np.repeat(GOAL_SECONDS, 3))
        self.constant("goal_blends", blends)
        self.constant("goal_rates", blends * control_hz)

    def sense(self, signals: Signals, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The features and the next memory, which share most of their work."""
        started, speed, last_vel, push, *rest = memory.split(self._parts, dim=1)
        vel, gyro, action = signals["base_vel"], signals["imu_gyro"], signals["last_action"]
        turn = self.rotations.matrix(signals["imu_quat"])

        wanted = (self.actuator.thrusts(action) / self.actuator.highest).sqrt() - self.hover_speed
        halfway = torch.lerp(speed, wanted, self.half_lag)
        speed, effect = torch.lerp(halfway, wanted, self.half_lag), (halfway + self.hover_speed).square() @ self.effect
        unexplained = (vel - last_vel) * self.hz + self.gravity + self.drag * vel - turn[:, :, 2] * effect[:, :1]
        push = self._averaged(push, unexplained * started, PUSH_SECONDS, LARGEST_PUSH)
        kept = [torch.ones_like(started), speed, vel, push]
        own = [gyro, action, (speed + self.hover_speed).square() @ self.effect[:, : 4 if self.commands_rotors else 1]]
        if self.commands_rotors:
            last_gyro, twist = rest[:2]
            unexplained = (gyro - last_gyro) * self.spin_up - effect[:, 1:]
            twist = self._averaged(twist, unexplained * started, TWIST_SECONDS, LARGEST_TWIST)
            kept += [gyro, twist]
            own += [twist]

        way = signals["goal_pos"] - signals["base_pos"]
        way = way * (self.reach * way.square().sum(dim=1, keepdim=True).clamp(min=self.reach**2).rsqrt())
        vectors = [way, vel, push]
        if self.moving:
            goal_vel = signals["goal_vel"]
            twice = torch.cat([goal_vel, goal_vel], dim=1)
            gained = (twice - rest[-1]) * started
            kept += [twice - gained * (1 - self.goal_blends)]
            quick, slow = (
                (gained * self.goal_rates).clamp(-LARGEST_GOAL_ACCELERATION, LARGEST_GOAL_ACCELERATION).split(3, dim=1)
            )
            vectors = [way, vel - goal_vel, push, goal_vel, quick, quick - slow]
        seen = (torch.stack(vectors, dim=1) @ turn).flatten(1)
        return torch.cat([turn[:, 2], seen, *own], dim=1), torch.cat(kept, dim=1)

    def _averaged(self, average: Tensor, value: Tensor, seconds: float, largest: float) -> Tensor:
        return torch.lerp(average, value, 1 - math.exp(-1 / self.hz / seconds)).clamp(-largest, largest)


class FlightObserver(Observer):
    def __init__(self, term: Flying) -> None:
        super().__init__([], [term], 1, Mirror())
        self._sense = term.sense

    def forward(self, signals: Signals, memory: Tensor) -> Observation:
        return Observation(*self._sense(signals, memory), signals)


def _spread(craft: Craft, spans: tuple[float, ...]) -> np.ndarray:
    """The newtons that each action adds to each rotor."""
    return (craft.mixer / np.abs(craft.mixer).max(axis=0) * craft.hover_thrusts.max() * spans).T
