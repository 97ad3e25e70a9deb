"""Reading `odom`."""

import math

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.node import Node

from robotrl.drivers.ros.connection import RosConnection
from robotrl.drivers.ros.messages import wxyz, xyz
from robotrl.drivers.ros.sensors import Newest
from robotrl.runtime.driver import Reading, Setup
from robotrl.runtime.guards import QUATERNION_TOLERANCE
from robotrl.runtime.places import wrong_frame
from robotrl.runtime.rotations import quat_from_rpy, rotation_matrix, times

CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])


class Position(Newest):
    """`base_pos` and `base_vel` in the odometry's frame, to whose heading it also turns the reading's `imu_quat`.

    It `gives_attitude` in the place of an IMU that the robot lacks.
    """

    def __init__(self, node: Node, connection: RosConnection, setup: Setup, gives_attitude: bool = False) -> None:
        super().__init__(node, Odometry, connection.odom, setup.clock)
        self._frame, self._max_variance = setup.profile.frame_for(setup.kind), connection.max_position_variance
        self._mounting = quat_from_rpy(np.radians(setup.profile.imu_rpy_deg))
        self._turn, self._turned_for = np.array([1.0, 0, 0, 0]), None
        self.doubt = ""  # why the estimate is not to be trusted
        self._gives_attitude = gives_attitude

    @property
    def message(self) -> Odometry | None:
        return self._message

    def add_to(self, reading: Reading) -> None:
        if (message := self._poll(reading)) is None:
            return
        quat = wxyz(message.pose.pose.orientation)
        problem = wrong_frame(self._topic, message.header.frame_id, self._frame)
        if not abs((length := math.hypot(*quat)) - 1) <= QUATERNION_TOLERANCE:
            problem = f"the orientation in {self._topic} has length {length:.3g}, so it is no rotation"
        imu_quat = reading.signals.get("imu_quat")
        if problem:
            reading.missing = reading.missing or problem
        else:
            reading.signals["base_pos"] = xyz(message.pose.pose.position)
            reading.signals["base_vel"] = rotation_matrix(quat / length) @ xyz(message.twist.twist.linear)
            reading.arrived["base_pos"] = reading.arrived["base_vel"] = self._arrived
            if self._gives_attitude:
                reading.signals |= {"imu_quat": quat, "imu_gyro": xyz(message.twist.twist.angular)}
                reading.arrived["imu_quat"] = reading.arrived["imu_gyro"] = self._arrived
            variance = max(message.pose.covariance[i] for i in (0, 7, 14))
            excess = f"{self._topic} gives a variance of {variance:.3g} m², beyond {self._max_variance:g}"
            self.doubt = "" if variance <= self._max_variance else excess
            if imu_quat is not None and message is not self._turned_for:
                self._turned_for = message
                self._align(times(self._mounting) @ quat, imu_quat)
        if imu_quat is not None:
            reading.signals["imu_quat"] = times(imu_quat) @ self._turn

    def _align(self, by_odometry: np.ndarray, by_imu: np.ndarray) -> None:
        """Keep the part about the vertical of the rotation between the two."""
        w, _, _, z = times(by_imu * CONJUGATE) @ by_odometry
        if (length := math.hypot(w, z)) > 0.5:
            self._turn = np.array([w, 0, 0, z]) / length
