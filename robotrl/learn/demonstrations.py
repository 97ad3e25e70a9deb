"""A data set as a policy would have lived it: what it would have seen, and the actions that give those commands."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.learn.datasets.reader import Dataset
from robotrl.learn.datasets.scratch import Rows, let_go
from robotrl.networks.planner import Planner
from robotrl.networks.vision import sight_of
from robotrl.runtime.images import image_signal

EPISODES_AT_ONCE = 64
REPLAYED_EPISODES, REPLAYED_STEPS = 8, 200


class Batch(NamedTuple):
    features: Tensor  # with the keypoints that the planner's sight gave when the data was read
    images: dict[str, Tensor]  # uint8 [N, 3, height, width] by signal, for a sight that learns
    actions: Tensor  # a chunk in each row

    def to(self, device: torch.device) -> "Batch":
        """Does not wait for the copies."""
        features, actions = (part.to(device, non_blocking=True) for part in (self.features, self.actions))
        return Batch(features, {name: x.to(device, non_blocking=True) for name, x in self.images.items()}, actions)


class Demonstrations:
    """Rows and pictures are kept in temporary files. Some episodes are held out for validation."""

    def __init__(self, data: Dataset, planner: Planner, validation_share: float, seed: int) -> None:
        require_signals(data, (*planner.inputs, *planner.outputs))
        self.data, self.planner = data, planner
        self._inputs, frames = len(planner.normalizer.mean), int(data.episodes[:, 1].max())
        self._pictures: dict[str, Rows] = {}
        if sight := sight_of(planner):
            for signal, camera in ((signal, data.cameras[signal]) for signal in sight.signals):
                print(f"Decoding {frames:,} frames of {camera.name} in {camera.folder}", file=sys.stderr, flush=True)
                self._pictures[signal] = camera.unpacked(sight.size)
        self._rows = Rows(frames, (self._inputs + planner.actions,), np.float32)
        for first in range(0, len(data.episodes), EPISODES_AT_ONCE):
            self._relive(data.episodes[first : first + EPISODES_AT_ONCE])
            let_go(data.signals.values())
        episodes = data.episodes[np.random.default_rng(seed).permutation(len(data.episodes))]
        held_out = min(int(np.ceil(validation_share * len(episodes))), len(episodes) - 1)
        self.validation, self.training = episodes[:held_out], episodes[held_out:]

    def draw(self, episodes: np.ndarray, size: int, generator: torch.Generator) -> np.ndarray:
        """Frames of `episodes`, all equally likely."""
        ends = np.cumsum(episodes[:, 1] - episodes[:, 0])
        drawn = torch.randint(int(ends[-1]), (size,), generator=generator, device=generator.device).cpu().numpy()
        episode = np.searchsorted(ends, drawn, side="right")
        return np.asarray(episodes[episode, 1] - ends[episode] + drawn)

    def stops(self, frames: np.ndarray) -> np.ndarray:
        """One past the last frame of each frame's episode."""
        stops = self.data.episodes[:, 1]
        return np.asarray(stops[np.searchsorted(stops, frames, side="right")])

    def rows(self, frames: np.ndarray, pictures: bool = False) -> Batch:
        """What is seen at `frames`, and the chunks of actions from there. Past an episode's end, its last goes on."""
        chunk = self.planner.settings.chunk
        runs = self._rows.runs(frames, chunk)
        steps = np.minimum(np.arange(chunk), (self.stops(frames) - frames - 1)[:, None])
        actions = torch.from_numpy(runs[np.arange(len(frames))[:, None], steps, self._inputs :]).flatten(1)
        images = {name: torch.from_numpy(self._pixels(name, frames)) for name in self._pictures if pictures}
        images = {name: pixels.permute(0, 3, 1, 2) for name, pixels in images.items()}
        return Batch(torch.from_numpy(runs[:, 0, : self._inputs]), images, actions)

    def batch(self, episodes: np.ndarray, size: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The features and actions of random frames."""
        features, _, actions = self.rows(self.draw(episodes, size, generator))
        return features.to(generator.device), actions.to(generator.device)

    def recording(self) -> Sequence[dict[str, Tensor]]:
        """Some episodes' signals, side by side, for proving an export."""
        episodes = np.resize(self.data.episodes, (REPLAYED_EPISODES, 2))
        return _Steps(lambda step: self._signals(episodes, step, self.planner.inputs)[1])

    @torch.no_grad()
    def _relive(self, episodes: np.ndarray) -> None:
        policy = self.planner.stepper
        state = torch.zeros(len(episodes), policy.state_size)
        for step in range(int(np.diff(episodes).max())):
            within = episodes[:, 0] + step < episodes[:, 1]
            episodes, state = episodes[within], state[torch.from_numpy(within)]
            frames, signals = self._signals(episodes, step, (*policy.inputs, *policy.outputs))
            seen = policy.observe(signals, state)
            action = policy.action_for(seen, signals)
            state = policy.act(seen, action)[1]
            self._rows.put(frames, torch.cat([seen.features, action], dim=1).numpy())

    def _signals(self, episodes: np.ndarray, step: int, names: tuple[str, ...]) -> tuple[np.ndarray, dict[str, Tensor]]:
        frames = np.minimum(episodes[:, 0] + step, episodes[:, 1] - 1)
        return frames, {name: torch.from_numpy(self._signal(name, frames)) for name in names}

    def _signal(self, name: str, frames: np.ndarray) -> np.ndarray:
        if name not in self._pictures:
            return np.array(self.data.signals[name][frames])
        pixels = self._pixels(name, frames)
        return image_signal(pixels, pixels.shape[1:3])

    def _pixels(self, name: str, frames: np.ndarray) -> np.ndarray:
        return self._pictures[name].runs(frames, 1)[:, 0]


class _Steps(Sequence[dict[str, Tensor]]):
    """Each is read when it is asked for: with pictures, all would take hundreds of megabytes."""

    def __init__(self, read: Callable[[int], dict[str, Tensor]]) -> None:
        self._read = read

    def __len__(self) -> int:
        return REPLAYED_STEPS

    def __getitem__(self, step: Any) -> Any:
        return self._read(range(REPLAYED_STEPS)[step])


def require_signals(data: Dataset, names: tuple[str, ...]) -> None:
    if lacking := [name for name in names if name not in data.signals and name not in data.cameras]:
        found = ", ".join([*data.signals, *data.cameras])
        raise InputError(f"the policy needs {lacking[0]!r}, and the data set has only {found}")
