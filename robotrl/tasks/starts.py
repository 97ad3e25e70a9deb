"""States that episodes may begin from: a motion's frames, a teacher's snapshots, the moments before a failure."""

import dataclasses
from collections.abc import Mapping

import torch
from torch import Tensor

from robotrl.engines.protocol import Pose
from robotrl.tasks.dice import Dice

Start = dict[str, Tensor]  # the fields of a `Pose` and whatever else an environment begins with, a row for each world
POSE_FIELDS = tuple(field.name for field in dataclasses.fields(Pose))


def start_of(pose: Pose, **more: Tensor) -> Start:
    return {name: value for name in POSE_FIELDS if (value := getattr(pose, name)) is not None} | more


def pose_of(start: Start) -> Pose:
    return Pose(**{name: start[name] for name in POSE_FIELDS if name in start})


class StartBuffer:
    """A fixed number of slots on the device, each drawn in proportion to its `weight`. Nothing is read back.

    `share` of the episodes begin from it, and none while it is empty. Both are changed in place.
    """

    def __init__(self, example: Mapping[str, Tensor], capacity: int) -> None:
        """`example` gives the names, and the shape of a row of each."""
        self.capacity = capacity
        # One slot more takes the rows that `add` leaves out, so that no shape depends on data.
        self._columns = {name: rows.new_zeros(capacity + 1, *rows.shape[1:]) for name, rows in example.items()}
        device = next(iter(example.values())).device
        self._weight, self.share = torch.zeros(capacity + 1, device=device), torch.ones((), device=device)
        self._added = torch.zeros((), dtype=torch.int64, device=device)
        self.weight = self._weight[:capacity]

    def add(self, starts: Mapping[str, Tensor], wanted: Tensor | None = None) -> None:
        """The `wanted` rows, with a weight of one, in place of the oldest."""
        rows = len(next(iter(starts.values())))
        wanted = self._added.new_ones(rows, dtype=torch.bool) if wanted is None else wanted
        places, count = wanted.cumsum(0) - 1, wanted.sum()
        kept = wanted & (places >= count - self.capacity)
        slots = torch.where(kept, (self._added + places) % self.capacity, self.capacity)
        for name, column in self._columns.items():
            column.index_copy_(0, slots, starts[name].to(column))
        self._weight.index_fill_(0, slots, 1.0)
        self._added += count

    def draw(self, dice: Dice, rows: int) -> Start:
        ends = self.weight.cumsum(0)
        slots = torch.searchsorted(ends, dice.uniform((1e-7, 1), rows) * ends[-1]).clamp(max=self.capacity - 1)
        return {name: column[slots] for name, column in self._columns.items()}

    def mixed(self, usual: Start, dice: Dice) -> Start:
        """`usual`, with a share of its rows drawn from here."""
        rows = len(next(iter(usual.values())))
        taken = (dice.uniform((0, 1), rows) < self.share) & (self.weight.sum() > 0)
        drawn = self.draw(dice, rows)
        return usual | {
            name: torch.where(taken.view(-1, *[1] * (values.dim() - 1)), values, usual[name])
            for name, values in drawn.items()
        }

    def tensors(self, name: str) -> dict[str, Tensor]:
        """For a checkpoint."""
        own = {"weight": self._weight, "share": self.share, "added": self._added}
        return {f"{name}.{key}": tensor for key, tensor in (self._columns | own).items()}
