"""What every simulated flight controller has: a body to fly, and an estimate of its state."""

import math
from typing import Protocol

import numpy as np

from robotrl.runtime.flight_driver import RateCommand
from robotrl.runtime.manifest import GRAVITY, Multirotor
from robotrl.runtime.rotations import rotation_matrix, times
from robotrl.runtime.signals import Array

UP = np.array([0.0, 0, 1])
GROUND_CLEARANCE = 0.01
POSE_TIMEOUT_S = 0.5
TILT_GAIN, SPEED_GAIN = 4.0, 1.5  # per second


class Body(Protocol):
    """A multirotor's physics, with its own body-rate loop. It starts at rest on the floor."""

    base_pos: Array
    base_quat: Array
    base_vel: Array
    base_gyro: Array

    def command(self, command: RateCommand) -> None: ...

    def step(self, seconds: float) -> None: ...


class Airframe:
    """Its estimate is exact. With `mocap` it is in the frame of the poses that it is sent, and lasts while they come.

    Once `blind`, its estimate of position stands still, and it knows that.
    """

    def __init__(self, body: Body, multirotor: Multirotor, mocap: bool = False) -> None:
        self.body, self.mocap = body, mocap
        self.weight, self.max_thrust = multirotor.weight, sum(multirotor.max_rotor_thrust)
        self.time = 0.0
        self.blind = False
        self._resting_height = float(body.base_pos[2])
        self._position = np.zeros(3)
        self._shift, self._turn, self._pose_at = np.zeros(3), np.array([1.0, 0, 0, 0]), -math.inf

    @property
    def height(self) -> float:
        return float(self.body.base_pos[2]) - self._resting_height

    @property
    def on_ground(self) -> bool:
        return self.height < GROUND_CLEARANCE

    @property
    def cos_tilt(self) -> float:
        return float(1 - 2 * (self.body.base_quat[1] ** 2 + self.body.base_quat[2] ** 2))

    @property
    def has_position(self) -> bool:
        return not self.blind and (not self.mocap or self.time - self._pose_at < POSE_TIMEOUT_S)

    def estimate(self) -> tuple[Array, Array, Array, Array]:
        """Position, orientation, velocity and body rates."""
        body, turn, velocity = self.body, rotation_matrix(self._turn), np.zeros(3)
        if self.has_position:
            self._position, velocity = turn @ body.base_pos + self._shift, turn @ body.base_vel
        return self._position, times(body.base_quat) @ self._turn, velocity, body.base_gyro

    def see_pose(self, position: Array, quat: Array) -> None:
        if self.mocap:
            self._turn = times(self.body.base_quat * (1, -1, -1, -1)) @ quat
            self._shift, self._pose_at = position - rotation_matrix(self._turn) @ self.body.base_pos, self.time

    def drive(self, body_rates: Array, thrust: float) -> None:
        self.body.command(RateCommand(body_rates, thrust, math.nan))

    def levelling_rates(self, up: Array = UP) -> Array:
        """Those that turn the body's z towards `up`, by default the world's."""
        x, y, _ = up @ rotation_matrix(self.body.base_quat)
        return TILT_GAIN * np.array([-y, x, 0.0])

    def steady(self, climb_rate: float) -> None:
        """The flight controller's own flying. Without a position it drifts."""
        acceleration = SPEED_GAIN * ((0, 0, climb_rate) - self.body.base_vel) * (*[self.has_position] * 2, 2)
        force = self.weight * (UP + np.clip(acceleration / GRAVITY, -0.5, 0.5))
        self.drive(self.levelling_rates(force / np.linalg.norm(force)), force[2] / max(self.cos_tilt, 0.5))

    def step(self, seconds: float) -> None:
        self.body.step(seconds)
        self.time += seconds
