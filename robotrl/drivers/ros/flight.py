"""The `ros` driver of a multirotor."""

import math

from geometry_msgs.msg import TwistStamped
from rclpy.publisher import Publisher
from sensor_msgs.msg import JointState

from robotrl.drivers.ros.link import RosLink
from robotrl.drivers.ros.messages import LAST_COMMAND_WAIT, RELIABLE, joint_state, stamp_by, twist_stamped
from robotrl.drivers.ros.odometry import Position
from robotrl.drivers.ros.sensors import Orientation
from robotrl.runtime.driver import Reading, Setup, Vehicle
from robotrl.runtime.flight_driver import FlightCommand, FlightDriver, RateCommand
from robotrl.runtime.signals import rotor_names


class RosFlightDriver(RosLink[FlightCommand], FlightDriver):
    """The topics know no arming: the vehicle obeys whatever comes, and disarming is a command of no thrust."""

    accepts = ("rates", "rotors")
    takes_throttle = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert setup.multirotor is not None
        self._rotors = rotor_names(len(setup.multirotor.rotor_pos)) if "rotor_thrust" in setup.outputs else None
        self._imu = Orientation(self._node, self._connection.imu, setup.clock)
        self._position = Position(self._node, self._connection, setup)
        self._publisher: Publisher | None = None
        self._armed = setup.watchdog  # which is only ever called on in flight

    def read(self) -> Reading:
        reading = Reading(second_publisher=self._rivals())
        self._imu.add_to(reading)
        self._position.add_to(reading)
        if (heard := max(reading.arrived.values(), default=-math.inf)) > -math.inf:
            reading.vehicle = Vehicle(heard, self._armed, self._armed, estimate_problem=self._position.doubt)
        return reading

    def take_control(self) -> None:
        if self._publisher is None:
            kind = JointState if self._rotors else TwistStamped
            self._publisher = self._node.create_publisher(kind, self._commands, RELIABLE)
        if not self.setup.watchdog:
            self._await_listener(self._publisher)

    def arm(self) -> None:
        self._armed = True

    def write(self, command: FlightCommand) -> None:
        assert self._publisher is not None
        stamp = stamp_by(self.setup.clock)
        if isinstance(command, RateCommand):
            self._publisher.publish(twist_stamped(stamp, (0, 0, command.thrust), command.body_rates))
        else:
            self._publisher.publish(joint_state(stamp, self._rotors or (), (), (), command.thrusts))

    def disarm(self) -> None:
        assert self._publisher is not None
        stamp, rotors, self._armed = stamp_by(self.setup.clock), self._rotors, self.setup.watchdog
        off = joint_state(stamp, rotors, (), (), [0] * len(rotors)) if rotors else twist_stamped(stamp)
        self._publisher.publish(off)

    def _flush(self) -> None:
        if self._publisher is not None:
            self._publisher.wait_for_all_acked(LAST_COMMAND_WAIT)
