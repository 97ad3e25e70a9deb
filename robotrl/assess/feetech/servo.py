"""One STS3215 as the bus sees it: its memory, its encoder and its power. What turns its shaft is not here."""

import math
import random
from collections.abc import Mapping

from robotrl.drivers.feetech import registers
from robotrl.drivers.feetech.calibration import ServoCalibration
from robotrl.drivers.feetech.registers import TICKS_PER_TURN, Memory

TICKS_PER_RADIAN = TICKS_PER_TURN / math.tau
MEMORY_BYTES = 256
EEPROM_END = registers.TORQUE_ENABLE.address
WRITABLE = range(registers.ID.address, registers.POSITION.address)
HOME_TICK = 2047  # what LeRobot makes a servo read in the pose held for homing
FULL_TURN_JOINT = "wrist_roll"


class SimulatedServo:
    """Set up as LeRobot leaves it. Its encoder reads `mounting` ticks when the shaft's angle is zero.

    To break it, set `silent`, `garbled`, or the STATUS in its `memory`, which is the error byte of its replies.
    """

    def __init__(self, calibration: ServoCalibration, mounting: float) -> None:
        self.memory = Memory(bytes(MEMORY_BYTES))
        for register, value in (
            (registers.MODEL, registers.STS3215),
            (registers.ID, calibration.id),
            (registers.MIN_POSITION, calibration.range_min),
            (registers.MAX_POSITION, calibration.range_max),
            (registers.HOMING_OFFSET, calibration.homing_offset),
            (registers.P_GAIN, 16),
            (registers.D_GAIN, 32),
        ):
            self.memory[register] = value
        self._eeprom, self._mounting = self.memory.content[:EEPROM_END], mounting
        self._angle = 0.0
        self.silent = self.garbled = False
        self.restart()

    @property
    def id(self) -> int:
        return self.memory[registers.ID]

    @property
    def target(self) -> float | None:
        """The angle that it drives to; None while it is limp."""
        memory = self.memory
        if not memory[registers.TORQUE_ENABLE]:
            return None
        goal = min(max(memory[registers.GOAL_POSITION], memory[registers.MIN_POSITION]), memory[registers.MAX_POSITION])
        return self._angle + (goal - self._ticks()) / TICKS_PER_RADIAN

    def restart(self) -> None:
        """As when the power comes on. The goal is zero, so torque without a new goal throws the joint at its stop."""
        self.memory.content[:] = self._eeprom.ljust(MEMORY_BYTES, b"\0")
        self.memory[registers.LOCK], self.memory[registers.VOLTAGE], self.memory[registers.TEMPERATURE] = 1, 74, 30
        self.sense(self._angle)

    def sense(self, angle: float, speed: float = 0.0, load: float = 0.0) -> None:
        """`load` is a fraction of its greatest torque."""
        self._angle = angle
        self.memory[registers.POSITION] = round(self._ticks())
        self.memory[registers.SPEED] = round(min(max(speed * TICKS_PER_RADIAN, -32767), 32767))
        self.memory[registers.LOAD] = round(1000 * min(max(load, -1), 1))

    def read(self, address: int, count: int) -> bytes:
        return bytes(self.memory.content[address : address + count])

    def write(self, address: int, content: bytes) -> None:
        for place, byte in enumerate(content, address):
            if place in WRITABLE:
                self.memory.content[place] = byte
                if place < EEPROM_END and not self.memory[registers.LOCK]:
                    self._eeprom[place] = byte
        self.memory[registers.POSITION] = round(self._ticks())

    def _ticks(self) -> float:
        ticks = self._mounting + self._angle * TICKS_PER_RADIAN - self.memory[registers.HOMING_OFFSET]
        return (ticks + 0.5) % TICKS_PER_TURN - 0.5  # so that it rounds to a tick of the same turn


def calibrated_servos(
    ranges: Mapping[str, tuple[float, float]], seed: int = 0
) -> tuple[list[SimulatedServo], dict[str, ServoCalibration]]:
    """The servos of joints with these end stops, and their calibration, as if a person had built and calibrated them.

    Horns go on at any angle, and the pose held for homing is only roughly the middle, so each seed is another arm.
    """
    dice, servos, calibration = random.Random(seed), [], {}
    for number, (name, (low, high)) in enumerate(ranges.items(), 1):
        # LeRobot does not sweep this joint, so its zero is the pose that was held.
        homed_at = 0.0 if name == FULL_TURN_JOINT else (low + high) / 2 + dice.uniform(-0.3, 0.3)
        homing_offset, zero = dice.randint(-2047, 2047), HOME_TICK - homed_at * TICKS_PER_RADIAN
        range_min, range_max = (round(zero + stop * TICKS_PER_RADIAN) for stop in (low, high))
        if name == FULL_TURN_JOINT:
            range_min, range_max = 0, TICKS_PER_TURN - 1
        calibration[name] = ServoCalibration(number, 0, homing_offset, range_min, range_max)
        servos.append(SimulatedServo(calibration[name], zero + homing_offset))
    return servos, calibration
