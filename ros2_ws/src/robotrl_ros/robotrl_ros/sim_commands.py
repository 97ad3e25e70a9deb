"""The command topics of the `sim` node, as requests to its physics."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.subscription import Subscription
from sensor_msgs.msg import JointState

from robotrl.drivers.ros.messages import best_effort, take, xyz
from robotrl.errors import unknown
from robotrl.runtime.signals import rotor_names


class Commands(ABC):
    def __init__(self, node: Node, prefix: str) -> None:
        self._node, self._prefix = node, prefix
        self.request: dict[str, Any] = {}  # what has come since the physics last stepped

    def reset(self) -> None:
        self.request = {}

    @abstractmethod
    def catch_up(self) -> None:
        """Take the commands that wait, which the executor might serve only after the step."""

    def _subscribe(self, kind: Any, topic: str, callback: Callable[[Any], None]) -> Subscription:
        return self._node.create_subscription(kind, self._prefix + topic, callback, best_effort())

    def _store(self, source: Subscription, names: list[str], values: list, known: list[str], rows: np.ndarray) -> bool:
        """Put each row of `values` into the columns of `rows` that it names."""
        if strangers := [name for name in names if name not in known]:
            return self._ignore(source, str(unknown("name", strangers[0], known)))
        if any(len(row) != len(names) or not all(map(math.isfinite, row)) for row in values):
            return self._ignore(source, "it needs a finite number for each name")
        rows[:, [known.index(name) for name in names]] = values
        return True

    def _ignore(self, source: Subscription, problem: str) -> bool:
        self._node.get_logger().warning(f"ignoring {source.topic_name}: {problem}", throttle_duration_sec=5.0)
        return False


class JointCommands(Commands):
    def __init__(self, node: Node, scene: dict[str, Any], prefix: str) -> None:
        super().__init__(node, prefix)
        self._scene, self._joints = scene, scene["joints"]
        self._commands = self._subscribe(JointState, "joint_commands", self._on_command)
        self._gains = self._subscribe(JointState, "joint_gains", self._on_gains)

    def reset(self) -> None:
        super().reset()
        scene = self._scene
        # Rows: position, velocity, kp, kd. The robot's usual gains serve a controller that sends none.
        self._command = np.array([scene["joint_pos"], np.zeros(len(self._joints)), scene["kp"], scene["kd"]])

    def catch_up(self) -> None:
        for command in take(self._commands):
            self._on_command(command)

    def _on_gains(self, message: JointState) -> None:
        if any(gain < 0 for gain in (*message.position, *message.velocity)):
            self._ignore(self._gains, "it has a negative gain")
        else:
            self._store(self._gains, message.name, _rows(message), self._joints, self._command[2:])

    def _on_command(self, message: JointState) -> None:
        for gains in take(self._gains):  # sent before the command, but the executor may serve them after it
            self._on_gains(gains)
        if self._store(self._commands, message.name, _rows(message), self._joints, self._command[:2]):
            self.request = {"command": self._command.tolist()}


class FlightCommands(Commands):
    def __init__(self, node: Node, scene: dict[str, Any], prefix: str) -> None:
        super().__init__(node, prefix)
        self._names = list(rotor_names(scene["rotors"]))
        self._rates = self._subscribe(TwistStamped, "rate_commands", self._on_rates)
        self._rotors = self._subscribe(JointState, "rotor_commands", self._on_rotors)

    def reset(self) -> None:
        super().reset()
        self._thrusts = np.zeros((1, len(self._names)))

    def catch_up(self) -> None:
        for rates in take(self._rates):
            self._on_rates(rates)
        for rotors in take(self._rotors):
            self._on_rotors(rotors)

    def _on_rates(self, message: TwistStamped) -> None:
        values = [*xyz(message.twist.angular).tolist(), message.twist.linear.z]
        if all(map(math.isfinite, values)):
            self.request = {"rates": values}
        else:
            self._ignore(self._rates, "its rates and thrust must be finite")

    def _on_rotors(self, message: JointState) -> None:
        if self._store(self._rotors, message.name, [list(message.effort)], self._names, self._thrusts):
            self.request = {"rotors": self._thrusts[0].tolist()}


class TwistCommands(Commands):
    def __init__(self, node: Node, stamped: bool, prefix: str) -> None:
        super().__init__(node, prefix)
        self._twists = self._subscribe(TwistStamped if stamped else Twist, "base_cmd_vel", self._on_twist)

    def catch_up(self) -> None:
        for twist in take(self._twists):
            self._on_twist(twist)

    def _on_twist(self, message: Twist | TwistStamped) -> None:
        twist = message.twist if isinstance(message, TwistStamped) else message
        if math.isfinite(twist.linear.x + twist.angular.z):
            self.request = {"twist": [twist.linear.x, twist.angular.z]}
        else:
            self._ignore(self._twists, "its speed and yaw rate must be finite")


def _rows(message: JointState) -> list[list[float]]:
    return [list(message.position), list(message.velocity) or [0.0] * len(message.name)]
