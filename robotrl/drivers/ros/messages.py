"""What the driver and the nodes share of ROS: qualities of service, and messages made from arrays.

Every number goes through `float`: rclpy sends an int or a float32 in a float64 field as garbage.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import Imu, JointState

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
