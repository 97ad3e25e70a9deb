"""MAVLink 2 over UDP or a serial port, without ever blocking.

Only pymavlink's codec is used. Its `mavutil` blocks on a full serial port, sends to whoever has written to its socket,
and takes its protocol version from the environment.
"""

import contextlib
import os
import re
import socket
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from robotrl.errors import InputError

Message = Any

LARGEST_READ = 65536
MOST_READS = 1000  # at one time, so that a flood cannot hold up the loop


class Port:
    """Speaks to, and hears, only the autopilot of one system."""

    def __init__(self, address: str, baud: int, system: int) -> None:
        self.target = system, mavlink.MAV_COMP_ID_AUTOPILOT1
        self._socket: socket.socket | None = None
        self._awaits_peer = address.startswith("udpin:")
        try:
            self._file = self._open_serial(address, baud) if address.startswith("/") else self._open_udp(address)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot open {address}: {getattr(error, 'strerror', None) or error}") from error
        os.set_blocking(self._file.fileno(), False)
        self.mav = mavlink.MAVLink(self, system, mavlink.MAV_COMP_ID_ONBOARD_COMPUTER)
        self.mav.robust_parsing = True

    def receive(self) -> list[Message]:
        messages = []
        for _ in range(MOST_READS):
            try:
                data, sender = self._read()
            except OSError:  # nothing is waiting, or nobody is there: silence says both
                break
            if not data and self._socket is None:
                break
            ours = [m for m in self.mav.parse_buffer(data) or () if self._is_autopilots(m)]
            if ours and self._awaits_peer and self._socket is not None:
                self._socket.connect(sender)  # from now on, nobody else is heard
                self._awaits_peer = False
            messages += ours
        return messages

    def command(self, command: int, *parameters: float) -> None:
        self.mav.command_long_send(*self.target, command, 0, *parameters, *[0] * (7 - len(parameters)))

    def write(self, data: bytes) -> None:
        """For pymavlink. What cannot leave now is lost, as it might be on the way."""
        with contextlib.suppress(OSError):
            os.write(self._file.fileno(), data)

    def close(self) -> None:
        self._file.close()

    def _is_autopilots(self, message: Message) -> bool:
        return message.get_msgId() >= 0 and (message.get_srcSystem(), message.get_srcComponent()) == self.target

    def _read(self) -> tuple[bytes, Any]:
        if self._socket is None:
            return os.read(self._file.fileno(), LARGEST_READ), None
        self.mav.buf, self.mav.buf_index = bytearray(), 0  # a datagram cut short must not swallow the next ones
        return self._socket.recvfrom(LARGEST_READ)

    def _open_udp(self, address: str) -> socket.socket:
        parts = re.fullmatch(r"udp(?:in|out):([\w.-]+):([0-9]{1,5})", address)
        if not parts or not 0 < int(parts[2]) < 65536:
            raise InputError(f"address must be udpin:HOST:PORT, udpout:HOST:PORT or a device's path, not {address!r}")
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            (self._socket.bind if self._awaits_peer else self._socket.connect)((parts[1], int(parts[2])))
        except OSError:
            self._socket.close()
            raise
        return self._socket

    @staticmethod
    def _open_serial(path: str, baud: int) -> Any:
        try:
            import serial
        except ModuleNotFoundError as error:
            raise InputError("a serial port needs the package pyserial, which is not installed here") from error
        return serial.Serial(path, baud, exclusive=True)
