"""The `ros` driver of a wheeled robot."""

import math
import threading
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import LaserScan

from robotrl.drivers.ros.frames import Frames
from robotrl.drivers.ros.link import RosLink
from robotrl.drivers.ros.messages import LAST_COMMAND_WAIT, RELIABLE, stamp_by, twist_stamped
from robotrl.drivers.ros.odometry import Position
from robotrl.drivers.ros.sensors import Newest, Orientation
from robotrl.errors import InputError
from robotrl.runtime.driver import Reading, Setup
from robotrl.runtime.mobility import Mounting
from robotrl.runtime.wheeled.laser import Laser
from robotrl.runtime.wheeled_driver import Placement, TwistCommand, WheeledDriver

TYPES = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}
LOOK_SECONDS = 0.05
LEAST_UPRIGHT = math.cos(math.radians(10))


class Scanner(Newest):
    def __init__(self, node: Node, topic: str, setup: Setup, frames: Frames) -> None:
        super().__init__(node, LaserScan, topic, setup.clock)
        self._frames, self._period = frames, 1 / setup.control_hz
        self._made: tuple[LaserScan, Laser] | None = None

    def add_to(self, reading: Reading, odometry: Any) -> None:
        if (message := self._poll(reading)) is None or odometry is None:
            return
        if self._made is None or self._made[0] is not message:
            self._made = message, self._laser(message, odometry)
        reading.laser = self._made[1]

    def _laser(self, scan: LaserScan, odometry: Any) -> Laser:
        ranges = np.array(scan.ranges, float)
        with np.errstate(invalid="ignore"):
            angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
        sweep = abs(scan.time_increment) * len(ranges) or scan.scan_time
        sweep = sweep if 0 < sweep < math.inf else 0.0
        # It has waited for up to a control period. The robot's stamps tell how long, and are trusted with no more.
        waited = min(max(_seconds(odometry) - _seconds(scan) - sweep, 0.0), self._period)
        mounting = self._mounting(scan.header.frame_id, odometry.child_frame_id)
        return Laser(angles, ranges, scan.range_min, scan.range_max, self._arrived - waited, sweep, mounting)

    def _mounting(self, frame: str, base: str) -> Mounting | str:
        if isinstance(found := self._frames.locate(frame, base or "base_link"), str):
            return found
        (x, y, _), turn = found.shift.tolist(), found.turn
        if abs(turn[2, 2]) < LEAST_UPRIGHT or max(abs(x), abs(y)) > 10:
            return f"the frame {frame[:100]!r} is not level, or not on the robot"
        return Mounting(x, y, math.degrees(math.atan2(turn[1, 0], turn[0, 0])), bool(turn[2, 2] < 0))


class RosWheeledDriver(RosLink[TwistCommand], WheeledDriver):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        connection, profile = self._connection, setup.profile
        self.frames = Frames()
        if not setup.watchdog:
            self.frames.listen(self._node, connection.tf, connection.tf_static)
        self._imu = Orientation(self._node, connection.imu, setup.clock) if profile.imu else None
        self._position = Position(self._node, connection, setup, gives_attitude=not profile.imu)
        scans = ("scan" in setup.signals or profile.driving.stops_short) and not setup.watchdog
        self._scanner = Scanner(self._node, connection.scan, setup, self.frames) if scans else None
        self._publisher: Publisher | None = None
        self._closing = threading.Event()
        self._lookout = threading.Thread(target=self._advertise_when_known, name="command type", daemon=True)

    def read(self) -> Reading:
        reading = Reading(second_publisher=self._rivals())
        self.frames.poll()
        if self._imu:
            self._imu.add_to(reading)
        self._position.add_to(reading)
        if self._scanner:
            self._scanner.add_to(reading, self._position.message)
        return reading

    def locate(self, frame: str) -> Placement | str:
        return self.frames.locate(frame, self.setup.profile.frame_for(self.setup.kind))

    def take_control(self) -> None:
        if self.setup.watchdog:  # it is opened before the robot need be there
            self._lookout.start()
            return
        deadline = time.monotonic() + self._connection.discovery_timeout
        while problem := self._advertise():
            if time.monotonic() > deadline:
                raise InputError(problem)
            time.sleep(LOOK_SECONDS)
        assert self._publisher is not None
        self._await_listener(self._publisher, ", so check connection.stamped")

    def write(self, command: TwistCommand) -> None:
        if (publisher := self._publisher) is not None:
            message = twist_stamped(stamp_by(self.setup.clock), (command.speed, 0, 0), (0, 0, command.turn_rate))
            publisher.publish(message if publisher.msg_type is TwistStamped else message.twist)

    def _advertise(self) -> str:
        """Or say why not. A robot ignores the wrong type without a word, so its subscription decides."""
        if self._publisher is not None:
            return ""
        if (stamped := self._connection.stamped) is None:
            found = {info.topic_type for info in self._node.get_subscriptions_info_by_topic(self._commands)}
            if not (kinds := [kind for name, kind in TYPES.items() if name in found]):
                return f"nothing subscribes to {self._commands} as Twist or TwistStamped"
            if len(kinds) > 1:
                return f"{self._commands} is read both as Twist and as TwistStamped: set connection.stamped"
            stamped = kinds[0] is TwistStamped
        self._publisher = self._node.create_publisher(TwistStamped if stamped else Twist, self._commands, RELIABLE)
        return ""

    def _advertise_when_known(self) -> None:
        while self._advertise() and not self._closing.wait(LOOK_SECONDS):
            pass

    def _flush(self) -> None:
        self._closing.set()
        if self._lookout.is_alive():
            self._lookout.join()
        if self._publisher is not None:
            self._publisher.wait_for_all_acked(LAST_COMMAND_WAIT)


def _seconds(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9
