"""One simulated robot with joints and all its shapes, and the `sim` driver."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import mujoco
import numpy as np
from numpy.typing import NDArray

from robotrl.assess.drone import SimFlightDriver
from robotrl.assess.hoist import Hoist
from robotrl.assess.lockstep import Conditions, Lockstep, SimConnection, Start, hold_base
from robotrl.assess.rover import SimWheeledDriver
from robotrl.errors import InputError, unknown
from robotrl.robots.cameras import Camera, camera_name
from robotrl.robots.description import Robot
from robotrl.robots.scene import full_scene
from robotrl.robots.servo import follow
from robotrl.runtime.cameras import is_depth
from robotrl.runtime.driver import Driver, JointCommand, Reading, Setup
from robotrl.runtime.images import Size, pixels_of_signal
from robotrl.runtime.manifest import View
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix
from robotrl.runtime.signals import Array, Signals, is_picture

if TYPE_CHECKING:
    from robotrl.assess.webcam import Webcam

NOISE = {"joint_pos": 0.005, "joint_vel": 0.5, "imu_quat": 0.01, "imu_gyro": 0.1}
ARM_NOISE = {"joint_pos": 0.001, "joint_vel": 0.05, "object_pos": 0.001}
LIMP_DAMPING = 1.0
SINKING_SECONDS = 2.5
HELD_CLEARANCE = 0.5  # metres
PICTURE_SAMPLES = 3  # rays along the side of a policy's pixel


def needs_cube(signals: Iterable[str]) -> bool:
    return any(name == "object_pos" or is_picture(name) for name in signals)


class Simulator(Lockstep[tuple[JointCommand, Array | float]]):
    """Per-joint arrays are in the order of `robot.joints`.

    Until the first command, a lying robot is limp and a standing one holds its default pose. So does an arm, however
    it starts. An arm's motors are servos, with a top speed and backlash, and it may have a `cube` on its table.
    A robot that cannot stand by itself has a `hoist`, in which it hangs instead of lying.
    """

    def __init__(
        self,
        robot: Robot,
        model: Path | None = None,
        conditions: Conditions | None = None,
        start: Start = "lying",
        cube: bool = False,
    ) -> None:
        self._is_arm = robot.kind == "arm"
        if not robot.joints:
            raise InputError(f"{robot.name} has no joints to simulate")
        if cube and not self._is_arm:
            raise InputError(f"only an arm can have a cube, and {robot.name} is none")
        super().__init__(full_scene(robot, model, cube=cube), conditions)
        conditions, compiled = self.conditions, self.model
        self.deviations = ARM_NOISE if self._is_arm else NOISE
        carrier = self._hand() if self._is_arm else self.scene.base_body
        compiled.body_mass[carrier] += conditions.payload
        compiled.actuator_forcerange[:] *= conditions.motor_strength
        if self.scene.cube:
            compiled.body_mass[self.scene.cube.body] = conditions.cube_mass
            self.resize_cube(conditions.cube_size)
        mujoco.mj_setConst(compiled, self.data)
        self._is_held = conditions.held and robot.floating
        if self._is_held:
            hold_base(self.scene)
        self.hoist = Hoist(self.scene, self.data) if robot.needs_hoist and not self._is_held else None
        self._travel = robot.max_speed * conditions.servo_speed * compiled.opt.timestep
        self._play = robot.backlash * conditions.backlash
        self.reset(start)

    @property
    def joint_pos(self) -> Array:
        return self.data.qpos[self.scene.joint_qpos]

    @property
    def torque(self) -> Array:
        """What the motors gave in the last physics step."""
        return self.data.actuator_force.copy()

    @property
    def twist(self) -> Array:
        """The true forward speed, leftward speed and yaw rate, in the body's frame."""
        return np.array([*(self.base_vel @ rotation_matrix(self.base_quat))[:2], self.base_gyro[2]])

    @property
    def tool_pos(self) -> Array:
        """By the description's kinematics, since someone else's model has no such site."""
        return self.robot.posed(self.joint_pos).site(self.robot.tool).xpos.copy()

    @property
    def cube_pos(self) -> Array:
        """Its true centre."""
        assert self.scene.cube
        return self.data.qpos[self.scene.cube.qpos :][:3].copy()

    def resize_cube(self, size: float) -> None:
        """Metres along an edge. Place it afterwards."""
        cube, model = self.scene.cube, self.model
        assert cube
        model.geom_size[cube.geom], model.body_inertia[cube.body] = size / 2, model.body_mass[cube.body] * size**2 / 6

    def place_cube(self, place: Sequence[float] | Array, heading: float = 0.0) -> None:
        """At rest on the table, at this x and y."""
        cube = self.scene.cube
        assert cube
        x, y, *_ = place
        self.data.qpos[cube.qpos :][:7] = x, y, self.model.geom_size[cube.geom, 2], *quat_from_rpy([0, 0, heading])
        self.data.qvel[cube.dof :][:6] = 0

    def place_joints(self, joint_pos: Array) -> None:
        """At rest in this pose, and holding it."""
        self.scene.place(self.data.qpos, joint_pos)
        self.data.qvel[self.scene.joint_dofs] = self.data.qvel[self.scene.linkage.dofs] = 0
        self._setpoint = self._shaft = joint_pos
        self._apply((JointCommand(joint_pos, 0 * joint_pos, self.robot.kp, self.robot.kd), 0.0))

    def command(self, command: JointCommand, torque: Array | float = 0.0) -> None:
        """Takes effect after the delay. `torque` is added to that of the gains."""
        self._send((command, torque))

    def camera_of(self, signal: str, views: Mapping[str, View]) -> Camera:
        """Where a policy's manifest has that picture's camera, or else as the robot's description does."""
        robot = self.robot
        if signal in views and robot.tool:
            return Camera.of_view(views[signal], robot.model, robot.tool)
        return robot.cameras[camera_name(robot.cameras, signal.partition("_")[2], robot.name)]

    def frame(self, camera: str | Camera = "", size: Size = (480, 640), depth: bool = False) -> NDArray:
        """[height, width, 3] of 8-bit RGB, or [height, width] of metres. By default from the robot's first camera."""
        if isinstance(camera, str):
            camera = self.robot.cameras[camera_name(self.robot.cameras, camera, self.robot.name)]
        return pixels_of_signal(self._picture(camera, size, 1, depth))

    def pictures(self, inputs: Mapping[str, tuple[int, ...]], views: Mapping[str, View]) -> Signals:
        """Those of a policy's inputs that are pictures. `views` is its manifest's `cameras`."""
        return {
            name: self._picture(self.camera_of(name, views), (shape[1], shape[2]), PICTURE_SAMPLES, is_depth(name))
            for name, shape in inputs.items()
            if is_picture(name)
        }

    def _picture(self, camera: Camera, size: Size, samples: int, depth: bool) -> Array:
        pose, edge = np.eye(7)[3], 0.0
        if cube := self.scene.cube:
            pose, edge = self.data.qpos[cube.qpos :][:7], 2 * self.model.geom_size[cube.geom, 0]
        return self._webcam.picture(camera, self.joint_pos, pose, edge, size=size, samples=samples, depth=depth)

    @functools.cached_property
    def _webcam(self) -> "Webcam":
        from robotrl.assess.webcam import Webcam  # torch takes seconds to import

        return Webcam(self.robot)

    def _hand(self) -> int:
        return int(self.model.joint(self.robot.joints[self.robot.tool_joints()[-1]]).bodyid[0])

    def _pose(self, start: Start) -> None:
        robot, zeros = self.robot, np.zeros(len(self.robot.joints))
        self.place_joints(robot.default_joint_pos)
        self.base_pos[:], self.base_quat[:] = (0, 0, robot.standing_height), (1, 0, 0, 0)
        self.base_pos[2] += self._is_held * (robot.standing_height + HELD_CLEARANCE)
        if self.scene.cube:
            self.place_cube(self.cube_pos)
        if self.hoist:
            self.hoist.reset(hanging=start == "lying")
        if start == "lying" and not self._is_arm:
            self._apply((JointCommand(zeros, zeros, zeros, zeros + LIMP_DAMPING), 0.0))
            self._integrate(round(SINKING_SECONDS / self.model.opt.timestep))

    def _sense(self) -> Signals:
        signals = {"joint_pos": self.joint_pos, "joint_vel": self.data.qvel[self.scene.joint_dofs]} | super()._sense()
        if self.scene.cube:
            signals["object_pos"] = self.cube_pos + self.conditions.object_error
        return signals

    def _apply(self, command: tuple[JointCommand, Array | float]) -> None:
        (position, velocity, kp, kd), torque = command
        strength, bias = self.conditions.motor_strength * self.robot.strength, self.model.actuator_biasprm
        self.data.ctrl[:] = self._target = position
        self._limp = kp == 0
        if self.hoist:
            self.hoist.watch(command[0])
        self.model.actuator_gainprm[:, 0] = stiffness = strength * self.conditions.stiffness * kp
        bias[:, 0] = strength * (kd * velocity + torque)
        bias[:, 1], bias[:, 2] = -stiffness, -strength * kd

    def _integrate(self, steps: int) -> None:
        if self.hoist:
            self.hoist.integrate(steps)
            return
        if not self._is_arm:
            mujoco.mj_step(self.model, self.data, steps)
            return
        while steps:
            self._setpoint, self._shaft = follow(self._setpoint, self._shaft, self._target, self._travel, self._play)
            self.data.ctrl[:] = self._shaft
            alike = steps if self._setpoint.tobytes() == self._target.tobytes() else 1  # once there, it stays
            mujoco.mj_step(self.model, self.data, alike)
            steps -= alike
        if self._limp.any():  # such a servo will start from wherever it has sunk to
            self._setpoint, self._shaft = np.where(self._limp, self.joint_pos, [self._setpoint, self._shaft])


class SimDriver(Driver):
    """The simulator keeps up with the loop's clock, so it runs in lockstep on a `ManualClock`."""

    flight_driver, wheeled_driver = SimFlightDriver, SimWheeledDriver

    def __init__(self, setup: Setup, simulator: Simulator | None = None) -> None:
        super().__init__(setup)
        if simulator is None:
            wanted = SimConnection.of(setup)
            cube = wanted.cube is not None or needs_cube((*setup.signals, *setup.perceived))
            simulator = Simulator(wanted.load_robot(setup), wanted.model, wanted, wanted.start, cube)
            if wanted.cube is not None:
                simulator.place_cube(wanted.cube)
        self.simulator, robot = simulator, simulator.robot
        self._pictures = {name: shape for name, shape in setup.pictures.items() if name in setup.signals}
        others = tuple(name for name in setup.signals if name not in self._pictures)
        simulator.require_fit(dataclasses.replace(setup, signals=others))
        simulator.pictures(self._pictures, setup.views)  # the first is slow, and may be refused
        if strangers := [motor for motor in setup.motors if motor not in robot.joints]:
            raise unknown(f"joint of {robot.name}", strangers[0], robot.joints)
        if idle := [joint for joint in robot.joints if joint not in setup.motors]:
            raise InputError(f"nothing commands the joint {idle[0]!r} of {robot.name}")
        self._joint_of_motor = np.array([robot.joints.index(motor) for motor in setup.motors])
        self._motor_of_joint = np.argsort(self._joint_of_motor)

    def read(self) -> Reading:
        now = self.setup.clock()
        self.simulator.follow(now)
        signals = self.simulator.signals() | self.simulator.pictures(self._pictures, self.setup.views)
        for name in ("joint_pos", "joint_vel"):
            signals[name] = signals[name][self._joint_of_motor]
        return Reading(signals, dict.fromkeys(signals, now))

    def write(self, command: JointCommand) -> None:
        self.simulator.command(JointCommand(*(values[self._motor_of_joint] for values in command)))
