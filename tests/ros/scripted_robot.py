"""A ROS robot with no physics, whose messages a test can spoil."""

import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState

from tests.support.policies import JOINTS, MANIFEST


class ScriptedRobot:
    """Its joints are wherever the last command put them. It names them in a new order every time."""

    def __init__(self, graph, prefix="", commands="joint_commands", automatic=True):
        self._joint_states = graph.node.create_publisher(JointState, f"{prefix}joint_states", qos_profile_sensor_data)
        self._imu = graph.node.create_publisher(Imu, f"{prefix}imu", qos_profile_sensor_data)
        self.commands = graph.record(JointState, f"{prefix}{commands}") if commands else []
        self.gains = graph.record(JointState, f"{prefix}joint_gains")
        self._random = np.random.default_rng(0)
        self.mend()
        if automatic:
            graph.node.create_timer(0.02, self.publish)

    def mend(self):
        self.names, self.silent, self.obeys = list(JOINTS), False, True
        self.position, self.velocity = {}, {}  # by name, for joints that do not obey
        self.quat_xyzw, self.gyro = (0.0, 0.0, 0.0, 1.0), (0.0, 0.0, 0.0)
        self.commands.clear()

    @property
    def damped(self):
        return bool(self.gains) and not any(self.gains[-1].position) and all(self.gains[-1].velocity)

    def joint_state(self, names):
        position = dict(zip(JOINTS, MANIFEST.default_joint_pos, strict=True))
        if self.commands and self.obeys:
            position.update(zip(self.commands[-1].name, self.commands[-1].position, strict=True))
        position |= self.position
        names = [names[i] for i in self._random.permutation(len(names))]
        velocity = [self.velocity.get(name, 0.0) for name in names]
        return JointState(name=names, position=[position.get(name, 0.0) for name in names], velocity=velocity)

    def publish(self):
        if self.silent:
            return
        message = Imu()
        q, rate = message.orientation, message.angular_velocity
        q.x, q.y, q.z, q.w = self.quat_xyzw
        rate.x, rate.y, rate.z = self.gyro
        self._imu.publish(message)
        self._joint_states.publish(self.joint_state(self.names))
