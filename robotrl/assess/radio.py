"""The link of a simulated flight controller."""

import contextlib
import socket

from robotrl.errors import InputError


class LoopbackRadio:
    """A UDP port that answers whoever wrote to it last. Either direction can be cut."""

    def __init__(self, port: int) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            self._socket.close()
            raise InputError(f"cannot listen on port {port}: {error}") from error
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        self.hears = self.speaks = True
        self._peer: tuple[str, int] | None = None

    def receive(self) -> list[bytes]:
        datagrams = []
        with contextlib.suppress(BlockingIOError):
            while True:
                datagram, self._peer = self._socket.recvfrom(65536)
                datagrams.append(datagram)
        return datagrams if self.hears else []

    def write(self, datagram: bytes) -> None:
        if self.speaks and self._peer is not None:
            with contextlib.suppress(BlockingIOError):
                self._socket.sendto(datagram, self._peer)

    def close(self) -> None:
        self._socket.close()
