"""Unitree's hand-held remote, whose 40 bytes come with every LowState."""

import math
import struct
from collections.abc import Iterable

from robotrl.runtime.driver import Operator

BUTTONS = ("R1", "L1", "start", "select", "R2", "L2", "F1", "F2", "A", "B", "X", "Y", "up", "right", "down", "left")
_BIT = {name: 1 << bit for bit, name in enumerate(BUTTONS)}
_PACKET = struct.Struct("<2xHff8xf16x")  # buttons, left stick's x, right stick's x, left stick's y
DEAD_ZONE = 0.05  # a stick at rest is not quite at zero


def read_remote(packet: bytes, arrived: float) -> Operator:
    buttons, left_x, right_x, left_y = _PACKET.unpack(packet)
    return Operator(
        arrived,
        sticks=(_deflection(left_y), _deflection(-left_x), _deflection(-right_x)),
        start=bool(buttons & _BIT["start"]),
        stop=bool(buttons & _BIT["A"]),
        estop=bool(buttons & (_BIT["B"] | _BIT["select"])),
        hold=bool(buttons & _BIT["R1"]),
    )


def remote_packet(buttons: Iterable[str] = (), forward: float = 0.0, left: float = 0.0, turn: float = 0.0) -> bytes:
    return _PACKET.pack(sum(_BIT[name] for name in set(buttons)), -left, -turn, forward)


def _deflection(value: float) -> float:
    return max(-1.0, min(value, 1.0)) if math.isfinite(value) and abs(value) > DEAD_ZONE else 0.0
