"""Reading `joint_states` and `imu`."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Imu, JointState

from robotrl.drivers.ros.messages import best_effort, take, wxyz, xyz
from robotrl.drivers.ros.nodes import node_names
from robotrl.runtime.driver import Clock, Reading
from robotrl.runtime.signals import Array

# Publishers share one queue, and a fast one must not push out a slow one's message within a control step.
JOINT_STATE_DEPTH = 64


class Joints:
    """Matches every message by name, so joints may come in any order, some at a time, from several publishers."""

    def __init__(self, node: Node, topic: str, motors: Sequence[str], clock: Clock, needs_speed: bool = True) -> None:
        self._node, self._motors, self._clock = node, motors, clock
        self.needed_rows = 2 if needs_speed else 1
        self._subscription = node.create_subscription(JointState, topic, lambda _: None, best_effort(JOINT_STATE_DEPTH))
        self._topic = self._subscription.topic_name
        self._index = {motor: i for i, motor in enumerate(motors)}
        # Rows: position, velocity.
        self._values = np.zeros((2, len(motors)))
        self._arrived = np.full((2, len(motors)), -math.inf)
        self._groups: list[frozenset[str]] = []  # the sets of names heard last, one for each publisher
        self._publishers = 0
        self._malformed = ""
        self._lock = threading.Lock()  # an effort controller's servo polls too

    def poll(self) -> tuple[Array, Array]:
        """Positions and velocities, and when each arrived."""
        with self._lock:
            now = self._clock()
            self._arrived[self._arrived > now] = -math.inf  # time went back
            for message in take(self._subscription):
                self._store(message, now)
            return self._values.copy(), self._arrived.copy()

    def add_to(self, reading: Reading) -> None:
        self._publishers = self._node.count_publishers(self._topic)
        values, arrived = self.poll()
        for signal, row, oldest in zip(("joint_pos", "joint_vel"), values, arrived.min(axis=1), strict=True):
            if oldest > -math.inf:
                reading.signals[signal], reading.arrived[signal] = row, float(oldest)
        reading.missing = self._missing(arrived[: self.needed_rows])
        if self._two_robots():
            names = ", ".join(node_names(self._node.get_publishers_info_by_topic(self._topic)))
            reading.second_robot = f"{self._topic} has publishers that do not each report joints of their own: {names}"

    def _store(self, message: JointState, now: float) -> None:
        names, group = message.name, frozenset(message.name)
        if len(group) != len(names) or any(len(v) not in (0, len(names)) for v in (message.position, message.velocity)):
            self._malformed = f"{self._topic} names a joint twice, or has not one value for each name"
            return
        self._malformed = ""
        older = [other for other in self._groups if other != group]
        self._groups = [group, *older][: max(self._publishers, 1)]
        ours = [i for i, name in enumerate(names) if name in self._index]
        motors = [self._index[names[i]] for i in ours]
        for row, values in enumerate((message.position, message.velocity)):
            if values:
                self._values[row, motors] = [values[i] for i in ours]
                self._arrived[row, motors] = now

    def _missing(self, arrived: Array) -> str:
        if self._malformed:
            return self._malformed
        if not self._publishers:
            return f"nothing publishes {self._topic}"
        if not self._groups:
            return f"no JointState has come on {self._topic}"
        row, motor = divmod(int(arrived.argmin()), len(self._motors))
        value = f"{('position', 'velocity')[row]} for the joint {self._motors[motor]!r}"
        if arrived[row, motor] == -math.inf:
            return f"{self._topic} has no {value}"
        return f"{self._topic} has no new {value}" if arrived[row, motor] < arrived.max() else ""

    def _two_robots(self) -> bool:
        """rclpy does not say who sent a message, so publishers are told apart by the joints that they name."""
        groups = self._groups[: self._publishers]
        if self._publishers < 2 or not groups:
            return False
        ours = [name for group in groups for name in group if name in self._index]
        return len(groups) < self._publishers or len(ours) != len(set(ours))


class Newest:
    """A topic with one publisher, of which only the newest message counts."""

    def __init__(self, node: Node, kind: Any, topic: str, clock: Clock) -> None:
        self._node, self._clock = node, clock
        self._subscription = node.create_subscription(kind, topic, lambda _: None, best_effort())
        self._topic = self._subscription.topic_name
        self._message: Any = None
        self._arrived = -math.inf

    def _poll(self, reading: Reading) -> Any:
        now = self._clock()
        if self._arrived > now:  # time went back
            self._message = None
        for message in take(self._subscription):
            self._message, self._arrived = message, now
        if self._node.count_publishers(self._topic) > 1:
            names = ", ".join(node_names(self._node.get_publishers_info_by_topic(self._topic)))
            reading.second_robot = f"{self._topic} has several publishers: {names}"
        if self._message is None:
            reading.missing = reading.missing or f"no {self._subscription.msg_type.__name__} has come on {self._topic}"
        return self._message


class Orientation(Newest):
    def __init__(self, node: Node, topic: str, clock: Clock) -> None:
        super().__init__(node, Imu, topic, clock)

    def add_to(self, reading: Reading) -> None:
        if (message := self._poll(reading)) is None:
            return
        for signal, field, values in (
            ("imu_quat", "orientation", wxyz(message.orientation)),
            ("imu_gyro", "angular_velocity", xyz(message.angular_velocity)),
        ):
            if getattr(message, f"{field}_covariance")[0] == -1:
                reading.missing = reading.missing or f"{self._topic} marks its {field} as not measured"
            else:
                reading.signals[signal], reading.arrived[signal] = values, self._arrived
