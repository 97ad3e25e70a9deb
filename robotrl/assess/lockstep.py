"""What every simulated robot shares: its conditions, its clock, late commands and noisy sensors."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Generic, Literal, TypeVar

import mujoco
import numpy as np

from robotrl.errors import InputError
from robotrl.robots.description import Robot, load_robot
from robotrl.robots.scene import CUBE_MASS, CUBE_SIZE, LARGEST_CUBE, Scene
from robotrl.runtime.driver import Setup
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix, times
from robotrl.runtime.signals import Signals
from robotrl.settings import Bounds, Checked, NonNegative, Positive, Seed, from_mapping

Start = Literal["lying", "standing"]
CommandT = TypeVar("CommandT")

LONGEST_CATCH_UP = 1.0  # seconds
IMMOVABLE = 1e9  # kilograms


@dataclass(frozen=True)
class Conditions(Checked):
    delay: Annotated[float, Bounds(0, 10)] = 0.0  # seconds from a command to the motors
    payload: NonNegative = 0.0  # kilograms at the base's centre of mass, or at that of an arm's hand
    friction: Positive | None = None  # of every contact; None keeps the model's
    motor_strength: Positive = 1.0  # scales each torque or thrust, and its limit
    imu_rpy_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)  # how the IMU is really mounted
    noise: NonNegative = 0.0  # times the simulator's `deviations`
    seed: Seed = 0
    held: bool = False  # a legged robot's trunk is fixed with its feet in the air, as on a stand
    # Of an arm:
    stiffness: Positive = 1.0  # scales each kp
    servo_speed: Positive = 1.0  # scales each servo's top speed
    backlash: NonNegative = 1.0  # times the description's
    cube_size: Annotated[float, Bounds(0.005, LARGEST_CUBE)] = CUBE_SIZE
    cube_mass: Annotated[float, Bounds(0.001, 10)] = CUBE_MASS
    object_error: tuple[float, float, float] = (0.0, 0.0, 0.0)  # metres by which `object_pos` is off
    # Of a multirotor:
    wind: tuple[float, float, float] = (0.0, 0.0, 0.0)  # m/s
    rotor_lag: Positive = 1.0  # times the description's
    first_rotor: NonNegative = 1.0  # scales its thrust


@dataclass(frozen=True)
class SimConnection(Conditions):
    robot: str | None = None  # a built-in name or a folder; by default the policy's
    model: Path | None = None  # someone else's MJCF of it
    start: Start = "lying"  # of a legged robot
    cube: tuple[float, float] | None = None  # its x and y; by default in the middle of an arm's workspace

    @staticmethod
    def of(setup: Setup) -> "SimConnection":
        return from_mapping(SimConnection, setup.profile.connection, "the profile's connection")

    def load_robot(self, setup: Setup) -> Robot:
        return load_robot(self.robot or setup.robot)


def hold_base(scene: Scene) -> None:
    """A floating base stays wherever it is put."""
    model = scene.model
    model.dof_armature[scene.base_dof :][:6] = IMMOVABLE
    mujoco.mj_setConst(model, mujoco.MjData(model))
    model.opt.tolerance /= IMMOVABLE  # it is relative to the inertia, and the joints' friction would be lost in it


class Lockstep(ABC, Generic[CommandT]):
    """It keeps its last command, and is for one thread at a time."""

    deviations: Mapping[str, float]  # of each signal's noise. A quaternion's is about half the angle

    def __init__(self, scene: Scene, conditions: Conditions | None) -> None:
        self.scene, self.robot, self.conditions = scene, scene.robot, conditions or Conditions()
        self.model, self.data = scene.model, mujoco.MjData(scene.model)
        if self.conditions.friction is not None:
            self.model.geom_friction[:, 0] = self.model.pair_friction[:, :2] = self.conditions.friction
        mounting = quat_from_rpy(np.radians(self.conditions.imu_rpy_deg))
        self._to_imu_quat, self._to_imu_axes = times(mounting), rotation_matrix(mounting).T
        # Views of the base's state, to read or to set. A fixed base is level, at the origin.
        qpos, qvel = self.data.qpos[scene.base_qpos :], self.data.qvel[scene.base_dof :]
        if not self.robot.floating:
            qpos, qvel = np.eye(7)[3], np.zeros(6)
        self.base_pos, self.base_quat, self.base_vel, self.base_gyro = qpos[:3], qpos[3:7], qvel[:3], qvel[3:6]

    def require_fit(self, setup: Setup) -> None:
        robot = self.robot
        if robot.name != setup.robot:
            raise InputError(f"the policy is for the robot {setup.robot!r}, and the simulated one is {robot.name!r}")
        if lacking := [name for name in setup.signals if name not in (*robot.signals, "object_pos")]:
            raise InputError(f"{robot.name} has no signal {lacking[0]!r}")

    def reset(self, start: Start = "lying") -> None:
        mujoco.mj_resetData(self.model, self.data)
        self._pose(start)
        mujoco.mj_forward(self.model, self.data)
        self._steps, self._asked_until = 0, 0.0
        self._delayed: deque[tuple[int, CommandT]] = deque()
        self._random = np.random.default_rng(self.conditions.seed)
        self._clock_at: float | None = None

    @property
    def time(self) -> float:
        return self._steps * self.model.opt.timestep

    @property
    def tilt(self) -> float:
        return math.acos(np.clip(1 - 2 * (self.base_quat[1] ** 2 + self.base_quat[2] ** 2), -1, 1))

    def signals(self) -> Signals:
        """What the sensors say, as new arrays."""
        signals = self._sense()
        if self.conditions.noise:
            for name in filter(signals.__contains__, self.deviations):
                deviation = self.conditions.noise * self.deviations[name]
                signals[name] += self._random.normal(0, deviation, signals[name].shape)
            if "imu_quat" in signals:
                signals["imu_quat"] /= np.linalg.norm(signals["imu_quat"])
        return signals

    def shove(self, velocity: Sequence[float]) -> None:
        """Add to the base's velocity, in the world's x, y and z."""
        self.base_vel += velocity

    def step(self, seconds: float) -> None:
        """What is left over of a physics step is carried to the next call."""
        self._asked_until += seconds
        last = round(self._asked_until / self.model.opt.timestep)
        while self._steps < last:
            while self._delayed and self._delayed[0][0] <= self._steps:
                self._apply(self._delayed.popleft()[1])
            until = min(last, self._delayed[0][0]) if self._delayed else last
            self._integrate(until - self._steps)
            self._steps = until

    def follow(self, now: float) -> None:
        """Keep up with a clock, real or not: step by the time since the last call, but skip most of a long stall."""
        if self._clock_at is not None:
            self.step(min(max(now - self._clock_at, 0.0), LONGEST_CATCH_UP))
        self._clock_at = now

    def _send(self, command: CommandT) -> None:
        self._delayed.append((self._steps + round(self.conditions.delay / self.model.opt.timestep), command))

    def _sense(self) -> Signals:
        if not self.robot.floating:
            return {}
        return {
            "imu_quat": self._to_imu_quat @ self.base_quat,
            "imu_gyro": self._to_imu_axes @ self.base_gyro,
            "base_pos": self.base_pos.copy(),
            "base_vel": self.base_vel.copy(),
        }

    @abstractmethod
    def _pose(self, start: Start) -> None: ...

    @abstractmethod
    def _apply(self, command: CommandT) -> None: ...

    @abstractmethod
    def _integrate(self, steps: int) -> None: ...
