"""Attention over sets of rows, such as neighbours, which may come in any order and any number."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from robotrl.errors import InputError
from robotrl.networks.mlp import Mlp, twins
from robotrl.networks.observe import Observer, Term
from robotrl.robots.symmetry import SCALAR, Mirror

HEADS = 4
LARGEST_SCORE = 20.0


@dataclass(frozen=True)
class RowSet:
    """`count` rows end to end. Each has the values of `row`, of about unit size, and then 1 if it is in use, else 0."""

    count: int
    row: Mirror
    mutual: bool = False  # the rows attend to one another first

    @property
    def mirror(self) -> Mirror:
        return (self.row + SCALAR) * self.count


class SetTerm(Term):
    """A term whose features are a set. Such terms come last in an observer."""

    def __init__(self, rows: RowSet) -> None:
        super().__init__()
        self.rows, self.mirror = rows, rows.mirror


def sets_of(observer: Observer) -> tuple[RowSet, ...]:
    sets = tuple(term.rows for term in observer.terms if isinstance(term, SetTerm))
    last = observer.terms[observer.remembered_terms :][-len(sets) :]
    assert not sets or sum(isinstance(term, SetTerm) for term in last) == len(sets), "sets must be the last terms"
    return sets


class SetEncoder(nn.Module):
    """Embeds each row together with the robot's own features, and takes a weighted mean for each head.

    A blank row with a score of zero takes part in every softmax, so a set may be empty, and its code is then zeros.
    """

    def __init__(self, own: Mirror, rows: RowSet, size: int, attends: bool) -> None:
        super().__init__()
        self.rows, self.code = rows, twins(size)
        mutual = rows.mutual and attends
        self.context = Mlp(own, (), self.code, output_gain=0.5)
        self.embed = Mlp(rows.row, (), self.code, output_gain=2**0.5)
        self.mutual = Mlp(self.code, (), self.code, output_gain=size**-0.5) if mutual else None
        self.refine = Mlp(self.code * (1 + mutual), (), self.code, output_gain=2**0.5)
        self.score = Mlp(self.code, (), twins(HEADS), output_gain=0.5) if attends else None

    def forward(self, own: Tensor, flat: Tensor) -> Tensor:
        count, width, size = self.rows.count, len(self.rows.row), len(self.code)
        values, used = flat.reshape(-1, count, width + 1).split([width, 1], dim=2)
        embedded = nn.functional.hardswish(self.embed(values) + self.context(own)[:, None])
        if self.mutual is not None:
            scores = self.mutual(embedded) @ embedded.transpose(1, 2)
            embedded = torch.cat([embedded, _shares(scores, used.transpose(1, 2), 2) @ embedded], dim=2)
        embedded = nn.functional.hardswish(self.refine(embedded))
        if self.score is None:
            return (embedded * used).sum(dim=1) / (1 + used.sum(dim=1))
        shares = _shares(self.score(embedded), used, 1)
        return (embedded.reshape(-1, count, HEADS, size // HEADS) * shares[..., None]).sum(dim=1).reshape(-1, size)


class Attention(nn.Module):
    """Replaces the `sets` that end at column `end` of the features by a code of `size` values each, after the rest.

    It computes in float32. Unless it `attends`, all the rows in use count alike.
    """

    def __init__(
        self, features: Mirror, sets: Sequence[RowSet], size: int, end: int | None = None, attends: bool = True
    ) -> None:
        super().__init__()
        if size % HEADS:
            raise InputError(f"--ppo.attention-size must be a multiple of {HEADS}, the number of heads, not {size}")
        end, widths = len(features) if end is None else end, [len(rows.mirror) for rows in sets]
        self.columns = range(end - sum(widths), end)  # of the sets
        self._widths, self._features = widths, len(features)
        kept = [column for column in range(len(features)) if column not in self.columns]
        own = Mirror(tuple(kept.index(features.source[at]) for at in kept), tuple(features.sign[at] for at in kept))
        self.encoders = [SetEncoder(own, rows, size, attends) for rows in sets]
        self.registered_encoders = nn.ModuleList(self.encoders)
        self.mirror = own + twins(size) * len(sets)  # of the output

    def forward(self, x: Tensor) -> Tensor:
        start, stop = self.columns.start, self.columns.stop
        own = x[:, :start] if stop == self._features else torch.cat([x[:, :start], x[:, stop:]], dim=1)
        flats = x[:, start:stop].split(self._widths, dim=1)
        return torch.cat([own, *(encode(own, flat) for encode, flat in zip(self.encoders, flats, strict=True))], dim=1)

    def mirrored_parameters(self) -> list[tuple[Tensor, Mirror]]:
        """Reversing a code reverses its heads too, so symmetric weights make it symmetric as they do an `Mlp`."""
        return [pair for part in self.modules() if isinstance(part, Mlp) for pair in part.mirrored_parameters()]


def _shares(scores: Tensor, used: Tensor, axis: int) -> Tensor:
    weights = scores.clamp(max=LARGEST_SCORE).exp() * used
    return weights / (1 + weights.sum(dim=axis, keepdim=True))
