"""Improving an arm's planner offline, from marked episodes: advantage-weighted imitation, behind a gate."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from torch import Tensor

from robotrl.learn.critics import Dynamics, Value
from robotrl.learn.experience import Episode, Experience, split
from robotrl.learn.gate import Gate, Verdict
from robotrl.learn.machine import seeded
from robotrl.learn.planners import Saved, stored
from robotrl.learn.supervised import FitRecipe, Fitter
from robotrl.networks.planner import Planner
from robotrl.settings import Bounds, Count, Fraction, NonNegative, Positive

LARGEST_WEIGHT = 5.0
INPUT_NOISE = 0.05
# A detour lasts one chunk. It is sized for a chunk of this many steps, of which the next makes up this share.
DETOUR_STEPS, RETURN_SHARE = 4, 0.7


@dataclass(frozen=True, kw_only=True)
class ImprovementRecipe(FitRecipe):
    steps: Count = 1500
    """Updates of the policy."""
    learning_rate: Annotated[Positive, Bounds(high=1)] = 1e-3
    """It falls to zero along a cosine."""
    ema: Annotated[float, Bounds(0, 0.99999)] = 0.99
    """The candidate's weights are a moving average, which keeps this share of itself at each update."""
    critic_steps: Count = 1000
    """Updates of the model of the dynamics. The value function gets half as many."""
    held_out_share: Annotated[float, Bounds(0.05, 0.5)] = 0.2
    """Of the policy's own marked episodes. They only judge the candidate."""
    takeover_penalty: NonNegative = 1.0
    """On the step before each takeover. A success is worth 1."""
    temperature: Positive = 1.0
    """In deviations of the advantage. The lower, the more the best chunks count."""
    demonstration_share: Fraction = 0.5
    """Of each batch, drawn from demonstrations and takeovers if there are any."""
    detour: Fraction = 0.2
    """The size of imagined errors, as a share of the policy's top speed. It learns to come back from them."""


class Improver(Fitter):
    """`planner` is the candidate. What is stored and exported is the old policy, unless the gate passes the other."""

    recipe: ImprovementRecipe

    def __init__(self, saved: Saved, episodes: Sequence[Episode], recipe: ImprovementRecipe) -> None:
        training, held_out = split(episodes, recipe.held_out_share, recipe.seed)
        super().__init__(saved.robot, saved.task, saved.planner(), recipe)
        planner, chunk = self.planner, saved.settings.chunk
        self.old, self.lived = copy.deepcopy(planner), Experience(training, chunk, self.device)
        with seeded(recipe.seed):
            self.value = Value(len(planner.normalizer.mean)).to(self.device)
            self.dynamics = Dynamics(len(planner.normalizer.mean), chunk * planner.actions).to(self.device)
        self.dynamics.fit(self.lived, recipe.critic_steps, self.generator)
        self.value.fit(self.lived, recipe.takeover_penalty, recipe.critic_steps // 2, self.generator)
        self.weights = self._weigh()
        self._cumulative = self.weights.double().cumsum(0)
        self.gate = Gate(held_out, chunk, self.value, self.dynamics)
        self._verdict: Verdict | None = None

    @property
    def verdict(self) -> Verdict | None:
        """None until the last update."""
        if self._verdict is None and self.steps >= self.total_steps:
            size = self.lived.chunk * self.planner.actions
            self._verdict = self.gate.judge(self.old.network, self.planner.network, size)
        return self._verdict

    def training_loss(self, network: Any) -> Tensor:
        drawn = torch.rand(self.recipe.batch, generator=self.generator, device=self.device).double()
        x, actions = self._after_detour(torch.searchsorted(self._cumulative, drawn * self._cumulative[-1]))
        noise = torch.randn(x.shape, generator=self.generator, device=self.device)
        return network.loss(x + INPUT_NOISE * noise, actions, self.generator)

    def validation_loss(self, network: Any) -> None:
        """The held-out episodes are the gate's, and half of them are not to be imitated."""

    def deployed(self) -> Planner:
        return self.planner if self.verdict and self.verdict.accepted else self.old

    def checkpoint(self) -> dict[str, Any]:
        own = super().checkpoint()
        return own | {"candidate": own["planner"], "planner": stored(self.deployed(), self.task)}

    def resume(self, checkpoint: dict[str, Any]) -> None:
        super().resume(checkpoint | {"planner": checkpoint["candidate"]})

    @torch.no_grad()
    def _weigh(self) -> Tensor:
        """Each frame's chance of being imitated. One that leads nowhere is not, though nothing better was possible."""
        lived, recipe = self.lived, self.recipe
        values = self.value(lived.inputs)
        advantages = lived.returns(values, recipe.takeover_penalty) - values
        weights = (advantages / (recipe.temperature * advantages.std() + 1e-6)).exp().clamp(max=LARGEST_WEIGHT)
        rewarded = lived.returns(None, recipe.takeover_penalty) > 0
        shown = weights * (lived.by_hand & (lived.success != 0))
        own = weights * (~lived.by_hand & rewarded)
        share = recipe.demonstration_share
        return share * shown / shown.sum().clamp(min=1e-6) + (1 - share) * own / own.sum().clamp(min=1e-6)

    @torch.no_grad()
    def _after_detour(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Inputs as they would have been had the last chunk gone astray, and the actions that lead back to the path.

        Imitating its own good episodes as they are would teach a policy next to nothing: it does that already.
        """
        lived, chunk, actions = self.lived, self.lived.chunk, self.planner.actions
        earlier = torch.maximum(frames - chunk, lived.first[frames])
        size = self.recipe.detour * min(DETOUR_STEPS / chunk, 1)
        # From none to half as large again, so that the path itself is still learned.
        sizes = size * (2 * torch.rand(len(frames), 1, generator=self.generator, device=self.device) - 0.4).relu()
        error = sizes * torch.randn(len(frames), actions, generator=self.generator, device=self.device)
        before, taken = lived.inputs[earlier], lived.chunks(earlier)
        astray = (taken + error.repeat(1, chunk)).clamp(-1, 1)
        x = lived.inputs[frames] + self.dynamics(before, astray) - self.dynamics(before, taken)
        return x, (lived.chunks(frames) - RETURN_SHARE * min(chunk / DETOUR_STEPS, 1) * (astray - taken)).clamp(-1, 1)
