"""One simulated wheeled robot in a furnished room, and the `sim` driver for it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import mujoco
import numpy as np

from robotrl.assess.lockstep import Conditions, Lockstep, SimConnection, Start
from robotrl.assess.premises import Premises, Room
from robotrl.assess.spinning_lidar import PARTS, SWEEP, Habit, SpinningLidar
from robotrl.robots.description import Robot
from robotrl.robots.drive import drive_of
from robotrl.robots.furniture import Furniture
from robotrl.robots.routes import clearances
from robotrl.robots.scene import full_scene
from robotrl.runtime.driver import Reading, Setup
from robotrl.runtime.mobility import Mounting
from robotrl.runtime.signals import Array, Signals
from robotrl.runtime.wheeled.pose import Pose, heading_of
from robotrl.runtime.wheeled_driver import STILL, TwistCommand, WheeledDriver
from robotrl.settings import Bounds, Seed, from_mapping

NOISE = {"imu_quat": 0.0025, "imu_gyro": 0.02, "base_vel": 0.01, "neighbors": 0.02}
RANGE_NOISE = 0.01  # metres
FURNITURE_HEIGHT = 2.5  # in heights of the lidar
ABOVE_ROBOT = 0.005  # metres, so that no ray meets the robot itself


class Rover(Lockstep[TwistCommand]):
    """It starts at the origin, facing along x. Its odometry goes by its wheels and its true heading, so it can slip."""

    deviations = NOISE

    def __init__(
        self,
        robot: Robot,
        model: Path | None = None,
        conditions: Conditions | None = None,
        *,
        premises: Premises | None = None,
        room: int = 0,
        lidar: Habit = "lds-01",
        mounting: Mounting | None = None,
    ) -> None:
        self.drive, self.premises = drive_of(robot), premises or Premises()
        self._habit, self._mounting, rooms = lidar, mounting or Mounting(), self.premises.rooms
        self._walkers: Any = None
        if self.premises.people:
            from robotrl.assess.walkers import Walkers  # torch takes seconds to import

            self._walkers = Walkers(self.premises.people)
        people, girth = (self._walkers.settings.count, self._walkers.settings.radius) if self._walkers else (0, 0.0)
        largest = max(rooms.side[1], rooms.wall_length[1], rooms.crate_side[1], rooms.post_radius[1], girth)
        self._height = FURNITURE_HEIGHT * self.drive.lidar_height
        stock = Furniture.stock(rooms.boxes, rooms.posts + people, largest, self._height)
        super().__init__(full_scene(robot, model, ground=stock), conditions)
        self._first_geom, first_person = self.model.ngeom - len(stock), self.model.ngeom - people
        self.model.geom_size[first_person:, 0] = girth
        self.model.geom_contype[first_person:] = 0  # they ignore the robot, and would shove it through walls
        self.model.body_mass[self.scene.base_body] += self.conditions.payload
        self.model.actuator_forcerange[:] *= self.conditions.motor_strength
        for gains in (self.model.actuator_gainprm, self.model.actuator_biasprm):
            gains *= self.conditions.motor_strength
        mujoco.mj_setConst(self.model, self.data)
        self._stride = max(round(SWEEP / PARTS / self.model.opt.timestep), 1)
        self.enter(self.premises.draw(self.drive.radius, room)[0])

    @property
    def heading(self) -> float:
        return heading_of(self.base_quat)

    @property
    def position(self) -> Array:
        """Of the axle's middle, truly, on the floor."""
        x, y, _ = self.base_pos
        return np.array([*Pose(x, y, self.heading).of(*self.drive.axle), 0.0])

    @property
    def gap(self) -> float:
        """From the disc that holds the robot to the nearest furniture."""
        x, y = self.position[:2, None]
        nearest = clearances(x, y, self.room.boxes[None], self.room.posts[None])
        return float(nearest[0]) - self.drive.radius

    def enter(self, room: Room) -> None:
        """Start afresh in another room with as many things."""
        self.room = room
        self.reset()

    def command(self, command: TwistCommand) -> None:
        """Takes effect after the delay, and lasts for ever."""
        self._send(command)

    def _pose(self, start: Start) -> None:
        self.base_pos[:], self.base_quat[:] = (*-self.drive.axle, self.robot.standing_height), (1, 0, 0, 0)
        self.scene.place(self.data.qpos, self.robot.default_joint_pos)
        self._furnish()
        self._apply(STILL)
        self.touched = self.jostled = False  # by furniture, and by a person
        self._odometry, self._since_stride = np.zeros(3), 0
        deviation, seed = self.conditions.noise * RANGE_NOISE, self.conditions.seed
        self.lidar = SpinningLidar(self._habit, self._mounting, self.premises.scan_range, deviation, seed)
        mujoco.mj_kinematics(self.model, self.data)
        for _ in range(PARTS):
            self._cast(0.0)

    def _furnish(self) -> None:
        boxes, posts, _, spots, seed = self.room
        sizes, count = self.model.geom_size[self._first_geom :], self.model.ngeom - self._first_geom
        places, turns = self.data.mocap_pos[-count:], self.data.mocap_quat[-count:]
        sizes[: len(boxes), :2], sizes[len(boxes) :][: len(posts), 0] = boxes[:, 3:], posts[:, 2]
        places[:, 2], places[: len(boxes) + len(posts), :2] = self._height / 2, np.vstack([boxes[:, :2], posts[:, :2]])
        turns[: len(boxes), 0], turns[: len(boxes), 3] = np.cos(boxes[:, 2] / 2), np.sin(boxes[:, 2] / 2)
        if self._walkers:
            self._walkers.enter(boxes, posts, spots, seed)
            self._place_people()

    def _place_people(self) -> None:
        motion = self._walkers.motion
        self.data.mocap_pos[-len(motion) :, :2] = motion[:, :2]

    def _apply(self, command: TwistCommand) -> None:
        speeds = np.clip(np.array(command) @ self.drive.speeds, -self.robot.max_speed, self.robot.max_speed)
        self.data.ctrl[:] = np.where(self.robot.is_wheel, speeds, self.robot.default_joint_pos)

    def _integrate(self, steps: int) -> None:
        done, timestep = 0, self.model.opt.timestep
        while done < steps:
            count = min(steps - done, self._stride - self._since_stride)
            angles, before = self.data.qpos[self.scene.joint_qpos], self.heading
            mujoco.mj_step(self.model, self.data, count)
            rolled = (self.data.qpos[self.scene.joint_qpos] - angles) @ self.drive.twists[:, 0]
            heading = before + math.remainder(self.heading - before, math.tau) / 2
            self._odometry[:2] += rolled * math.cos(heading), rolled * math.sin(heading)
            done, self._since_stride = done + count, (self._since_stride + count) % self._stride
            if not self._since_stride:
                self._feel()
                self._cast(self.time + done * timestep)
                if self._walkers:
                    self._walkers.step(self._stride * timestep)
                    self._place_people()

    def _feel(self) -> None:
        self.touched |= bool((self.data.contact.geom >= self._first_geom).any())
        if self._walkers:
            nearest = np.linalg.norm(self._walkers.motion[:, :2] - self.position[:2], axis=1).min()
            self.jostled |= bool(nearest < self.drive.radius + self._walkers.settings.radius)

    def _cast(self, now: float) -> None:
        (x, y, _), height = self.position, self.drive.lidar_height + ABOVE_ROBOT
        self.lidar.advance(self.model, self.data, Pose(x, y, self.heading), height, now)

    def _sense(self) -> Signals:
        speed, heading = self.data.qvel[self.scene.joint_dofs] @ self.drive.twists[:, 0], self.heading
        signals = super()._sense() | {"base_pos": self._odometry.copy()}
        signals["base_vel"] = speed * np.array([math.cos(heading), math.sin(heading), 0])
        if self._walkers:  # a tracker on the robot places them by its odometry
            x, y, vx, vy = (self._walkers.motion + np.append((self._odometry - self.position)[:2], (0, 0))).T
            signals["neighbors"] = np.column_stack([x, y, 0 * x, vx, vy, 0 * x])
        return signals


@dataclass(frozen=True)
class RoomConnection(SimConnection):
    room: Seed = 0  # of those that the policy's task would draw
    people: Annotated[int, Bounds(0, 16)] | None = None  # by default as many as it was trained among
    lidar: Habit = "lds-01"


class SimWheeledDriver(WheeledDriver):
    """The lidar is where the profile says, and the simulator keeps up with the loop's clock."""

    def __init__(self, setup: Setup, simulator: Rover | None = None) -> None:
        super().__init__(setup)
        if simulator is None:
            wanted = from_mapping(RoomConnection, setup.profile.connection, "the profile's connection")
            premises = Premises.of(setup.manifest).with_people(wanted.people)
            robot, mounting = wanted.load_robot(setup), setup.profile.driving.lidar
            simulator = Rover(
                robot, wanted.model, wanted, premises=premises, room=wanted.room, lidar=wanted.lidar, mounting=mounting
            )
        simulator.require_fit(setup)
        self.simulator, self._dated = simulator, simulator.lidar.newest
        self._source: object = None

    def read(self) -> Reading:
        now, rover = self.setup.clock(), self.simulator
        rover.follow(now)
        signals = rover.signals()
        if "neighbors" in signals:
            signals["neighbors"] = np.column_stack([signals["neighbors"], np.ones(len(signals["neighbors"]))])
        if (laser := rover.lidar.newest) is not None and laser is not self._source:
            self._source, self._dated = laser, laser._replace(arrived=now - (rover.time - laser.arrived))
        return Reading(signals, dict.fromkeys(signals, now), laser=self._dated)

    def write(self, command: TwistCommand) -> None:
        self.simulator.command(command)
