"""The four ways in which a ROS robot takes joint commands."""

import threading
import time
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robotrl.drivers.ros.connection import RosConnection, profile_entries
from robotrl.drivers.ros.messages import LAST_COMMAND_WAIT, RELIABLE, floats, joint_state, stamp_by
from robotrl.drivers.ros.sensors import Joints
from robotrl.runtime.driver import JointCommand, Setup
from robotrl.runtime.signals import Array


class Output(ABC):
    message_type: Any

    def __init__(self, node: Node, connection: RosConnection, setup: Setup, joints: Joints) -> None:
        self.setup, self.joints = setup, joints
        self.publisher = node.create_publisher(self.message_type, connection.commands, RELIABLE)
        self.order = [setup.motors.index(motor) for motor in connection.order]
        self.max_torque = np.array([joint.max_torque or np.inf for joint in profile_entries(setup)])

    @abstractmethod
    def write(self, command: JointCommand) -> None: ...

    def close(self) -> None:
        self.publisher.wait_for_all_acked(LAST_COMMAND_WAIT)

    def torque(self, command: JointCommand) -> Array:
        """The PD torque; zero for a joint whose state is old or not a number, since nothing would correct it."""
        (position, velocity), arrived = self.joints.poll()
        with np.errstate(all="ignore"):
            torque = command.kp * (command.position - position) + command.kd * (command.velocity - velocity)
        fresh = self.setup.clock() - arrived[: self.joints.needed_rows].min(axis=0) <= self.setup.profile.limits.max_age
        return np.where(fresh & np.isfinite(torque), torque, 0.0).clip(-self.max_torque, self.max_torque)


class JointStateOutput(Output):
    message_type = JointState

    def __init__(self, node: Node, connection: RosConnection, setup: Setup, joints: Joints) -> None:
        self._gains = node.create_publisher(JointState, connection.gains, RELIABLE)
        super().__init__(node, connection, setup, joints)

    def write(self, command: JointCommand) -> None:
        stamp, motors = stamp_by(self.setup.clock), self.setup.motors
        message = joint_state(stamp, motors, command.position, command.velocity, self.torque(command))
        self._gains.publish(joint_state(stamp, motors, command.kp, command.kd))
        self.publisher.publish(message)

    def close(self) -> None:
        self._gains.wait_for_all_acked(LAST_COMMAND_WAIT)
        super().close()


class PositionOutput(Output):
    message_type = Float64MultiArray

    def write(self, command: JointCommand) -> None:
        self.publisher.publish(Float64MultiArray(data=floats(command.position[self.order])))


class TrajectoryOutput(Output):
    message_type = JointTrajectory

    def write(self, command: JointCommand) -> None:
        # The zero stamp means now. There are no velocities: the controller rejects a last point that has some.
        reached = Duration(nanoseconds=round(1e9 / self.setup.control_hz)).to_msg()
        point = JointTrajectoryPoint(positions=floats(command.position), time_from_start=reached)
        self.publisher.publish(JointTrajectory(joint_names=list(self.setup.motors), points=[point]))


class EffortOutput(Output):
    """A policy's rate is too low for a PD loop, so a thread closes it at `effort_hz`."""

    message_type = Float64MultiArray

    def __init__(self, node: Node, connection: RosConnection, setup: Setup, joints: Joints) -> None:
        super().__init__(node, connection, setup, joints)
        self._period = 1 / connection.effort_hz
        self._patience = 1 / setup.control_hz + setup.profile.limits.max_lateness
        self._newest: tuple[JointCommand, float] | None = None  # and when it was written
        self._closing = threading.Event()
        self._servo = threading.Thread(target=self._serve, name="effort servo", daemon=True)
        self._servo.start()

    def write(self, command: JointCommand) -> None:
        if not self._servo.is_alive():
            raise RuntimeError("the thread that computes torques has ended")
        self._newest = command, self.setup.clock()

    def close(self) -> None:
        self._closing.set()
        self._servo.join()
        super().close()

    def _serve(self) -> None:
        """The controller keeps its last torque for ever, so whenever commands cease, that torque is zero."""
        due, active, zeros = time.monotonic(), False, np.zeros(len(self.order))
        try:
            while not self._closing.wait(due - time.monotonic()):
                newest = self._newest
                if newest and 0 <= self.setup.clock() - newest[1] <= self._patience:
                    active = True
                    self._publish(self.torque(newest[0]))
                elif active:
                    active, self._newest = False, None
                    self._publish(zeros)
                due = max(due + self._period, time.monotonic())
        finally:
            if active:
                self._publish(zeros)

    def _publish(self, torque: Array) -> None:
        self.publisher.publish(Float64MultiArray(data=floats(torque[self.order])))


OUTPUTS: dict[str, type[Output]] = {
    "joint_state": JointStateOutput,
    "position": PositionOutput,
    "trajectory": TrajectoryOutput,
    "effort": EffortOutput,
}
