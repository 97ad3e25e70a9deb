"""The wire format: FF FF, id, length, an instruction or an error byte, parameters, checksum."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

HEADER = b"\xff\xff"
BROADCAST = 0xFE
LONGEST_PACKET = 250
OVERHEAD = 6  # the bytes of a packet that are not parameters

PING, READ, WRITE, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x82, 0x83

ERRORS = {1: "supply voltage", 2: "angle sensor", 4: "overheating", 8: "overcurrent", 32: "overload"}


class Packet(NamedTuple):
    servo: int
    code: int  # the instruction; in a reply, the error byte
    parameters: bytes = b""
    intact: bool = True  # false if it arrived with a wrong checksum

    def encode(self) -> bytes:
        body = bytes([self.servo, len(self.parameters) + 2, self.code]) + self.parameters
        return HEADER + body + bytes([_checksum(body)])


def sync_read(address: int, count: int, servos: Iterable[int]) -> Packet:
    """Each servo replies in turn."""
    return Packet(BROADCAST, SYNC_READ, bytes([address, count, *servos]))


def sync_write(address: int, contents: Mapping[int, bytes]) -> Packet:
    """`contents` are by servo, and all of one length. Nobody replies."""
    (count,) = {len(content) for content in contents.values()}
    rows = b"".join(bytes([servo]) + content for servo, content in contents.items())
    return Packet(BROADCAST, SYNC_WRITE, bytes([address, count]) + rows)


def take_packets(stream: bytearray, longest: int = LONGEST_PACKET) -> list[Packet]:
    """Removes the whole packets from `stream`, and the noise between them. One that is still arriving stays.

    A header that claims more than `longest` bytes is noise, so that a damaged length does not swallow what follows.
    """
    packets: list[Packet] = []
    while (start := stream.find(HEADER)) >= 0:
        del stream[:start]
        if len(stream) < 4:
            return packets
        servo, size = stream[2], stream[3] + 4
        if servo > BROADCAST or not OVERHEAD <= size <= longest:
            del stream[0]
            continue
        if len(stream) < size:
            return packets
        intact = stream[size - 1] == _checksum(stream[2 : size - 1])
        packets.append(Packet(servo, stream[4], bytes(stream[5 : size - 1]), intact))
        del stream[: size if intact else len(HEADER)]  # one that lost a byte ends inside the next
    del stream[: -1 if stream.endswith(HEADER[:1]) else None]
    return packets


def _checksum(body: bytes | bytearray) -> int:
    return ~sum(body) & 0xFF
