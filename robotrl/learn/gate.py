"""Whether a candidate looks better than the policy it came from, on episodes that nothing here has learned from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from robotrl.learn.critics import Dynamics, Value
from robotrl.learn.experience import Episode, Experience

# In standard errors. Chance passes the first about once in 40 times, and the second once in 6: to take a candidate that
# is only as good costs nothing, and the model sees little of a good policy's gains.
RANKING_CERTAINTY, GAIN_CERTAINTY = 2.0, 1.0
HORIZON_SHARE = 0.13  # of the usual episode; the model's errors grow with it
MOST_STARTS = 10_000


class Verdict(NamedTuple):
    good: int  # held-out episodes that succeeded unaided
    bad: int
    ranking: float  # the share of pairs of a good and a bad one that the value function puts in order
    ranking_needed: float
    gain: float  # in the value reached, which is 1 at a success
    gain_error: float  # its standard error, over the episodes

    @property
    def trusted(self) -> bool:
        return self.ranking >= self.ranking_needed

    @property
    def accepted(self) -> bool:
        return self.trusted and self.gain > GAIN_CERTAINTY * self.gain_error

    def explained(self) -> str:
        ranking = (
            f"On {self.good} good and {self.bad} bad episodes that were held out, the value function ranks "
            f"{self.ranking:.0%} of the pairs rightly (chance is 50%, and {self.ranking_needed:.0%} is needed)"
        )
        if not self.trusted:
            return (
                f"Kept the old policy, since no estimate can be trusted. {ranking}. "
                "Check the marks, and that the policy's signals show what decides an episode; or record more."
            )
        gain = f"the new policy gains {self.gain:+.4f} ± {self.gain_error:.4f} of value on the old"
        gain = f"{ranking}. From their states, in the learned model, {gain}"
        if self.accepted:
            return f"Took the new policy. {gain}. That is an estimate: watch its first episodes."
        return f"Kept the old policy, since the new one is not clearly better. {gain}. Record more, and try again."


class Gate:
    def __init__(self, held_out: Sequence[Episode], chunk: int, value: Value, dynamics: Dynamics) -> None:
        self._value, self._dynamics, device = value, dynamics, dynamics.scale.device
        self._lived = lived = Experience(held_out, chunk, device)
        self._good = torch.tensor([bool(episode.went_well) for episode in held_out]).to(device)
        self._starts = lived.frames[:: len(lived.frames) // MOST_STARTS + 1]
        self._plans = max(round(HORIZON_SHARE * lived.usual_length / chunk), 1)

    @torch.no_grad()
    def judge(self, old: Any, new: Any, size: int) -> Verdict:
        """Of two networks that plan `size` numbers."""
        lived, starts = self._lived, self._starts
        values = self._episode_means(self._value(lived.inputs), lived.frames, lived.unaided)
        ahead = (values[self._good][:, None] - values[~self._good]).sign()
        good, bad = ahead.shape
        chance = math.sqrt((good + bad + 1) / (12 * good * bad))  # Mann and Whitney's standard error
        gained = self._reached(new, size) - self._reached(old, size)
        gains = self._episode_means(gained, starts, torch.ones_like(gained))
        gain, error = float(gains.mean()), float(gains.std()) / math.sqrt(len(gains))
        return Verdict(good, bad, (1 + float(ahead.mean())) / 2, 0.5 + RANKING_CERTAINTY * chance, gain, error)

    def _reached(self, network: Any, size: int) -> Tensor:
        """The value after some plans in the model, from each start. Every network gets the same noise."""
        x = self._lived.inputs[self._starts]
        same_draws = torch.Generator(x.device).manual_seed(0)
        for _ in range(self._plans):
            noise = torch.randn(len(x), size, generator=same_draws, device=x.device)
            x = self._dynamics(x, network.plan(x, noise).clamp(-1, 1))
        return self._value(x)

    def _episode_means(self, values: Tensor, frames: Tensor, counted: Tensor) -> Tensor:
        sums = values.new_zeros(self._lived.episodes, 2)
        sums.index_add_(0, self._lived.episode[frames], torch.stack([values * counted, counted.float()], dim=1))
        return sums[:, 0] / sums[:, 1].clamp(min=1)
