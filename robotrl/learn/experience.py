"""A robot's recorded episodes as one policy would have seen them, with their outcomes."""

import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from robotrl.errors import InputError
from robotrl.learn.datasets.reader import Dataset
from robotrl.learn.demonstrations import Demonstrations

DEMONSTRATORS = ("script", "leader")  # as a data set's controller; one that another program wrote names none
FEWEST_HELD_OUT = 4  # of the good episodes, and of the bad
# Time constants, as shares of the usual episode, so that they suit a task of any length.
DISCOUNT_SHARE, TRACE_SHARE = 0.67, 0.13


class Episode(NamedTuple):
    inputs: Tensor  # [frames, features], normalised
    actions: Tensor  # [frames, actions]
    takeover: Tensor  # [frames] bool
    success: float  # 1, 0, or NaN where unmarked
    demonstrated: bool

    @property
    def went_well(self) -> bool | None:
        """For the policy, which is not credited with a rescue. None where nothing says."""
        if self.takeover.any():
            return False
        return None if math.isnan(self.success) else self.success > 0


def episodes_in(data: Dataset, relived: Demonstrations) -> list[Episode]:
    """A demonstration that is not marked counts as a success."""
    planner, found = relived.planner, []
    demonstrated = data.description.details.get("controller", DEMONSTRATORS[0]) in DEMONSTRATORS
    for (first, stop), success in zip(data.episodes.tolist(), data.success.tolist(), strict=True):
        features, _, chunks = relived.rows(np.arange(first, stop))
        takeover = torch.from_numpy(np.array(data.takeover[first:stop], bool))
        own = not demonstrated or bool(takeover.any())
        success = 1.0 if math.isnan(success) and not own else success
        found.append(
            Episode(planner.normalizer(features), chunks[:, : planner.actions].clone(), takeover, success, not own)
        )
    return found


def leave_out_failed_demonstrations(data: Dataset) -> None:
    """Those of a leader arm that the user marked so. A simulation keeps failures only when asked to."""
    if data.description.details.get("controller") == "leader":
        kept = data.success != 0
        if not kept.any():
            raise InputError("every demonstration is marked as a failure, so there is nothing to imitate")
        data.episodes, data.success = data.episodes[kept], data.success[kept]


def split(episodes: Sequence[Episode], share: float, seed: int) -> tuple[list[Episode], list[Episode]]:
    """Those to learn from, and the policy's own to judge on. The same ones stay held out as more data sets join."""
    own = [episode for episode in episodes if not episode.demonstrated]
    good, bad = ([episode for episode in own if episode.went_well is well] for well in (True, False))
    if min(len(good), len(bad)) < 2 * FEWEST_HELD_OUT:
        raise InputError(_too_few(len(own), len(good), len(bad)))
    held_out = []
    for alike in (good, bad):
        alike.sort(key=lambda episode: zlib.crc32(episode.actions.numpy().tobytes() + str(seed).encode()))
        held_out += alike[: max(round(share * len(alike)), FEWEST_HELD_OUT)]
    kept_back = set(map(id, held_out))
    return [episode for episode in episodes if id(episode) not in kept_back], held_out


def _too_few(own: int, good: int, bad: int) -> str:
    if not own:
        return (
            "the data holds only demonstrations, which are for `robotrl imitate`: "
            "record the policy's own episodes too, with `robotrl record --policy`"
        )
    if not good + bad:
        return f"none of the policy's {own} episodes is marked as a success or a failure, and none has a takeover"
    advice = (
        "record more, with --keep-failures in simulation" if bad < good else "add demonstrations, and imitate again"
    )
    return (
        f"{good} of the policy's episodes succeeded unaided, and {bad} failed or were taken over. "
        f"Telling better from worse takes {2 * FEWEST_HELD_OUT} of each: {advice}"
    )


class Experience:
    """Episodes end to end. Every tensor has a row for each frame."""

    def __init__(self, episodes: Sequence[Episode], chunk: int, device: torch.device) -> None:
        lengths = torch.tensor([len(episode.inputs) for episode in episodes])
        episode = torch.repeat_interleave(lengths)
        stops, takeover = lengths.cumsum(0), torch.cat([each.takeover for each in episodes])
        success = torch.tensor([each.success for each in episodes])[episode]
        demonstrated = torch.tensor([each.demonstrated for each in episodes])[episode]
        frames = torch.arange(len(episode))
        self.chunk, self.episodes, self.longest = chunk, len(episodes), int(lengths.max())
        self.usual_length = float(lengths.median())
        self.inputs = torch.cat([each.inputs for each in episodes]).to(device)
        self._actions = torch.cat([each.actions for each in episodes]).to(device)
        self.episode, self.frames, self.success = episode.to(device), frames.to(device), success.to(device)
        self.first, self.stop = (stops - lengths)[episode].to(device), stops[episode].to(device)
        self.by_hand = (demonstrated | takeover).to(device)
        self.before_takeover = (~takeover & takeover.roll(-1) & (frames + 1 < stops[episode])).to(device)
        taken = takeover.cumsum(0)
        self.unaided = (taken == (taken - takeover.long())[(stops - lengths)[episode]]).to(device)  # so far
        self._ends, self._steps = (stops - 1).to(device), torch.arange(chunk, device=device)

    def chunks(self, frames: Tensor) -> Tensor:
        """The actions from each of `frames` on. Past an episode's end, its last goes on."""
        return self._actions[torch.minimum(frames[:, None] + self._steps, self.stop[frames, None] - 1)].flatten(1)

    def returns(self, values: Tensor | None, penalty: float) -> Tensor:
        """λ-returns, or with no `values` plain ones: 1 for a success, and -`penalty` on the step before a takeover.

        An unmarked episode ends in its own value.
        """
        discount, trace = (math.exp(-1 / (share * self.usual_length)) for share in (DISCOUNT_SHARE, TRACE_SHARE))
        if values is None:
            values, trace = torch.zeros_like(self.success), 1.0
        returns, ends = torch.where(self.success.isnan(), values, self.success), self._ends
        gains, firsts = discount * (1 - trace) * values.roll(-1) - penalty * self.before_takeover, self.first[ends]
        for back in range(1, self.longest):
            frames = torch.maximum(ends - back, firsts)
            earlier = gains[frames] + discount * trace * returns[torch.minimum(frames + 1, ends)]
            returns[frames] = torch.where(frames < ends, earlier, returns[frames])
        return returns
