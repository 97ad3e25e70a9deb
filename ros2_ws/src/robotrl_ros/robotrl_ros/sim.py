"""The `sim` node: a simulated robot that speaks the topics of the profile `ros`."""

import contextlib
import math
import time
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.subscription import Subscription
from rosgraph_msgs.msg import Clock as ClockMessage
from sensor_msgs.msg import Imu, JointState
from std_srvs.srv import Trigger

from robotrl.drivers.ros.messages import RELIABLE, best_effort, imu, joint_state, take, to_stamp
from robotrl.errors import unknown
from robotrl.settings import Bounds, Checked, NonNegative
from robotrl_ros.physics import Physics, training_python
from robotrl_ros.startup import run_node, spin_until_signal

LONGEST_STEP = 0.1  # seconds of real time that are caught up after a stall
LONGEST_WAIT = 1.0  # seconds of real time, for a controller that may have gone


@dataclass(frozen=True)
class Parameters(Checked):
    robot: str = "go2"
    model: str = ""
    start: Literal["lying", "standing"] = "lying"
    python: str = ""
    state_hz: Annotated[float, Bounds(10, 1000)] = 100.0
    publish_clock: bool = False
    max_command_age: NonNegative = 0.0


class Simulation:
    def __init__(self, node: Node, parameters: Parameters, physics: Physics) -> None:
        self._node, self._parameters, self._physics = node, parameters, physics
        self._scene = physics.ask(robot=parameters.robot, model=parameters.model or None, start=parameters.start)
        self._joints: list[str] = self._scene["joints"]
        self._begin()
        self._commands = node.create_subscription(JointState, "joint_commands", self._on_command, best_effort())
        self._gains = node.create_subscription(JointState, "joint_gains", self._on_gains, best_effort())
        self._joint_states = node.create_publisher(JointState, "joint_states", RELIABLE)
        self._imu = node.create_publisher(Imu, "imu", RELIABLE)
        self._odom = node.create_publisher(Odometry, "odom", RELIABLE)
        self._clock = node.create_publisher(ClockMessage, "/clock", RELIABLE) if parameters.publish_clock else None
        node.create_service(Trigger, "~/reset", self._on_reset)
        node.create_timer(1 / parameters.state_hz, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _begin(self) -> None:
        zeros = np.zeros(len(self._joints))
        # Rows: position, velocity, kp, kd. The robot's usual gains serve a controller that sends none.
        self._command = np.array([self._scene["joint_pos"], zeros, self._scene["kp"], self._scene["kd"]])
        self._commanded_at: float | None = None
        self._unsent = False
        self._time, self._stepped_at = 0.0, time.monotonic()

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._physics.ask(reset=True)
        self._begin()
        response.success = True
        return response

    def _on_gains(self, message: JointState) -> None:
        self._store(message, self._gains, self._command[2:], lowest=0.0)

    def _on_command(self, message: JointState) -> None:
        for gains in take(self._gains):  # sent before the command, but the executor may serve them after it
            self._on_gains(gains)
        if self._store(message, self._commands, self._command[:2], lowest=-math.inf):
            self._commanded_at, self._unsent = self._time, True

    def _store(self, message: JointState, source: Subscription, rows: np.ndarray, lowest: float) -> bool:
        names = message.name
        values = [list(message.position), list(message.velocity) or [0.0] * len(names)]
        if strangers := [name for name in names if name not in self._joints]:
            problem = str(unknown("joint", strangers[0], self._joints))
        elif any(len(row) != len(names) or not all(math.isfinite(v) and v >= lowest for v in row) for row in values):
            problem = "it needs a finite number for each name, and no negative gain"
        else:
            rows[:, [self._joints.index(name) for name in names]] = values
            return True
        self._node.get_logger().warning(f"ignoring {source.topic_name}: {problem}", throttle_duration_sec=5.0)
        return False

    def _tick(self) -> None:
        for command in take(self._commands):
            self._on_command(command)
        now = time.monotonic()
        if self._waits_for_controller(now):
            return
        seconds = 1 / self._parameters.state_hz if self._clock else min(now - self._stepped_at, LONGEST_STEP)
        state = self._physics.ask(seconds=seconds, command=self._command.tolist() if self._unsent else None)
        self._time, self._stepped_at, self._unsent = self._time + seconds, now, False
        self._publish(state)

    def _waits_for_controller(self, now: float) -> bool:
        """On a busy machine, simulated time slows down and the controller misses no deadline."""
        max_age = self._parameters.max_command_age
        if not (self._clock and max_age) or self._commanded_at is None or self._time - self._commanded_at < max_age:
            return False
        if now - self._stepped_at > LONGEST_WAIT:
            self._commanded_at = None
        return self._commanded_at is not None

    def _publish(self, state: dict[str, Any]) -> None:
        stamp = to_stamp(self._time if self._clock else time.time())
        joints = joint_state(stamp, self._joints, state["joint_pos"], state["joint_vel"], state["torque"])
        attitude = imu(stamp, state["imu_quat"], state["imu_gyro"])
        odom = Odometry(child_frame_id="base_link")
        odom.header.stamp, odom.header.frame_id = stamp, "odom"
        pose, twist = odom.pose.pose, odom.twist.twist
        pose.position.x, pose.position.y, pose.position.z = state["base_pos"]
        twist.linear.x, twist.linear.y, twist.linear.z = state["body_vel"]
        pose.orientation, twist.angular = attitude.orientation, attitude.angular_velocity
        self._joint_states.publish(joints)
        self._imu.publish(attitude)
        self._odom.publish(odom)
        if self._clock:  # last, so that whoever it wakes finds the state of that moment
            self._clock.publish(ClockMessage(clock=stamp))


def _simulate(node: Node, parameters: Parameters) -> int:
    with contextlib.closing(Physics(training_python(parameters.python))) as physics:
        Simulation(node, parameters, physics)
        return spin_until_signal(node)


def main() -> int:
    return run_node("sim", Parameters, _simulate)
