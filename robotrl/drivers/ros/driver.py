"""The `ros` driver."""

import time

import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.task import Future

from robotrl.drivers.ros.flight import RosFlightDriver
from robotrl.drivers.ros.link import RosLink
from robotrl.drivers.ros.nodes import NAME_NOT_YET_KNOWN, node_names, quiet_node
from robotrl.drivers.ros.outputs import OUTPUTS, Output
from robotrl.drivers.ros.sensors import Joints, Orientation
from robotrl.drivers.ros.wheeled import RosWheeledDriver
from robotrl.errors import InputError
from robotrl.runtime.driver import Driver, JointCommand, Reading, Setup

SERVICE_DISCOVERY = 1.0  # seconds, once the node that would have the service is known


class RosDriver(RosLink[JointCommand], Driver):
    flight_driver, wheeled_driver = RosFlightDriver, RosWheeledDriver

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        connection = self._connection
        self.sends_gains = connection.sends_gains
        self._output: Output | None = None
        needs_speed = "joint_vel" in setup.signals or connection.controller == "effort"
        self._joints = Joints(self._node, connection.joint_states, setup.motors, setup.clock, needs_speed)
        needs_imu = any(name.startswith("imu_") for name in setup.signals)
        self._imu = Orientation(self._node, connection.imu, setup.clock) if needs_imu else None

    def read(self) -> Reading:
        reading = Reading()
        self._joints.add_to(reading)
        if self._connection.controller == "effort" and "joint_vel" not in reading.signals:
            reading.signals.pop("joint_pos", None)  # its damping needs the speeds, whatever the policy reads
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
        self._await_listener(self._output.publisher, ", so check connection.controller")
        if self._connection.order:
            self._confirm_order()

    def write(self, command: JointCommand) -> None:
        assert self._output is not None
        self._output.write(command)

    def _flush(self) -> None:
        if self._output is not None:
            self._output.close()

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
        node = quiet_node(self._node_name("query"), self._node.context)
        executor = SingleThreadedExecutor(context=node.context)
        try:
            for listener in self._listeners():
                client = node.create_client(GetParameters, f"{listener}/get_parameters")
                if not client.wait_for_service(SERVICE_DISCOVERY):
                    continue
                # A server drops its answer to a client that it has not discovered yet, so it is asked again.
                answers, deadline = list[Future](), time.monotonic() + timeout
                while not any(answer.done() for answer in answers) and time.monotonic() < deadline:
                    answers.append(client.call_async(GetParameters.Request(names=["joints"])))
                    rclpy.spin_until_future_complete(node, answers[-1], executor, SERVICE_DISCOVERY)
                if (answer := next((answer for answer in answers if answer.done()), None)) is None:
                    raise InputError(f"{listener} subscribes to {self._commands}, and does not say which joints it has")
                theirs = [name for value in answer.result().values for name in value.string_array_value]
                if theirs and theirs != order:
                    raise InputError(f"connection.order is {order}, but {listener} has the joints {theirs}")
        finally:
            executor.shutdown()
            node.destroy_node()
