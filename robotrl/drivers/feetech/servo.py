"""What the driver knows of one servo, and the goals that it may be given."""

import math

from robotrl.drivers.feetech import registers
from robotrl.drivers.feetech.bus import Reply
from robotrl.drivers.feetech.calibration import ServoCalibration
from robotrl.drivers.feetech.registers import Memory
from robotrl.runtime.driver import Setup

SETTINGS = registers.MODEL, registers.MODE
FEEDBACK = registers.TORQUE_ENABLE, registers.TEMPERATURE

TORQUE_LOST = 256  # an error code of our own, above those of the error byte
JOINING_SLACK = 0.05  # radians, on top of the margin by which `start` may clip the measured pose
JOINING_SECONDS = 0.15  # a time constant


class Servo:
    """A servo rushes to its goal, so one that was limp or out of touch must not be given a far one.

    It holds where it is until a command comes near, as the first after `start` does, and then eases over to it.
    """

    def __init__(self, name: str, calibration: ServoCalibration, span: tuple[float, float] | None, setup: Setup):
        self.id, self.label, self._calibration = calibration.id, f"{calibration.id} ({name})", calibration
        self._zero, self._radians_per_tick = calibration.scale(span)
        self._limits, self._period = setup.profile.limits, 1 / setup.control_hz
        self.known = False  # its settings were found right, and it has been in touch since
        self.heard_at = -math.inf
        self.angle = self.speed = self.temperature = 0.0
        self.limp = True
        self._error, self._lost_torque_at = 0, -math.inf
        self._earlier = -math.inf, 0.0  # when an angle was asked for, and that angle
        self._holding = 0.0  # the angle of its own goal
        self._lag: float | None = None  # of its goal behind the command; None until it follows commands

    def objection(self, settings: Memory, pid: tuple[int, int, int] | None) -> str:
        """Why a servo with this EEPROM must not be used, if so. One that is only read has no `pid`."""
        if (model := settings[registers.MODEL]) != registers.STS3215:
            return f"servo {self.label} has the model number {model}, and only the STS3215 (777) is supported"
        for key, register in (
            ("homing_offset", registers.HOMING_OFFSET),
            ("range_min", registers.MIN_POSITION),
            ("range_max", registers.MAX_POSITION),
        ):
            if (stated := getattr(self._calibration, key)) != settings[register]:
                return (
                    f"the calibration file is another arm's, or out of date: servo {self.label} has the {key} "
                    f"{settings[register]}, and the file says {stated}"
                )
        if pid is None:
            return ""
        if (mode := settings[registers.MODE]) != registers.POSITION_MODE:
            return f"servo {self.label} is in mode {mode}, not position mode: connect once with LeRobot, which sets it"
        if (gains := tuple(settings[gain] for gain in (registers.P_GAIN, registers.I_GAIN, registers.D_GAIN))) != pid:
            return (
                f"servo {self.label} has the P, I and D {gains}, and the profile's gains hold for {pid}: "
                "connect once with LeRobot, which sets (16, 0, 32)"
            )
        return ""

    def hear(self, feedback: Reply, asked_at: float, now: float) -> None:
        self._error, memory = feedback
        self.angle, self.temperature = self._angle_of(memory[registers.POSITION]), memory[registers.TEMPERATURE]
        self.heard_at = asked_at
        # Over the longest time that can lie between the two samples, so that a slow reply never looks like speed.
        then, angle_then = self._earlier
        if asked_at - then >= self._period / 2:
            self.speed, self._earlier = (self.angle - angle_then) / (now - then), (asked_at, self.angle)
        limp = memory[registers.TORQUE_ENABLE] == 0
        if limp and not self.limp:
            self._lost_torque_at, self._lag = now, None
        self.limp, self._holding = limp, self.angle if limp else self._angle_of(memory[registers.GOAL_POSITION])

    def miss(self, now: float) -> None:
        """It may lose its power or be swapped while it is not heard."""
        if now - self.heard_at > self._limits.max_age:
            self.known, self._lag = False, None

    def error(self, now: float) -> int:
        return self._error | TORQUE_LOST * (now - self._lost_torque_at <= self._limits.max_age)

    def goal(self, angle: float) -> int | None:
        """The tick to send for a commanded angle. None for a servo out of touch, or that went limp to save itself."""
        if not self.known or (self.limp and self._error):
            return None
        if self._lag is not None:
            self._lag *= math.exp(-self._period / JOINING_SECONDS)
        elif abs(angle - self.angle) <= self._limits.joint_pos_margin + JOINING_SLACK:
            self._lag = self._holding - angle
        goal = self._holding if self._lag is None else angle + self._lag
        tick = round(self._zero + goal / self._radians_per_tick)
        return min(max(tick, self._calibration.range_min), self._calibration.range_max)

    def _angle_of(self, tick: int) -> float:
        return (tick - self._zero) * self._radians_per_tick
