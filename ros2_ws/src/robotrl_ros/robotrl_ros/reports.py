"""What the policy node publishes. Each class is a hook of the control loop that only wakes the executor's thread."""

import threading
from collections.abc import Callable

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import Imu, JointState

from robotrl.drivers.ros.messages import RELIABLE, imu, joint_state
from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.signals import Array
from robotrl.runtime.step import State, Step

DIAGNOSTICS_PERIOD = 0.5


class Diagnostics:
    """Twice a second, and at once when the state or the fault changes. `problem` gives a warning, or ""."""

    def __init__(self, node: Node, loop: ControlLoop, problem: Callable[[], str]) -> None:
        self._node, self._loop, self._problem = node, loop, problem
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", RELIABLE)
        self._changed = node.create_guard_condition(self._publish)
        node.create_timer(DIAGNOSTICS_PERIOD, self._publish, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._seen: object = None
        self._logged: object = None
        self._lock = threading.Lock()

    def __call__(self, step: Step) -> None:
        if (now := (step.state, step.fault and step.fault.name)) != self._seen:
            self._seen = now
            self._changed.trigger()

    def publish_last(self) -> None:
        self._publish()
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def _publish(self) -> None:
        with self._lock:
            state, fault, problem = self._loop.state, self._loop.fault, self._problem()
            values = {
                "state": state.value,
                "fault": fault.name if fault else "",
                "fault_detail": fault.detail if fault else "",
                "warning": problem,
            } | {name: str(round(figure, 3)) for name, figure in self._loop.timing.summary().items()}
            level = DiagnosticStatus.WARN if fault or problem else DiagnosticStatus.OK
            status = DiagnosticStatus(
                level=DiagnosticStatus.ERROR if state is State.FAULT else level,
                name=self._node.get_fully_qualified_name(),
                message="; ".join(str(part) for part in (state.value, fault, problem) if part),
                hardware_id=self._loop.policy.manifest.robot,
                values=[KeyValue(key=key, value=value) for key, value in values.items()],
            )
            message = DiagnosticArray(status=[status])
            message.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(message)
            if (news := (state, values["fault"], bool(problem))) != self._logged:
                self._logged = news
                if state is State.FAULT:
                    self._node.get_logger().error(status.message)
                else:
                    self._node.get_logger().info(status.message)


class RobotState:
    """`joint_states` and `imu` for a robot that does not publish them, in the policy's names and the body's axes."""

    def __init__(self, node: Node, loop: ControlLoop) -> None:
        self._node, self._loop = node, loop
        self._joint_states = node.create_publisher(JointState, "joint_states", RELIABLE)
        self._imu = node.create_publisher(Imu, "imu", RELIABLE)
        self._stepped = node.create_guard_condition(self._publish)
        self._published: Array = np.zeros(0)

    def __call__(self, _: Step) -> None:
        self._stepped.trigger()

    def _publish(self) -> None:
        step = self._loop.last
        if step is None or not step.signals:
            return
        signals, stamp = step.signals, self._node.get_clock().now().to_msg()
        joints = np.array([signals["joint_pos"], signals["joint_vel"]])
        # After a lost link the driver repeats what it last heard, which must not go out with a new stamp.
        if step.fault and np.array_equal(joints, self._published, equal_nan=True):
            return
        self._published = joints
        self._joint_states.publish(joint_state(stamp, self._loop.policy.manifest.joints, *joints))
        if "imu_quat" in signals and "imu_gyro" in signals:
            self._imu.publish(imu(stamp, signals["imu_quat"], signals["imu_gyro"]))
