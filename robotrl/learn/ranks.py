"""The processes that share one training, and all that they tell each other. Each must make the same calls in turn."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from robotrl.engines.graphs import outside_graphs
from robotrl.errors import InputError
from robotrl.learn.metrics import Row
from robotrl.networks.normalizer import Moments


class RankLostError(ConnectionError):
    """Another rank has ended, or cannot be reached."""


@dataclass(frozen=True)
class Ranks:
    """With one rank, each method gives back what it was given.

    Tensors stay on their device, and none is read back. Plain values go from host to host, and wait for no GPU.
    """

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1  # ranks on this machine
    share: float = 1.0  # of all the worlds; the weight of this rank's means
    group: Any = None  # by default torch's own

    @property
    def writes(self) -> bool:
        return self.rank == 0

    def divide(self, worlds: int, together: int = 1) -> list[int]:
        """Each rank's number of worlds, as even as can be when every `together` of them must stay on one rank."""
        each, spare = divmod(worlds // together, self.size)
        if not each:
            raise InputError(f"--envs counts over all ranks: {self.size} need at least {self.size * together} worlds")
        return [together * (each + (rank < spare)) for rank in range(self.size)]

    def seed(self, seed: int, steps: int = 0) -> int:
        """This rank's own, from `steps` on. Hashed, since `seed + rank` would repeat the next seed's worlds."""
        if self.writes and not steps:
            return seed
        return int(np.random.SeedSequence([seed, self.rank, steps]).generate_state(1)[0])

    def average(self, values: Tensor) -> Tensor:
        """In place, turn a mean over this rank's worlds into the mean over all."""
        if self.size > 1:
            self._add_up(values.mul_(self.share))
        return values

    def pool(self, *own: Moments) -> list[Moments]:
        """The moments of all ranks' rows. Doubles keep a small variance beside a large mean."""
        if self.size == 1:
            return list(own)
        parts = []
        for rows, mean, variance in (map(Tensor.double, moments) for moments in own):
            parts += [rows, rows * mean, rows * (variance + mean.square())]
        joined = torch.cat([part.flatten() for part in parts])
        self._add_up(joined)
        sums = [x.view_as(part) for x, part in zip(joined.split([part.numel() for part in parts]), parts, strict=True)]
        pooled = []
        for rows, total, squares in zip(sums[::3], sums[1::3], sums[2::3], strict=True):
            mean = total / rows.clamp(min=1)
            variance = (squares / rows.clamp(min=1) - mean.square()).clamp(min=0)
            pooled.append(Moments(rows.float(), mean.float(), variance.float()))
        return pooled

    def mean_and_deviation(self, values: Tensor) -> tuple[Tensor, Tensor]:
        if self.size == 1:
            return values.mean(), values.std()
        (pooled,) = self.pool(Moments(values.new_full((), values.numel()), values.mean(), values.var(correction=0)))
        return pooled.mean, (pooled.variance * pooled.rows / (pooled.rows - 1)).sqrt()

    def pool_figures(self, row: Row) -> Row:
        """Counts of episodes' ends are added, and the rest averaged."""
        weighted = [value if name.startswith("ended/") else value * self.share for name, value in row.items()]
        return dict(zip(row, self._sums(weighted), strict=True))

    def any(self, *votes: bool) -> list[bool]:
        """For each vote, whether any rank has cast it."""
        return [total > 0 for total in self._sums(list(map(float, votes)))]

    def meet(self) -> None:
        """Wait for all, on the host. If one has failed the wait ends at once, as none on a GPU would."""
        self.any(False)

    def broadcast(self, value: Any) -> Any:
        """The writer's `value`, which may hold plain data and tensors."""
        if self.size == 1:
            return value
        packed = _pack(value if self.writes else None)
        packed.resize_(int(self._sums([len(packed) * self.writes])[0]))
        self._run(dist.broadcast, packed, group_src=0)
        return value if self.writes else _unpack(packed)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's `value`, for the writer. The others get nothing."""
        if self.size == 1:
            return [value]
        packed = _pack(value)
        lengths = list(map(int, self._sums([len(packed) * (rank == self.rank) for rank in range(self.size)])))
        packed = torch.nn.functional.pad(packed, (0, max(lengths) - len(packed)))
        received = [torch.empty_like(packed) for _ in lengths] if self.writes else None
        self._run(dist.gather, packed, received, group_dst=0)
        return [_unpack(content[:length]) for content, length in zip(received or [], lengths, strict=False)]

    def _sums(self, values: list[float]) -> list[float]:
        if self.size == 1:
            return values
        summed = torch.tensor(values, dtype=torch.float64)
        self._add_up(summed)
        return summed.tolist()

    @outside_graphs
    def _add_up(self, values: Tensor) -> None:
        self._run(dist.all_reduce, values)

    def _run(self, collective: Callable[..., object], *tensors: Any, **where: int) -> None:
        try:
            collective(*tensors, group=self.group, **where)
        except RuntimeError as error:
            raise RankLostError(f"rank {self.rank} has lost touch with another: {error}") from error


ALONE = Ranks()


def _pack(value: Any) -> Tensor:
    content = io.BytesIO()
    torch.save(value, content)
    return torch.frombuffer(content.getbuffer(), dtype=torch.uint8).clone()


def _unpack(packed: Tensor) -> Any:
    """Unlike torch's collectives for objects, this runs no code that it is sent."""
    return torch.load(io.BytesIO(packed.numpy().tobytes()), map_location="cpu", weights_only=True)
