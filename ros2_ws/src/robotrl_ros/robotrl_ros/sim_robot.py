"""The topics of one robot of the `sim` node."""

import array
import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Image, Imu, JointState, LaserScan

from robotrl.drivers.ros.messages import RELIABLE, imu, joint_state, laser_scan, odometry, pose_stamped, to_stamp
from robotrl.runtime.driver import FLIGHT_SIGNALS
from robotrl_ros.sim_commands import Commands, FlightCommands, JointCommands, TwistCommands

LEVEL = {"imu_quat": np.array([1.0, 0, 0, 0]), "imu_gyro": np.zeros(3)}


class SimulatedRobot:
    """Its topics begin with `prefix`. Its physics has it start at the origin, and its odometry at `place`."""

    def __init__(
        self, node: Node, scene: dict[str, Any], prefix: str, place: Sequence[float], stamped: bool, scan_frame: str
    ) -> None:
        self._node, self._joints, self._scan_frame = node, scene.get("joints", []), scan_frame
        self._place, self._touched = np.array([*place, 0.0]), False
        self.commanded_at: float | None = None  # in simulated time
        self.commands: Commands
        if scene.get("drives"):
            self.commands = TwistCommands(node, stamped, prefix)
            x, y, _ = scene["goal"] + self._place
            node.get_logger().info(f"in this room there is a way to x = {x:.2f}, y = {y:.2f}")
        else:
            self.commands = (FlightCommands if scene.get("rotors") else JointCommands)(node, scene, prefix)
        self._publishers = {
            topic: node.create_publisher(kind, prefix + topic, quality)
            for topic, kind, quality, exists in (
                ("joint_states", JointState, RELIABLE, self._joints),
                ("imu", Imu, RELIABLE, "imu_quat" in scene),
                ("odom", Odometry, RELIABLE, "imu_quat" in scene),
                ("object_pose", PoseStamped, RELIABLE, "object_pos" in scene),
                ("scan", LaserScan, RELIABLE, "scan" in scene),
                ("neighbors", Odometry, QoSProfile(depth=64), "neighbors" in scene),
                *((name, Image, RELIABLE, True) for name in scene.get("pictures", ())),
            )
            if exists
        }

    def publish(self, state: dict[str, Any], now: float) -> None:
        publishers, stamp = self._publishers, to_stamp(now)
        if "joint_states" in publishers:
            columns = state["joint_pos"], state["joint_vel"], state["torque"]
            publishers["joint_states"].publish(joint_state(stamp, self._joints, *columns))
        if "imu" in publishers:
            publishers["imu"].publish(imu(stamp, state["imu_quat"], state["imu_gyro"]))
            signals = {name: np.array(state[name]) for name in FLIGHT_SIGNALS}
            signals["base_pos"] += self._place
            publishers["odom"].publish(odometry(stamp, "odom", signals))
        if "object_pose" in publishers:
            frame = "odom" if "odom" in publishers else "base_link"
            publishers["object_pose"].publish(pose_stamped(stamp, frame, state["object_pos"]))
        for name, fields in state.get("pictures", {}).items():
            picture = Image(**fields | {"data": array.array("B", base64.b64decode(fields["data"]))})
            picture.header.stamp, picture.header.frame_id = stamp, name
            publishers[name].publish(picture)
        if "scan" in state:
            began = to_stamp(max(now - state["scan"]["sweep"], 0.0))
            publishers["scan"].publish(laser_scan(began, self._scan_frame, **state["scan"]))
            for number, person in enumerate(np.array(state.get("neighbors", [])), 1):
                publishers["neighbors"].publish(self._person(stamp, number, person))
        if state.get("touched") and not self._touched:
            self._node.get_logger().warning("the robot has touched the furniture")
        self._touched = bool(state.get("touched"))

    def _person(self, stamp: Time, number: int, motion: np.ndarray) -> Odometry:
        message = odometry(stamp, "odom", LEVEL | {"base_pos": motion[:3] + self._place, "base_vel": motion[3:]})
        message.child_frame_id = f"person_{number}"
        return message
