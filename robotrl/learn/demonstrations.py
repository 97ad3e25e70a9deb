"""A data set as a policy would have lived it: what it would have seen, and the actions that give those commands."""

import tempfile

import numpy as np
import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.learn.datasets.reader import Dataset
from robotrl.networks.planner import Planner

EPISODES_AT_ONCE = 64
REPLAYED_EPISODES, REPLAYED_STEPS = 8, 200


class Demonstrations:
    """Rows are mapped from a temporary file, as the data set's are. Some episodes are held out for validation."""

    def __init__(self, data: Dataset, planner: Planner, validation_share: float, seed: int) -> None:
        require_signals(data, (*planner.inputs, *planner.outputs))
        self.data, self.planner = data, planner
        self._inputs, frames = len(planner.normalizer.mean), int(data.episodes[:, 1].max())
        with tempfile.TemporaryFile() as file:
            self._rows = np.memmap(file, np.float32, "w+", shape=(frames, self._inputs + planner.actions))
        for first in range(0, len(data.episodes), EPISODES_AT_ONCE):
            self._relive(data.episodes[first : first + EPISODES_AT_ONCE])
        episodes = data.episodes[np.random.default_rng(seed).permutation(len(data.episodes))]
        held_out = min(int(np.ceil(validation_share * len(episodes))), len(episodes) - 1)
        self.validation, self.training = episodes[:held_out], episodes[held_out:]

    def batch(self, episodes: np.ndarray, size: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Features, and the chunks of actions that follow them. Past an episode's end, its last action goes on."""
        ends = np.cumsum(episodes[:, 1] - episodes[:, 0])
        drawn = torch.randint(int(ends[-1]), (size,), generator=generator, device=generator.device).cpu().numpy()
        episode = np.searchsorted(ends, drawn, side="right")
        stop = episodes[episode, 1]
        frames = (stop - ends[episode] + drawn)[:, None] + np.arange(self.planner.settings.chunk)
        rows = torch.from_numpy(np.asarray(self._rows)[np.minimum(frames, stop[:, None] - 1)]).to(generator.device)
        return rows[:, 0, : self._inputs], rows[:, :, self._inputs :].flatten(1)

    def recording(self) -> list[dict[str, Tensor]]:
        """Some episodes' signals, side by side, for proving an export."""
        episodes = np.resize(self.data.episodes, (REPLAYED_EPISODES, 2))
        return [self._signals(episodes, step, self.planner.inputs)[1] for step in range(REPLAYED_STEPS)]

    @torch.no_grad()
    def _relive(self, episodes: np.ndarray) -> None:
        policy = self.planner.stepper
        state = torch.zeros(len(episodes), policy.state_size)
        for step in range(int(np.diff(episodes).max())):
            frames, signals = self._signals(episodes, step, (*policy.inputs, *policy.outputs))
            seen = policy.observe(signals, state)
            action = policy.action_for(seen, signals)
            state, within = policy.act(seen, action)[1], episodes[:, 0] + step < episodes[:, 1]
            self._rows[frames[within]] = torch.cat([seen.features, action], dim=1).numpy()[within]

    def _signals(self, episodes: np.ndarray, step: int, names: tuple[str, ...]) -> tuple[np.ndarray, dict[str, Tensor]]:
        frames = np.minimum(episodes[:, 0] + step, episodes[:, 1] - 1)
        return frames, {name: torch.from_numpy(np.array(self.data.signals[name][frames])) for name in names}


def require_signals(data: Dataset, names: tuple[str, ...]) -> None:
    if lacking := [name for name in names if name not in data.signals]:
        raise InputError(f"the policy needs {lacking[0]!r}, and the data set has only {', '.join(data.signals)}")
