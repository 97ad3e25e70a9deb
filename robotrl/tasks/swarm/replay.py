"""Rooms that begin again from shortly before their first collision, which a good policy otherwise seldom meets."""

import torch
from torch import Tensor

from robotrl.engines.protocol import Rows
from robotrl.tasks.starts import Start, StartBuffer

CAPACITY = 512  # rooms
BEAT_SECONDS = 0.7  # between snapshots; a replay begins one to two beats before the collision


class Replay:
    """A row is a whole room. One that is a replay is not kept again, or hopeless ones would fill the buffer."""

    def __init__(self, example: Start) -> None:
        self.buffer = StartBuffer(example, CAPACITY)
        self._newer, self._older = ({name: torch.zeros_like(rows) for name, rows in example.items()} for _ in range(2))
        self._spent = torch.zeros_like(example["replayed"], dtype=torch.bool)

    def begin(self, rooms: Rows, start: Start) -> None:
        for name, values in start.items():
            rooms.put(self._newer[name], values)
            rooms.put(self._older[name], values)
        rooms.put(self._spent, start["replayed"])

    def beat(self, due: Tensor, collided: Tensor, now: Start) -> None:
        """It does nothing unless `due`, which is one boolean."""
        kept = due & collided & ~self._spent
        self.buffer.add(self._older | {"replayed": torch.ones_like(now["replayed"])}, kept)
        self._spent |= kept
        for name, values in now.items():
            self._older[name].copy_(self._newer[name].where(due, self._older[name]))
            self._newer[name].copy_(values.where(due, self._newer[name]))

    def tensors(self) -> dict[str, Tensor]:
        snapshots = {"newer": self._newer, "older": self._older}
        own = {f"replay.{age}.{name}": rows for age, start in snapshots.items() for name, rows in start.items()}
        return own | {"replay.spent": self._spent} | self.buffer.tensors("replay.buffer")
