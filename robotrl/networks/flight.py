"""What a multirotor's policy sees, and what it commands.

It sees everything in the body's frame, and positions only as the way to the goal. So neither the origin nor the
heading matters, and the quaternion enters only by products of two of its parts, so that its sign does not.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from robotrl.networks.act import Actuator
from robotrl.networks.observe import Observation, Observer, Part, Signals
from robotrl.networks.rotations import Rotations
from robotrl.robots.multirotor import Craft
from robotrl.robots.symmetry import ROTATION, SCALAR, VECTOR, Mirror
from robotrl.runtime.manifest import GRAVITY

ACTION = SCALAR + ROTATION  # thrust, roll, pitch and yaw
SPANS = (0.8, 0.7, 0.7, 0.5)  # the share of a rotor's thrust at hover that an action of 1 adds to it
PUSH_SECONDS, TWIST_SECONDS = 0.4, 0.4  # over which accelerations that the model does not explain are averaged
LARGEST_PUSH = 3.0  # m/s² along each axis; it bounds what standing on the ground can add up to
LARGEST_TWIST = 0.3  # as an action
LINK_SECONDS = 0.05  # over which commanded body rates are averaged
GOAL_SECONDS = (0.04, 0.16)  # over which the goal's acceleration is averaged; the two together tell of its jerk
LARGEST_GOAL_PULL = 4.0  # m/s²
LARGEST_MISS = 1.0  # m/s, from the velocity that closes on the goal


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


class Modelled(NamedTuple):
    """What the model of the vehicle makes of a step."""

    turn: Tensor  # body to world
    push: Tensor  # m/s², in the world's frame
    twist: Tensor  # as an action: the unexplained angular acceleration, or the body rates lately asked for
    effect: Tensor  # the rotors' acceleration along the body's z, and the angular ones as actions
    memory: list[Tensor]


class FlightObserver(Observer, Part):
    """The way to the goal, cut to `reach`; the motion; and what a model of the vehicle makes of the past.

    The model gives the rotors' speeds, which no sensor does, and the push and twist that they leave unexplained:
    wind, a payload, a weak rotor. That takes the place of a long history, and of an integral. It is not made of
    terms, since the features and the memory share most of their work.
    """

    hover_speed: Tensor
    effect: Tensor
    spin_up: Tensor
    gravity: Tensor
    goal_rates: Tensor
    goal_decays: Tensor

    def __init__(
        self,
        craft: Craft,
        actuator: FlightActuator,
        control_hz: float,
        reach: float,
        approach_rate: float,
        moving: bool,
    ) -> None:
        super().__init__([], [], history=1, estimate=Mirror())
        self.actuator, self.rotations = actuator, Rotations()
        self.reach, self.approach_rate, self.moving, self.hz = reach, approach_rate, moving, control_hz
        self.signals = {"imu_quat", "imu_gyro", "base_pos", "base_vel", "goal_pos", *("goal_vel",) * moving}
        self.mirror = VECTOR * (7 if moving else 4) + ROTATION + ACTION * 2 + ROTATION
        self._memory_parts = [1, craft.rotors, 3, 3, 3, 3, *(6,) * moving]
        self.memory_size = sum(self._memory_parts)

        most, mass = craft.propulsion.max_thrust, craft.body.mass
        self.half_lag, self.drag = self._blend(2 * craft.propulsion.lag), craft.propulsion.drag / mass
        units = (craft.effect @ _spread(craft, SPANS).T).diagonal()[1:]
        self.constant("hover_speed", np.sqrt(craft.hover_thrusts / most))
        # From squared speeds to the acceleration along the body's z, and to the angular ones as actions.
        self.constant("effect", most * craft.effect.T / (mass, *units))
        self.constant("spin_up", control_hz / units)
        self.constant("gravity", (0, 0, GRAVITY))
        blends = np.repeat([self._blend(seconds) for seconds in GOAL_SECONDS], 3)
        self.constant("goal_decays", 1 - blends)
        self.constant("goal_rates", blends * control_hz)

    def model(self, signals: Signals, memory: Tensor) -> Modelled:
        # `started` is 0 or 1, and `speed` is less that at hover, so that zeros are a fresh start.
        started, speed, last_vel, last_gyro, push, twist, *_ = memory.split(self._memory_parts, dim=1)
        vel, gyro, action = signals["base_vel"], signals["imu_gyro"], signals["last_action"]
        turn = self.rotations.matrix(signals["imu_quat"])

        wanted = (self.actuator.thrusts(action) / self.actuator.highest).sqrt() - self.hover_speed
        halfway = torch.lerp(speed, wanted, self.half_lag)
        speed = torch.lerp(halfway, wanted, self.half_lag)
        past, now = ((share + self.hover_speed).square() @ self.effect for share in (halfway, speed))
        unexplained = (vel - last_vel) * self.hz + self.gravity + self.drag * vel - turn[:, :, 2] * past[:, :1]
        push = torch.lerp(push, unexplained * started, self._blend(PUSH_SECONDS)).clamp(-LARGEST_PUSH, LARGEST_PUSH)
        spin_up = (gyro - last_gyro) * self.spin_up * started
        if isinstance(self.actuator, RotorThrusts):
            twist = torch.lerp(twist, spin_up - past[:, 1:], self._blend(TWIST_SECONDS))
            twist, effect = twist.clamp(-LARGEST_TWIST, LARGEST_TWIST), now
        else:  # the autopilot decides the torque, and trims it; what matters is the rates that are still on their way
            twist = torch.lerp(twist, action[:, 1:], self._blend(LINK_SECONDS))
            effect = torch.cat([now[:, :1], spin_up], dim=1)
        return Modelled(turn, push, twist, effect, [torch.ones_like(started), speed, vel, gyro, push, twist])

    def forward(self, signals: Signals, memory: Tensor) -> Observation:
        turn, push, twist, effect, kept = self.model(signals, memory)
        # Large errors are cut, so that a far or sudden goal asks for no more than a near one that is well trained.
        way = cut(signals["goal_pos"] - signals["base_pos"], self.reach)
        miss, motion = self.approach_rate * way - signals["base_vel"], []
        if self.moving:
            goal_vel = signals["goal_vel"]
            twice = torch.cat([goal_vel, goal_vel], dim=1)
            gained = twice - memory[:, -6:]  # on two lagging copies of it
            kept.append(twice - gained * self.goal_decays)
            quick, slow = (cut(pull, LARGEST_GOAL_PULL) for pull in (gained * self.goal_rates).split(3, dim=1))
            miss, motion = miss + goal_vel, [goal_vel, slow, quick - slow]
        vectors = [way, cut(miss, LARGEST_MISS), push, *motion]
        seen = (torch.stack(vectors, dim=1) @ turn).flatten(1)
        features = torch.cat([turn[:, 2], seen, signals["imu_gyro"], signals["last_action"], effect, twist], dim=1)
        return Observation(features, torch.cat(kept, dim=1), signals)

    def _blend(self, seconds: float) -> float:
        """How far an average over `seconds` moves in one step."""
        return 1 - math.exp(-1 / self.hz / seconds)


def cut(vector: Tensor, length: float) -> Tensor:
    return vector * (length * vector.square().sum(dim=1, keepdim=True).clamp(min=length**2).rsqrt())


def _spread(craft: Craft, spans: tuple[float, ...]) -> np.ndarray:
    """The newtons that each action adds to each rotor."""
    return (craft.mixer / np.abs(craft.mixer).max(axis=0) * craft.hover_thrusts.max() * spans).T
