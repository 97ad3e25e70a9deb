"""Learned memories. Each gives a code, which joins the features as the actor's input."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from robotrl.networks.mlp import Mlp, twins
from robotrl.robots.symmetry import Mirror

MemoryKind = Literal["none", "gru", "lstm", "encoder"]
EMBEDDING = 12  # values that the encoder keeps of each frame
LONGEST_KEEP = 3.0  # the bias of the slowest unit's gate, which at first forgets in about 20 steps


class Memory(nn.Module):
    """All zeros is a fresh state. Only `advance` has to run one step after another."""

    name: str  # two of one name can share their weights
    state_size: int
    code: Mirror
    drive: Mlp  # the one layer that reads the features

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The actor's input, and the next state."""
        state = self.advance(self.drive(x), state)
        return self._joined(x, state), state

    def unroll(self, x: Tensor, state: Tensor, continues: Tensor) -> Tensor:
        """The actor's input for [steps * worlds] rows. A world's state is zeroed after a step that `continues` not."""
        drives, states = self.drive(x).unflatten(0, (-1, len(state))), []
        for drive, kept in zip(drives, continues.view(-1, len(state), 1), strict=True):
            states.append(self.advance(drive, state))
            state = states[-1] * kept
        return self._joined(x, torch.cat(states))

    def advance(self, drive: Tensor, state: Tensor) -> Tensor:
        raise NotImplementedError

    def read(self, state: Tensor, number_type: torch.dtype) -> Tensor:
        return state

    def mirrored_parameters(self) -> list[tuple[Tensor, Mirror]]:
        return [pair for part in self.children() if isinstance(part, Mlp) for pair in part.mirrored_parameters()]

    def _joined(self, x: Tensor, state: Tensor) -> Tensor:
        return torch.cat([x, self.read(state, x.dtype).to(x.dtype)], dim=1)


class Cell(Memory):
    """Its first gate keeps the state. Torch's own cells cannot be told that each unit has a mirror twin."""

    def __init__(self, features: Mirror, size: int, gates: int) -> None:
        super().__init__()
        self.size, self.code = size, twins(size)
        self.drive = Mlp(features, (), self.code * gates, output_gain=1)
        self.echo = Mlp(self.code, (), self.code * gates, output_gain=1)
        self.drive.layers[0].bias.data[:size] = torch.linspace(-LONGEST_KEEP, LONGEST_KEEP, size).abs()


class Gru(Cell):
    def __init__(self, features: Mirror, size: int) -> None:
        super().__init__(features, size, gates=3)
        self.name, self.state_size = f"gru {size}", size

    def advance(self, drive: Tensor, state: Tensor) -> Tensor:
        parts = [2 * self.size, self.size]
        (gates, news), (more, echo) = drive.split(parts, dim=1), self.echo(state).split(parts, dim=1)
        keep, recall = (gates + more).sigmoid().split([self.size] * 2, dim=1)
        return torch.lerp((news + recall * echo).tanh(), state, keep)


class Lstm(Cell):
    """The state is the output, and then the cell."""

    def __init__(self, features: Mirror, size: int) -> None:
        super().__init__(features, size, gates=4)
        self.name, self.state_size = f"lstm {size}", 2 * size

    def advance(self, drive: Tensor, state: Tensor) -> Tensor:
        output, cell = state.split([self.size] * 2, dim=1)
        gates, news = (drive + self.echo(output)).split([3 * self.size, self.size], dim=1)
        keep, admit, show = gates.sigmoid().split([self.size] * 3, dim=1)
        cell = keep * cell + admit * news.tanh()
        return torch.cat([show * cell.tanh(), cell], dim=1)

    def read(self, state: Tensor, number_type: torch.dtype) -> Tensor:
        return state[:, : self.size]


class Prediction(NamedTuple):
    squared_error: Tensor  # of each row, summed over what is predicted
    information: Tensor  # nats in each row's code


class HistoryEncoder(Memory):
    """The last `window` frames, each embedded in a few values, squeezed into a code that predicts the true state.

    The bottleneck is variational: a linear decoder reads the code through Gaussian noise, and the code pays for its
    information. The decoder also has the present features, so the code is spent on what they do not tell.
    """

    def __init__(self, features: Mirror, size: int, window: int, privileged: Mirror) -> None:
        super().__init__()
        self.name, self.state_size, self.code = f"encoder {size} {window}", window * EMBEDDING, twins(size)
        self.drive = Mlp(features, (), twins(EMBEDDING), output_gain=1)
        self.encoder = Mlp(twins(EMBEDDING) * window, (2 * size,), self.code, output_gain=1)
        self.decoder = Mlp(features + self.code, (), privileged, output_gain=0.01)
        self.log_deviation = nn.Parameter(torch.full((size,), -1.0))

    def advance(self, drive: Tensor, state: Tensor) -> Tensor:
        return torch.cat([drive, state[:, :-EMBEDDING]], dim=1)

    def read(self, state: Tensor, number_type: torch.dtype) -> Tensor:
        return self.encoder(state.to(number_type))

    def predict(self, inputs: Tensor, privileged: Tensor) -> Prediction:
        """The error is the exact mean over the noise, so that none has to be drawn."""
        layer, size, variance = self.decoder.layers[0], len(self.code), (2 * self.log_deviation).exp()
        guess = nn.functional.linear(inputs, layer.weight.to(inputs.dtype), layer.bias.to(inputs.dtype))
        blur = layer.weight[:, -size:].square().sum(dim=0) @ variance
        spread = (variance - 1 - 2 * self.log_deviation).sum()
        error, code = (guess - privileged).float(), inputs[:, -size:].float()
        return Prediction(error.square().sum(dim=1) + blur, 0.5 * (code.square().sum(dim=1) + spread))

    def mirrored_parameters(self) -> list[tuple[Tensor, Mirror]]:
        return [*super().mirrored_parameters(), (self.log_deviation, self.code)]


def make_memory(kind: MemoryKind, features: Mirror, size: int, window: int, privileged: Mirror) -> Memory | None:
    if kind == "encoder":
        return HistoryEncoder(features, size, window, privileged)
    return None if kind == "none" else {"gru": Gru, "lstm": Lstm}[kind](features, size)
