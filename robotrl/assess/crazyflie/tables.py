"""The firmware's parameters and logs, as CRTP serves them."""

import errno
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

TABLE, READ, WRITE = 0, 1, 2  # the parameter port's channels
DATA = 2  # the log port's, beside TABLE and the one for its commands
ITEM, INFO = 2, 3
START, RESET, CREATE, APPEND = 3, 5, 6, 7
BYTE_PARAMETER = 0x08
LOG_TYPES = {"B": 1, "H": 2, "I": 3, "h": 5, "f": 7}  # by struct's letters
LARGEST_BLOCK = 26


class Parameters:
    """Each is one byte."""

    def __init__(self, values: dict[str, int]) -> None:
        self.values = values

    def answer(self, channel: int, data: bytes) -> bytes | None:
        if channel == TABLE:
            return _table(dict.fromkeys(self.values, BYTE_PARAMETER), data)
        name = list(self.values)[struct.unpack_from("<H", data)[0]]
        if channel == WRITE:
            self.values[name] = data[2]
            return data
        return data + bytes([0, self.values[name]]) if channel == READ else None


@dataclass
class Block:
    names: list[str]
    period: float = 0.0
    due: float = 0.0


class Logs:
    def __init__(self, letters: Mapping[str, str]) -> None:
        self._letters = letters
        self._blocks: dict[int, Block] = {}

    def answer(self, channel: int, data: bytes) -> bytes | None:
        if channel == TABLE:
            return _table({name: LOG_TYPES[letter] for name, letter in self._letters.items()}, data)
        if data[0] == RESET:
            self._blocks.clear()
            return bytes([RESET, 0, 0])
        error = 0
        if data[0] == CREATE and data[1] in self._blocks:  # sent again, since the answer was late
            error = errno.EEXIST
        elif data[0] in (CREATE, APPEND):
            whole = len(data) - (len(data) - 2) % 3  # cflib may leave half of an entry
            entries = struct.iter_unpack("<BH", data[2:whole])
            names = self._blocks[data[1]].names if data[0] == APPEND else []
            names = names + [list(self._letters)[number] for _, number in entries]
            if struct.calcsize(self._layout(names)) > LARGEST_BLOCK:
                error = errno.E2BIG
            else:  # cflib may have started the block before it appends to it
                self._blocks.setdefault(data[1], Block([])).names = names
        elif data[0] == START:
            self._blocks[data[1]].period = data[2] / 100
        else:
            error = errno.ENOEXEC
        return bytes([*data[:2], error])

    def due(self, now: float, measure: Callable[[], Mapping[str, float]]) -> Iterator[bytes]:
        for number, block in self._blocks.items():
            if block.period and now + 1e-9 >= block.due:
                block.due, values = max(block.due, now - block.period) + block.period, measure()
                header = bytes([number]) + (round(1000 * now) % 2**24).to_bytes(3, "little")
                yield header + struct.pack(self._layout(block.names), *(values[name] for name in block.names))

    def _layout(self, names: list[str]) -> str:
        return "<" + "".join(self._letters[name] for name in names)


def _table(types: Mapping[str, int], request: bytes) -> bytes | None:
    if request[0] == INFO:
        return struct.pack("<BHI", INFO, len(types), zlib.crc32(repr(types).encode()))
    if request[0] == ITEM:
        name = list(types)[struct.unpack_from("<H", request, 1)[0]]
        return request[:3] + bytes([types[name]]) + name.replace(".", "\0").encode() + b"\0"
    return None
