"""The `ros` driver. It has a node of its own, so it works alike in the policy node, `robotrl run` and the watchdog."""

import os
import time

import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from robotrl.drivers.ros.connection import RosConnection, discovery_is_local
from robotrl.drivers.ros.outputs import OUTPUTS, Output
from robotrl.drivers.ros.sensors import Joints, Orientation, node_names
from robotrl.errors import InputError
from robotrl.runtime.driver import Driver, JointCommand, Reading, Setup

# What the graph calls a node whose publisher was discovered before its name was.
NAME_NOT_YET_KNOWN = "_NODE_NAME_UNKNOWN_"
SERVICE_DISCOVERY = 1.0  # seconds, once the node that would have the service is known


class RosDriver(Driver):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._connection = connection = RosConnection.of(setup.profile)
        connection.check(setup)
        self.keeps_last_command = connection.watchdog
        self.sends_gains = connection.sends_gains
        self.on_robot = connection.on_robot or discovery_is_local(os.environ)

        self._context = Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._owner = os.getppid() if setup.watchdog else os.getpid()
        self._node = self._new_node("watchdog" if setup.watchdog else "driver")
        self._ours = [f"/robotrl_{role}_{self._owner}" for role in ("driver", "watchdog")]
        self._output: Output | None = None
        self._commands = self._node.resolve_topic_name(connection.commands)
        self._joints = Joints(self._node, connection.joint_states, setup.motors, setup.clock)
        needs_imu = any(name.startswith("imu_") for name in setup.signals)
        self._imu = Orientation(self._node, connection.imu, setup.clock) if needs_imu else None

    def read(self) -> Reading:
        reading = Reading()
        self._joints.add_to(reading)
        if self._imu:
            self._imu.add_to(reading)
        reading.second_publisher = self._rivals()
        return reading

    def take_control(self) -> None:
        # Not advertised sooner, or a dry run would be a second publisher to whatever controls the robot.
        if self._output is None:
            self._output = OUTPUTS[self._connection.controller](self._node, self._connection, self.setup, self._joints)
        if self.setup.watchdog:
            return
        self._await_listener(self._output)
        if self._connection.order:
            self._confirm_order()

    def write(self, command: JointCommand) -> None:
        assert self._output is not None
        self._output.write(command)

    def close(self) -> None:
        if not self._context.ok():
            return
        if self._output is not None:
            self._output.close()
        self._node.destroy_node()
        self._context.shutdown()

    def _new_node(self, role: str) -> Node:
        return Node(
            f"robotrl_{role}_{self._owner}", context=self._context, enable_rosout=False, start_parameter_services=False
        )

    def _rivals(self) -> str:
        names = node_names(self._node.get_publishers_info_by_topic(self._commands))
        others = [name for name in names if name not in self._ours and not name.endswith(NAME_NOT_YET_KNOWN)]
        if others or len(names) > len(self._ours):
            return f"{', '.join(others) or 'another node'} also publishes {self._commands}"
        return ""

    def _await_listener(self, output: Output) -> None:
        """A robot that began to listen later would miss the ramp, and jump."""
        deadline = time.monotonic() + self._connection.discovery_timeout
        while not output.publisher.get_subscription_count():
            if time.monotonic() > deadline:
                found = {info.topic_type for info in self._node.get_subscriptions_info_by_topic(self._commands)}
                hint = f"; it is read as {', '.join(sorted(found))}, so check connection.controller" if found else ""
                raise InputError(f"nothing subscribes to {self._commands} as {output.message_type.__name__}{hint}")
            time.sleep(0.01)

    def _listeners(self) -> list[str]:
        deadline = time.monotonic() + self._connection.discovery_timeout
        while True:
            names = node_names(self._node.get_subscriptions_info_by_topic(self._commands))
            if not any(name.endswith(NAME_NOT_YET_KNOWN) for name in names) or time.monotonic() > deadline:
                return [name for name in names if not name.endswith(NAME_NOT_YET_KNOWN)]
            time.sleep(0.01)

    def _confirm_order(self) -> None:
        """Hold the profile's order to the `joints` parameter of each subscriber that has one."""
        timeout, order = self._connection.discovery_timeout, list(self._connection.order)
        node, executor = self._new_node("query"), SingleThreadedExecutor(context=self._context)
        try:
            for listener in self._listeners():
                client = node.create_client(GetParameters, f"{listener}/get_parameters")
                if not client.wait_for_service(SERVICE_DISCOVERY):
                    continue
                answer = client.call_async(GetParameters.Request(names=["joints"]))
                rclpy.spin_until_future_complete(node, answer, executor, timeout)
                if not answer.done():
                    raise InputError(f"{listener} subscribes to {self._commands}, and does not say which joints it has")
                theirs = [name for value in answer.result().values for name in value.string_array_value]
                if theirs and theirs != order:
                    raise InputError(f"connection.order is {order}, but {listener} has the joints {theirs}")
        finally:
            executor.shutdown()
            node.destroy_node()
