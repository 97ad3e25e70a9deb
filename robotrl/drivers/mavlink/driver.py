"""The `mavlink` driver."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from robotrl.drivers.mavlink.authority import Authority, Phase
from robotrl.drivers.mavlink.autopilots import AUTOPILOTS
from robotrl.drivers.mavlink.frames import swap_body, swap_orientation, swap_world
from robotrl.drivers.mavlink.port import Port
from robotrl.drivers.mavlink.telemetry import Telemetry
from robotrl.errors import InputError
from robotrl.runtime.driver import FLIGHT_SIGNALS, Reading, Setup, Vehicle
from robotrl.runtime.flight_driver import FlightCommand, FlightDriver, RateCommand
from robotrl.runtime.rotations import rotation_matrix
from robotrl.runtime.signals import Array
from robotrl.settings import Bounds, Checked, from_mapping

UNKNOWN_COVARIANCE = [math.nan] + [0.0] * 20


@dataclass(frozen=True)
class Connection(Checked):
    autopilot: Literal["px4", "ardupilot"]
    address: str  # udpin:HOST:PORT, udpout:HOST:PORT, or the path of a serial device
    baud: Annotated[int, Bounds(9600, 12_000_000)] = 921600
    system: Annotated[int, Bounds(1, 255)] = 1


class MavlinkDriver(FlightDriver):
    lands_itself = True
    takes_pose = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._connection = connection = from_mapping(Connection, setup.profile.connection, "the profile's connection")
        if lacking := [name for name in setup.signals if name not in FLIGHT_SIGNALS]:
            raise InputError(f"the mavlink driver has no signal {lacking[0]!r}")
        self._autopilot = AUTOPILOTS[connection.autopilot]
        self._port = Port(connection.address, connection.baud, connection.system)
        self._telemetry = Telemetry(self._port, self._autopilot, setup.control_hz)
        self._authority = Authority(self._port, self._autopilot)
        self._opened_at = setup.clock()
        self._cos_tilt = 1.0

    def read(self) -> Reading:
        now, telemetry, authority = self.setup.clock(), self._telemetry, self._authority
        for message in self._port.receive():
            telemetry.hear(message, now)
            authority.hear(message, now)
        telemetry.ask(now)
        authority.poll(now)
        if telemetry.misfit or authority.mode is None:
            return Reading(missing=telemetry.misfit or self._silence())

        reading = telemetry.reading()
        reading.vehicle = Vehicle(
            telemetry.heard,
            armed=authority.armed,
            obeying=authority.phase is Phase.OBEYING,
            landing=authority.armed and authority.mode == self._autopilot.landing_mode,
            mode=self._autopilot.mode_name(authority.mode),
            refusal=authority.refusal(now),
            estimate_problem=telemetry.estimate_problem(now),
            on_ground=telemetry.on_ground(now),
        )
        oldest = now - self.setup.profile.limits.max_age
        if telemetry.heard < oldest:
            reading.missing = self._silence()
        elif kind := telemetry.overdue(oldest):
            reading.missing = f"{self._autopilot.name} sends {kind} too seldom, or not at all"
        if "imu_quat" in reading.signals:
            self._cos_tilt = float(rotation_matrix(reading.signals["imu_quat"])[2, 2])
        return reading

    def arm(self) -> None:
        self._telemetry.forget_parameters()  # they may have been changed since the last flight
        self._authority.arm(self.setup.clock())

    def write(self, command: FlightCommand) -> None:
        assert isinstance(command, RateCommand)
        if not self._authority.takes_setpoints:
            return
        throttle = command.throttle if self._authority.phase is Phase.OBEYING else 0.0
        if self._telemetry.parameters.get("ATC_ANGLE_BOOST"):  # ArduPilot will divide by this
            throttle *= max(0.1, self._cos_tilt)
        self._port.mav.set_attitude_target_send(
            self._microseconds() // 1000 % 2**32,
            *self._port.target,
            mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE,
            (1.0, 0.0, 0.0, 0.0),
            *swap_body(command.body_rates),
            throttle,
        )
        self._authority.advance(self.setup.clock(), self._objection)

    def land(self) -> None:
        self._authority.land(self.setup.clock())

    def disarm(self) -> None:
        self._authority.disarm(self.setup.clock())

    def send_pose(self, position: Array, quat: Array) -> None:
        # Not ATT_POS_MOCAP, which PX4's usual estimator does not read.
        turn = rotation_matrix(swap_orientation(quat))
        roll, yaw = math.atan2(turn[2, 1], turn[2, 2]), math.atan2(turn[1, 0], turn[0, 0])
        pitch = math.atan2(-turn[2, 0], math.hypot(turn[0, 0], turn[1, 0]))
        self._port.mav.vision_position_estimate_send(
            self._microseconds(), *swap_world(position), roll, pitch, yaw, UNKNOWN_COVARIANCE
        )

    def close(self) -> None:
        self._port.close()

    def _objection(self) -> str:
        if lacking := self._telemetry.lacking_parameters():
            return f"{self._autopilot.name} did not tell its parameter {lacking[0]}"
        return self._autopilot.objection(self._telemetry.parameters, self.setup.profile.flight.hover_throttle)

    def _microseconds(self) -> int:
        return round(1e6 * (self.setup.clock() - self._opened_at))

    def _silence(self) -> str:
        return f"no autopilot of system {self._connection.system} is heard on {self._connection.address}"
