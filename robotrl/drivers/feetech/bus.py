"""The serial port that the servos share."""

import contextlib
import errno
import os
import select
import termios
import time
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import serial

from robotrl.drivers.feetech.packets import OVERHEAD, sync_read, sync_write, take_packets
from robotrl.drivers.feetech.registers import Memory, Register

_REMEDIES = {
    errno.ENOENT: "there is no such port; is its cable plugged in?",
    errno.EACCES: "permission is denied; join the group that owns it, usually dialout",
    errno.EAGAIN: "another program is using it",
}


class PortError(Exception):
    """The port cannot be opened, or has gone."""


class Reply(NamedTuple):
    error: int
    memory: Memory


class Bus:
    """After a PortError, the next call opens the port afresh."""

    def __init__(self, port: str, baud: int, timeout: float) -> None:
        self._timeout = timeout
        self._serial = serial.Serial(baudrate=baud, timeout=0, exclusive=True)
        self._serial.port = port
        self._open()

    def read(self, servos: Collection[int], first: Register, last: Register) -> dict[int, Reply | None]:
        """The registers from `first` to `last`, by servo: None for a bad checksum, and nothing for silence."""
        count, stream = last.end - first.address, bytearray()
        replies: dict[int, Reply | None] = {}
        with self._port() as port:
            port.reset_input_buffer()  # replies that came too late for the last request
            _send(port, sync_read(first.address, count, servos).encode())
            deadline = time.monotonic() + self._timeout
            while len(replies) < len(servos):
                left = deadline - time.monotonic()
                if select.select([port], [], [], max(left, 0))[0]:
                    stream += port.read(4096)
                for packet in take_packets(stream, longest=count + OVERHEAD):
                    if packet.servo in servos and len(packet.parameters) == count:
                        reply = Reply(packet.code, Memory(packet.parameters, first.address))
                        replies[packet.servo] = reply if packet.intact else None
                if left <= 0:
                    break
        return replies

    def write(self, first: Register, contents: Mapping[int, bytes]) -> None:
        if contents:
            with self._port() as port:
                _send(port, sync_write(first.address, contents).encode())

    def close(self) -> None:
        self._serial.close()

    def _open(self) -> None:
        try:
            self._serial.open()
        except (OSError, ValueError, termios.error) as error:
            number = getattr(error, "errno", None)
            why = _REMEDIES.get(number, os.strerror(number)) if number else f"it is no usable serial port ({error})"
            raise PortError(f"cannot open {self._serial.port}: {why}") from error

    @contextlib.contextmanager
    def _port(self) -> Iterator[serial.Serial]:
        if not self._serial.is_open:
            self._open()
        try:
            yield self._serial
        except (OSError, termios.error) as error:
            self._serial.close()
            raise PortError(f"{self._serial.port} has gone; is its cable plugged in?") from error


def _send(port: serial.Serial, packet: bytes) -> None:
    """pyserial's own write spins for as long as an adapter's buffer is full. The packet is dropped instead."""
    with contextlib.suppress(BlockingIOError):
        os.write(port.fileno(), packet)
