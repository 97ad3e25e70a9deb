"""What the policy node publishes. Each class is a hook of the control loop that only wakes the executor's thread."""

import threading
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import Image, Imu, JointState

from robotrl.drivers.ros.messages import RELIABLE, image, imu, joint_state, odometry
from robotrl.runtime.cameras import camera_for
from robotrl.runtime.images import pixels_of_signal
from robotrl.runtime.loop import ControlLoop
from robotrl.runtime.signals import is_picture
from robotrl.runtime.step import ADVICE, State, Step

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
        now = step.state, step.fault and step.fault.name, self._loop.airborne, self._loop.activity
        if now != self._seen:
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
                "airborne": str(self._loop.airborne).lower(),
                "activity": self._loop.activity,
            } | {name: str(round(figure, 3)) for name, figure in self._loop.timing.summary().items()}
            level = DiagnosticStatus.WARN if fault or problem else DiagnosticStatus.OK
            status = DiagnosticStatus(
                level=DiagnosticStatus.ERROR if state is State.FAULT else level,
                name=self._node.get_fully_qualified_name(),
                message="; ".join(str(part) for part in (state.value, ADVICE.get(state), fault, problem) if part),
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


class Pictures:
    """What the policy sees, at its own size, of each camera that is not a topic already."""

    def __init__(self, node: Node, loop: ControlLoop) -> None:
        self._node, self._loop = node, loop
        cameras = loop.driver.setup.profile.cameras
        self._publishers = {
            signal: node.create_publisher(Image, signal, RELIABLE)
            for signal in filter(is_picture, loop.policy.inputs)
            if (name := camera_for(signal, cameras)) is None or not cameras[name].topic
        }
        self._stepped = node.create_guard_condition(self._publish)
        self._published: dict[str, float | None] = {}  # when what was last published had arrived

    def __call__(self, _: Step) -> None:
        if self._publishers:
            self._stepped.trigger()

    def _publish(self) -> None:
        step, arrived, stamp = self._loop.last, self._loop.arrived, self._node.get_clock().now().to_msg()
        for signal, publisher in self._publishers.items():
            if step is not None and signal in step.signals and arrived.get(signal) != self._published.get(signal):
                self._published[signal] = arrived.get(signal)
                publisher.publish(image(stamp, signal, pixels_of_signal(step.signals[signal])))


class RobotState:
    """`joint_states` or `odom`, and `imu`, for a robot that does not publish them, in the policy's terms."""

    def __init__(self, node: Node, loop: ControlLoop) -> None:
        self._node, self._loop = node, loop
        setup = loop.driver.setup
        self._has_odometry, self._frame = not setup.motors, setup.profile.frame_for(setup.kind)
        kind, topic = (Odometry, "odom") if self._has_odometry else (JointState, "joint_states")
        self._state = node.create_publisher(kind, topic, RELIABLE)
        self._imu = None if setup.kind == "arm" else node.create_publisher(Imu, "imu", RELIABLE)
        self._stepped = node.create_guard_condition(self._publish)
        self._published: dict[str, float | None] = {}  # when what was last published had arrived

    def __call__(self, _: Step) -> None:
        self._stepped.trigger()

    def _publish(self) -> None:
        if (step := self._loop.last) is None:
            return
        signals, stamp = step.signals, self._node.get_clock().now().to_msg()
        if self._has_odometry:
            is_live = self._is_live(step, "imu_quat", "imu_gyro")
            if is_live and self._is_live(step, "base_pos", "base_vel"):
                self._state.publish(odometry(stamp, self._frame, signals))
        elif is_live := self._is_live(step, "joint_pos"):
            joints = self._loop.policy.manifest.joints
            self._state.publish(joint_state(stamp, joints, signals["joint_pos"], signals.get("joint_vel", ())))
        if is_live and self._imu is not None and "imu_quat" in signals and "imu_gyro" in signals:
            self._imu.publish(imu(stamp, signals["imu_quat"], signals["imu_gyro"]))

    def _is_live(self, step: Step, *names: str) -> bool:
        """After a lost link the driver repeats what it last heard, which must not go out with a new stamp."""
        arrived = self._loop.arrived.get(names[0])
        before, self._published[names[0]] = self._published.get(names[0]), arrived
        return arrived != before and all(name in step.signals for name in names)
