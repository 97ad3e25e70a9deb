"""A bus of simulated servos, behind a pseudo-terminal."""

import contextlib
import os
import select
import tty
from collections.abc import Iterator, Sequence

from robotrl.assess.feetech.servo import SimulatedServo
from robotrl.drivers.feetech import registers
from robotrl.drivers.feetech.packets import (
    BROADCAST,
    LONGEST_PACKET,
    OVERHEAD,
    PING,
    READ,
    SYNC_READ,
    SYNC_WRITE,
    WRITE,
    Packet,
    take_packets,
)

LONGEST_READ = LONGEST_PACKET - OVERHEAD


class Terminal:
    """`port` is what a program opens, as it would /dev/ttyACM0. `rejected` counts the packets that made no sense."""

    def __init__(self, servos: Sequence[SimulatedServo]) -> None:
        self.servos, self.rejected = servos, 0
        # The far end stays open here too, or this one would fail between one program and the next.
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)
        self._stream = bytearray()

    def wait(self, seconds: float) -> None:
        """Returns early if there is something to `serve`."""
        select.select([self._near], [], [], seconds)

    def serve(self) -> list[Packet]:
        """Obey and answer all that has come, and return it."""
        with contextlib.suppress(BlockingIOError):
            if select.select([self._near], [], [], 0)[0]:  # a terminal's read can wait, even when told not to
                self._stream += os.read(self._near, 65536)
        packets = take_packets(self._stream)
        replies = b"".join(reply for packet in packets for reply in self._replies(packet))
        with contextlib.suppress(BlockingIOError):  # nobody is reading
            os.write(self._near, replies)
        return packets

    def close(self) -> None:
        """To the program at the far end, the cable is pulled."""
        os.close(self._near)
        os.close(self._far)

    def _replies(self, packet: Packet) -> Iterator[bytes]:
        parameters, to_all = packet.parameters, packet.servo == BROADCAST
        if not (packet.intact and _well_formed(packet)):
            self.rejected += 1
        elif packet.code == SYNC_READ:
            for number in parameters[2:]:
                yield from (_reply(servo, servo.read(*parameters[:2])) for servo in self._listening(number))
        elif packet.code == SYNC_WRITE:
            address, count = parameters[:2]
            for row in range(2, len(parameters), count + 1):
                for servo in self._listening(parameters[row]):
                    servo.write(address, parameters[row + 1 : row + 1 + count])
        else:
            for servo in self._listening(packet.servo):
                if packet.code == WRITE:
                    servo.write(parameters[0], parameters[1:])
                if packet.code == PING or not to_all:
                    yield _reply(servo, servo.read(*parameters) if packet.code == READ else b"")

    def _listening(self, number: int) -> list[SimulatedServo]:
        return [servo for servo in self.servos if number in (servo.id, BROADCAST) and not servo.silent]


def _well_formed(packet: Packet) -> bool:
    parameters, count = packet.parameters, len(packet.parameters)
    if packet.code in (SYNC_READ, SYNC_WRITE) and (packet.servo != BROADCAST or count < 3):
        return False
    if packet.code == SYNC_WRITE:
        return (count - 2) % (parameters[1] + 1) == 0
    if packet.code == SYNC_READ or (packet.code == READ and count == 2):
        return parameters[1] <= LONGEST_READ
    return (packet.code == PING and count == 0) or (packet.code == WRITE and count >= 2)


def _reply(servo: SimulatedServo, content: bytes) -> bytes:
    reply = Packet(servo.id, servo.memory[registers.STATUS], content).encode()
    return reply[:-1] + bytes([reply[-1] ^ 1]) if servo.garbled else reply
