"""One simulated robot with all its shapes, and the `sim` driver."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import mujoco
import numpy as np

from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot, load_robot
from robotrl.robots.scene import full_scene
from robotrl.runtime.driver import Driver, JointCommand, Reading, Setup
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix, times
from robotrl.runtime.signals import Array, Signals
from robotrl.settings import Bounds, Checked, NonNegative, Positive, Seed, from_mapping

Start = Literal["lying", "standing"]

# Standard deviations at `Conditions.noise` = 1. The quaternion's is about half the angle.
NOISE = {"joint_pos": 0.005, "joint_vel": 0.5, "imu_quat": 0.01, "imu_gyro": 0.1}
LIMP_DAMPING = 1.0
SINKING_SECONDS = 2.5
LONGEST_CATCH_UP = 1.0  # seconds


@dataclass(frozen=True)
class Conditions(Checked):
    delay: Annotated[float, Bounds(0, 10)] = 0.0  # seconds from a command to the motors
    payload: NonNegative = 0.0  # kilograms at the base's centre of mass
    friction: Positive | None = None  # of every contact; None keeps the model's
    motor_strength: Positive = 1.0  # scales each torque, and its limit
    imu_rpy_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)  # how the IMU is really mounted
    noise: NonNegative = 0.0  # times NOISE
    seed: Seed = 0


class Simulator:
    """Per-joint arrays are in the order of `robot.joints`. It keeps its last command, and is for one thread at a time.

    Until the first command, a lying robot is limp and a standing one holds its default pose.
    """

    def __init__(
        self, robot: Robot, model: Path | None = None, conditions: Conditions | None = None, start: Start = "lying"
    ) -> None:
        self.robot, self.conditions = robot, conditions or Conditions()
        self.scene = full_scene(robot, model)
        self.model, self.data = self.scene.model, mujoco.MjData(self.scene.model)
        self.model.body_mass[self.scene.base_body] += self.conditions.payload
        self.model.actuator_forcerange[:] *= self.conditions.motor_strength
        if self.conditions.friction is not None:
            self.model.geom_friction[:, 0] = self.model.pair_friction[:, :2] = self.conditions.friction
        mujoco.mj_setConst(self.model, self.data)
        mounting = quat_from_rpy(np.radians(self.conditions.imu_rpy_deg))
        self._to_imu_quat, self._to_imu_axes = times(mounting), rotation_matrix(mounting).T
        # Views of the base's state, to read or to set.
        qpos, qvel = self.data.qpos[self.scene.base_qpos :], self.data.qvel[self.scene.base_dof :]
        self.base_pos, self.base_quat, self.base_vel, self.base_gyro = qpos[:3], qpos[3:7], qvel[:3], qvel[3:6]
        self.reset(start)

    def reset(self, start: Start = "lying") -> None:
        robot, zeros = self.robot, np.zeros(len(self.robot.joints))
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[self.scene.joint_qpos] = robot.default_joint_pos
        self.base_pos[:], self.base_quat[:] = (0, 0, robot.standing_height), (1, 0, 0, 0)
        if start == "lying":
            self._apply(JointCommand(zeros, zeros, zeros, zeros + LIMP_DAMPING))
            mujoco.mj_step(self.model, self.data, round(SINKING_SECONDS / self.model.opt.timestep))
        else:
            self._apply(JointCommand(robot.default_joint_pos, zeros, robot.kp, robot.kd))
        mujoco.mj_forward(self.model, self.data)
        self._steps, self._asked_until = 0, 0.0
        self._delayed: deque[tuple[int, JointCommand, Array | float]] = deque()
        self._random = np.random.default_rng(self.conditions.seed)
        self._clock_at: float | None = None

    @property
    def time(self) -> float:
        return self._steps * self.model.opt.timestep

    @property
    def torque(self) -> Array:
        """What the motors gave in the last physics step."""
        return self.data.actuator_force.copy()

    @property
    def tilt(self) -> float:
        return math.acos(np.clip(1 - 2 * (self.base_quat[1] ** 2 + self.base_quat[2] ** 2), -1, 1))

    @property
    def twist(self) -> Array:
        """The true forward speed, leftward speed and yaw rate, in the body's frame."""
        return np.array([*(self.base_vel @ rotation_matrix(self.base_quat))[:2], self.base_gyro[2]])

    def signals(self) -> Signals:
        """What the sensors say, as new arrays; `base_pos` and `base_vel` are exact."""
        signals = {
            "joint_pos": self.data.qpos[self.scene.joint_qpos],
            "joint_vel": self.data.qvel[self.scene.joint_dofs],
            "imu_quat": self._to_imu_quat @ self.base_quat,
            "imu_gyro": self._to_imu_axes @ self.base_gyro,
            "base_pos": self.base_pos.copy(),
            "base_vel": self.base_vel.copy(),
        }
        if self.conditions.noise:
            for name, deviation in NOISE.items():
                signals[name] += self._random.normal(0, self.conditions.noise * deviation, signals[name].shape)
            signals["imu_quat"] /= np.linalg.norm(signals["imu_quat"])
        return signals

    def command(self, command: JointCommand, torque: Array | float = 0.0) -> None:
        """Takes effect after the delay. `torque` is added to that of the gains."""
        due = self._steps + round(self.conditions.delay / self.model.opt.timestep)
        self._delayed.append((due, command, torque))

    def shove(self, velocity: Sequence[float]) -> None:
        """Add to the base's velocity, in the world's x, y and z."""
        self.base_vel += velocity

    def step(self, seconds: float) -> None:
        """Lockstep. What is left over of a physics step is carried to the next call."""
        self._asked_until += seconds
        last = round(self._asked_until / self.model.opt.timestep)
        while self._steps < last:
            while self._delayed and self._delayed[0][0] <= self._steps:
                self._apply(*self._delayed.popleft()[1:])
            until = min(last, self._delayed[0][0]) if self._delayed else last
            mujoco.mj_step(self.model, self.data, until - self._steps)
            self._steps = until

    def follow(self, now: float) -> None:
        """Keep up with a clock, real or not: step by the time since the last call, but skip most of a long stall."""
        if self._clock_at is not None:
            self.step(min(max(now - self._clock_at, 0.0), LONGEST_CATCH_UP))
        self._clock_at = now

    def _apply(self, command: JointCommand, torque: Array | float = 0.0) -> None:
        strength, bias = self.conditions.motor_strength, self.model.actuator_biasprm
        self.data.ctrl[:] = command.position
        self.model.actuator_gainprm[:, 0] = strength * command.kp
        bias[:, 0] = strength * (command.kd * command.velocity + torque)
        bias[:, 1], bias[:, 2] = -strength * command.kp, -strength * command.kd


@dataclass(frozen=True)
class SimConnection(Conditions):
    robot: str | None = None  # a built-in name or a folder; by default the policy's
    model: Path | None = None  # someone else's MJCF of it
    start: Start = "lying"


class SimDriver(Driver):
    """The simulator keeps up with the loop's clock, so it runs in lockstep on a `ManualClock`."""

    def __init__(self, setup: Setup, simulator: Simulator | None = None) -> None:
        super().__init__(setup)
        if simulator is None:
            wanted = from_mapping(SimConnection, setup.profile.connection, "the profile's connection")
            simulator = Simulator(load_robot(wanted.robot or setup.robot), wanted.model, wanted, wanted.start)
        self.simulator, robot = simulator, simulator.robot
        if robot.name != setup.robot:
            raise InputError(f"the policy is for the robot {setup.robot!r}, and the simulated one is {robot.name!r}")
        if strangers := [motor for motor in setup.motors if motor not in robot.joints]:
            raise unknown(f"joint of {robot.name}", strangers[0], robot.joints)
        if idle := [joint for joint in robot.joints if joint not in setup.motors]:
            raise InputError(f"nothing commands the joint {idle[0]!r} of {robot.name}")
        if lacking := [name for name in setup.signals if name not in robot.signals]:
            raise InputError(f"{robot.name} has no signal {lacking[0]!r}")
        self._joint_of_motor = np.array([robot.joints.index(motor) for motor in setup.motors])
        self._motor_of_joint = np.argsort(self._joint_of_motor)

    def read(self) -> Reading:
        now = self.setup.clock()
        self.simulator.follow(now)
        signals = self.simulator.signals()
        for name in ("joint_pos", "joint_vel"):
            signals[name] = signals[name][self._joint_of_motor]
        return Reading(signals, dict.fromkeys(signals, now))

    def write(self, command: JointCommand) -> None:
        self.simulator.command(JointCommand(*(values[self._motor_of_joint] for values in command)))
