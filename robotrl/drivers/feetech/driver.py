"""The `feetech` driver."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np

from robotrl.drivers.feetech import registers
from robotrl.drivers.feetech.bus import Bus, PortError, Reply
from robotrl.drivers.feetech.calibration import read_calibration
from robotrl.drivers.feetech.packets import ERRORS
from robotrl.drivers.feetech.registers import Register
from robotrl.drivers.feetech.servo import FEEDBACK, SETTINGS, TORQUE_LOST, Servo
from robotrl.errors import InputError, unknown
from robotrl.runtime.cameras import lacks_camera
from robotrl.runtime.driver import Driver, JointCommand, Reading, Setup
from robotrl.runtime.signals import is_picture
from robotrl.settings import Bounds, Checked, Positive, from_mapping

SIGNALS = ("joint_pos", "joint_vel")
SEEN_ELSEWHERE = "object_pos"  # the loop is told of it by perception
MEANINGS = ERRORS | {TORQUE_LOST: "its torque went off, as after a loss of power"}
ACCELERATION = 254  # the most, as LeRobot sets it


@dataclass(frozen=True)
class Connection(Checked):
    port: Path
    calibration: Path  # LeRobot's file for this arm
    # For each motor that LeRobot gives as 0 to 100, the angles of those two.
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)
    pid: Annotated[tuple[int, int, int], Bounds(0, 255)] = (16, 0, 32)  # what the servos must have
    baud: Annotated[int, Bounds(4800, 1_000_000)] = 1_000_000
    reply_timeout: Positive = 0.02  # seconds

    def __post_init__(self) -> None:
        super().__post_init__()
        for motor, (low, high) in self.spans.items():
            if not -math.inf < low < high < math.inf:
                raise InputError(f"spans.{motor} must be two finite angles, the lower first, not {low} and {high}")


class FeetechDriver(Driver):
    """Only a command's position is sent. Torque comes on with the first, and is never switched off: the arm would drop.

    Left alone, the servos hold their last goal. That is an arm's safe stop, so no watchdog is needed.
    Servos speak only when asked, so `read` waits for them, for `reply_timeout` at most at each of up to two requests.
    """

    sends_gains = False
    drives = True  # False for an arm that is only read, whose gains do not matter
    connection_label = "the profile's connection"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._connection = connection = from_mapping(Connection, setup.profile.connection, self.connection_label)
        if lacking := [name for name in setup.signals if name not in (*SIGNALS, SEEN_ELSEWHERE)]:
            if is_picture(lacking[0]):
                raise InputError(lacks_camera(lacking[0], setup.profile.cameras))
            raise InputError(f"the feetech driver has no signal {lacking[0]!r}")
        calibration = read_calibration(connection.calibration.expanduser())
        if absent := [motor for motor in setup.motors if motor not in calibration]:
            raise InputError(f"{connection.calibration} is for other joints: it has no {absent[0]!r}")
        if strangers := [motor for motor in connection.spans if motor not in calibration]:
            raise unknown("motor in connection.spans", strangers[0], calibration)
        self._servos = [Servo(motor, calibration[motor], connection.spans.get(motor), setup) for motor in setup.motors]
        self._silent: list[Servo] = []
        self._garbled: list[Servo] = []
        try:
            self._bus = Bus(str(connection.port.expanduser()), connection.baud, connection.reply_timeout)
            objection = self._meet_strangers()
        except PortError as error:
            raise InputError(str(error)) from error
        if objection:
            self.close()
            raise InputError(objection)

    @property
    def powered(self) -> list[str]:
        """The servos whose torque was on when they were last heard."""
        return [servo.label for servo in self._servos if not servo.limp]

    def read(self) -> Reading:
        servos, clock = self._servos, self.setup.clock
        self._silent, self._garbled = [], []
        try:
            objection = self._meet_strangers()
            asked_at = clock()
            for servo, feedback in self._ask([servo for servo in servos if servo.known], *FEEDBACK):
                servo.hear(feedback, asked_at, clock())
            reading = Reading(missing=objection or self._bus_trouble())
        except PortError as error:
            reading = Reading(missing=str(error))
        now = clock()
        for servo in servos:
            servo.miss(now)
        if (oldest := min(servo.heard_at for servo in servos)) > -math.inf:
            values = np.array([(servo.angle, servo.speed) for servo in servos]).T
            reading.signals, reading.arrived = dict(zip(SIGNALS, values, strict=True)), dict.fromkeys(SIGNALS, oldest)
            reading.motor_temperature = np.array([servo.temperature for servo in servos], float)
            reading.motor_error = np.array([servo.error(now) for servo in servos])
            first_error = next(filter(None, reading.motor_error), 0)
            reading.motor_error_meaning = ", ".join(words for bit, words in MEANINGS.items() if first_error & bit)
        return reading

    def write(self, command: JointCommand) -> None:
        goals = {
            servo.id: registers.GOAL_POSITION.encode(tick)
            for servo, angle in zip(self._servos, command.position.tolist(), strict=True)
            if (tick := servo.goal(angle)) is not None
        }
        limp = [servo for servo in self._servos if servo.limp and servo.id in goals]
        with contextlib.suppress(PortError):  # the next reading says so
            # Another program may have left a slow move behind; a time and a speed of zero mean no limit.
            moves = {servo: bytes([ACCELERATION]) + goal + bytes(4) for servo, goal in goals.items()}
            self._bus.write(registers.ACCELERATION, moves)
            # After the goal, or the servo would rush to the one that it had before.
            self._bus.write(registers.TORQUE_ENABLE, {servo.id: b"\x01" for servo in limp})
            for servo in limp:
                servo.limp = False

    def close(self) -> None:
        self._bus.close()

    def _meet_strangers(self) -> str:
        """Check the EEPROM of each servo that is new or was out of touch. Returns the first objection."""
        first = ""
        for servo, settings in self._ask([servo for servo in self._servos if not servo.known], *SETTINGS):
            objection = servo.objection(settings.memory, self._connection.pid if self.drives else None)
            servo.known, first = not objection, first or objection
        return first

    def _ask(self, servos: list[Servo], first: Register, last: Register) -> Iterator[tuple[Servo, Reply]]:
        replies = self._bus.read([servo.id for servo in servos], first, last) if servos else {}
        for servo in servos:
            if (reply := replies.get(servo.id)) is not None:
                yield servo, reply
            else:
                (self._garbled if servo.id in replies else self._silent).append(servo)

    def _bus_trouble(self) -> str:
        if len(self._silent) == len(self._servos):
            return f"no servo answers on {self._connection.port}: check their power supply and the first cable"
        troubles = {"no answer from servo": self._silent, "a bad checksum from servo": self._garbled}
        return "; ".join(
            f"{trouble} {', '.join(servo.label for servo in servos)}" for trouble, servos in troubles.items() if servos
        )
