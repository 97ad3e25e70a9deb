"""The memory of an STS3215 servo."""

from typing import NamedTuple

STS3215 = 777
TICKS_PER_TURN = 4096
POSITION_MODE = 0


class Register(NamedTuple):
    """Little-endian. A signed one is a magnitude and a sign bit, not two's complement."""

    address: int
    size: int = 1
    sign_bit: int | None = None

    @property
    def end(self) -> int:
        return self.address + self.size

    def encode(self, value: int) -> bytes:
        if self.sign_bit is not None:
            if abs(value) >> self.sign_bit:
                raise OverflowError(f"{value} does not fit in {self.sign_bit} bits and a sign")
            value = abs(value) | (value < 0) << self.sign_bit
        return value.to_bytes(self.size, "little")

    def decode(self, content: bytes | bytearray) -> int:
        value = int.from_bytes(content, "little")
        if self.sign_bit is not None and value >> self.sign_bit & 1:
            return -(value ^ 1 << self.sign_bit)
        return value


class Memory:
    """A stretch of one servo's memory, which begins at the address `start`."""

    def __init__(self, content: bytes, start: int = 0) -> None:
        self.content, self._start = bytearray(content), start

    def __getitem__(self, register: Register) -> int:
        return register.decode(self.content[register.address - self._start : register.end - self._start])

    def __setitem__(self, register: Register, value: int) -> None:
        self.content[register.address - self._start : register.end - self._start] = register.encode(value)


# EEPROM
MODEL = Register(3, 2)
ID = Register(5)
MIN_POSITION = Register(9, 2)
MAX_POSITION = Register(11, 2)
P_GAIN = Register(21)
D_GAIN = Register(22)
I_GAIN = Register(23)
HOMING_OFFSET = Register(31, 2, sign_bit=11)  # the servo itself subtracts it from every position
MODE = Register(33)

# Commands
TORQUE_ENABLE = Register(40)
ACCELERATION = Register(41)
GOAL_POSITION = Register(42, 2, sign_bit=15)
GOAL_SPEED = Register(46, 2, sign_bit=15)
LOCK = Register(55)  # while it is 1, what is written to the EEPROM's addresses is lost with the power

# Feedback
POSITION = Register(56, 2, sign_bit=15)
SPEED = Register(58, 2, sign_bit=15)
LOAD = Register(60, 2, sign_bit=10)
VOLTAGE = Register(62)
TEMPERATURE = Register(63)
STATUS = Register(65)
