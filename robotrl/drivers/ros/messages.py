"""What the driver and the nodes share of ROS: qualities of service, and messages made from arrays.

Every number goes through `float`: rclpy sends an int or a float32 in a float64 field as garbage.
"""

import array
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped, Quaternion, TwistStamped
from nav_msgs.msg import Odometry
from numpy.typing import NDArray
from rclpy.duration import Duration
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import Image, Imu, JointState, LaserScan

from robotrl.runtime.driver import Clock
from robotrl.runtime.images import image_fields
from robotrl.runtime.rotations import rotation_matrix
from robotrl.runtime.signals import Array, Signals

LAST_COMMAND_WAIT = Duration(seconds=0.5)
RELIABLE = QoSProfile(depth=10, reliability=ReliabilityPolicy.RELIABLE)


def best_effort(depth: int = 1) -> QoSProfile:
    """Hears reliable and best-effort publishers alike."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def take(subscription: Subscription) -> Iterator[Any]:
    """The messages that wait, oldest first. An executor would wake a thread for each one of a 500 Hz stream."""
    for _ in range(subscription.qos_profile.depth):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, False)
        if taken is None:
            return
        yield taken[0]


def to_stamp(seconds: float) -> Time:
    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    return Time(sec=sec, nanosec=nanosec)


def stamp_by(clock: Clock) -> Time:
    """Now: the calendar's time, unless the loop follows a simulator's."""
    return to_stamp(time.time() if clock is time.monotonic else clock())


def xyz(vector: Any) -> Array:
    return np.array([vector.x, vector.y, vector.z])


def wxyz(quat: Quaternion) -> Array:
    return np.array([quat.w, quat.x, quat.y, quat.z])


def floats(values: Iterable[Any]) -> list[float]:
    return [float(value) for value in values]


def joint_state(
    stamp: Time, names: Sequence[str], position: Iterable[Any], velocity: Iterable[Any], effort: Iterable[Any] = ()
) -> JointState:
    message = JointState(name=list(names), position=floats(position), velocity=floats(velocity), effort=floats(effort))
    message.header.stamp = stamp
    return message


def imu(stamp: Time, quat_wxyz: Iterable[Any], gyro: Iterable[Any]) -> Imu:
    message = Imu()
    message.header.stamp, message.header.frame_id = stamp, "base_link"
    orientation, rate = message.orientation, message.angular_velocity
    orientation.w, orientation.x, orientation.y, orientation.z = floats(quat_wxyz)
    rate.x, rate.y, rate.z = floats(gyro)
    message.linear_acceleration_covariance[0] = -1.0  # not measured
    return message


def image(stamp: Time, frame: str, pixels: NDArray) -> Image:
    fields = image_fields(pixels)
    message = Image(**fields | {"data": array.array("B", fields["data"])})  # rclpy checks other bytes one by one
    message.header.stamp, message.header.frame_id = stamp, frame
    return message


def twist_stamped(stamp: Time, linear: Iterable[Any] = (0, 0, 0), angular: Iterable[Any] = (0, 0, 0)) -> TwistStamped:
    message = TwistStamped()
    message.header.stamp, message.header.frame_id = stamp, "base_link"
    _fill(message.twist.linear, linear)
    _fill(message.twist.angular, angular)
    return message


def pose_stamped(stamp: Time, frame: str, position: Iterable[Any]) -> PoseStamped:
    message = PoseStamped()
    message.header.stamp, message.header.frame_id = stamp, frame
    _fill(message.pose.position, position)
    return message


def odometry(stamp: Time, frame: str, signals: Signals) -> Odometry:
    """From the four signals of a free base. As ROS has it, the twist is in the body's frame."""
    message, attitude = Odometry(child_frame_id="base_link"), imu(stamp, signals["imu_quat"], signals["imu_gyro"])
    message.header.stamp, message.header.frame_id = stamp, frame
    pose, twist = message.pose.pose, message.twist.twist
    pose.orientation, twist.angular = attitude.orientation, attitude.angular_velocity
    _fill(pose.position, signals["base_pos"])
    _fill(twist.linear, signals["base_vel"] @ rotation_matrix(signals["imu_quat"]))
    return message


def laser_scan(
    stamp: Time,
    frame: str,
    ranges: Sequence[float] | Array,
    limits: Sequence[float],
    first: float = 0.0,
    sweep: float = 0.0,
) -> LaserScan:
    """Of the whole circle, anticlockwise from the angle `first`."""
    count, message = len(ranges), LaserScan(ranges=array.array("f", ranges), scan_time=float(sweep))
    message.header.stamp, message.header.frame_id = stamp, frame
    message.angle_min, message.angle_max = float(first), first + math.tau * (count - 1) / count
    message.angle_increment, message.time_increment = math.tau / count, sweep / count
    message.range_min, message.range_max = map(float, limits)
    return message


def _fill(vector: Any, values: Iterable[Any]) -> None:
    vector.x, vector.y, vector.z = floats(values)
